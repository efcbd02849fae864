"""Checks that includes point downwards and form no cycle. Prints each one that does not.

    check_includes.py ROOT
"""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# From the bottom up. A file may include from its own layer and from those below it.
LAYERS = [
    ["src/base"],
    ["src/kernels"],
    ["src/runtime"],
    ["src/rotary", "src/conventions", "src/coordinates", "src/attention", "src/cache", "src/linear"],
    ["modalities"],
    ["src/vlm"],
    ["src/tools", "src/bindings", "examples"],
]
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts}
# The public headers below the rest of the core. Those of modalities are in cmake/modality_headers.txt.
LOW_HEADERS = {
    "src/base": ["activation.h", "atomic_file.h", "eigen.h", "error.h", "safetensors.h", "types.h", "view.h"],
    "src/runtime": ["context.h", "executor.h", "norm.h"],
}
# Within these, the subfolders must not include each other in a circle either.
SPLIT_INTO_FOLDERS = {"modalities", "src/tools", "src/bindings"}

PUBLIC = Path("include/polyrope")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.files = {
            file.relative_to(self.root)
            for folder in ("include", "src", "modalities", "examples")
            for file in (self.root / folder).rglob("*")
            if file.suffix in {".h", ".c", ".cpp"}
        }
        modality_headers = (root / "cmake/modality_headers.txt").read_text().splitlines()
        owners = LOW_HEADERS | {"modalities": modality_headers}
        self.owner_of = {PUBLIC / name: part for part, names in owners.items() for name in names}

    def part_of(self, file: Path) -> str:
        if file.is_relative_to(PUBLIC / "vlm"):
            return "src/vlm"
        if file.is_relative_to(PUBLIC):
            return self.owner_of.get(file, "src/attention")  # any part of that layer would do
        part = next((part for part in LAYER_OF if file.is_relative_to(part)), None)
        return part or sys.exit(f"{file} is in no layer: add its folder to LAYERS in {Path(__file__).name}")

    def folder_of(self, file: Path) -> str:
        part = self.part_of(file)
        return f"{part}/{file.parent.relative_to(part)}" if part in SPLIT_INTO_FOLDERS else part

    def resolve(self, file: Path, name: str) -> Path | None:
        """The file of ours that an include names, or None for a library's."""
        for folder in (file.parent, "include", "src", "modalities", "examples"):
            found = (self.root / folder / name).resolve()
            if found.is_file() and found.is_relative_to(self.root):
                return found.relative_to(self.root)
        return None

    def fault_of(self, file: Path, name: str) -> str | None:
        own = self.part_of(file)
        if name.startswith("opencv2/") and LAYER_OF[own] < LAYER_OF["modalities"]:
            return "the core does not use OpenCV (a header of modalities belongs in cmake/modality_headers.txt)"
        included = self.resolve(file, name)
        if included is None:
            return None
        other, is_public = self.part_of(included), included.is_relative_to(PUBLIC)
        if LAYER_OF[other] > LAYER_OF[own]:
            return "it is in a higher layer"
        if not is_public and (file.is_relative_to(PUBLIC) or own == "examples" != other):
            return "it is private"
        if other != own and other in LAYERS[-1]:
            return "tools, bindings and examples do not include each other"
        return None

    def faults(self) -> list[str]:
        faults = []
        by_file: dict[str, set[str]] = {}
        by_folder: dict[str, set[str]] = {}
        for file in sorted(self.files):
            for name in INCLUDE.findall((self.root / file).read_text(encoding="utf-8")):
                if fault := self.fault_of(file, name):
                    faults.append(f"{file} must not include {name}: {fault}")
                elif (included := self.resolve(file, name)) and included != file:
                    by_file.setdefault(str(file), set()).add(str(included))
                    if not included.is_relative_to(PUBLIC) and self.folder_of(included) != self.folder_of(file):
                        by_folder.setdefault(self.folder_of(file), set()).add(self.folder_of(included))
        for graph in (by_file, by_folder):
            try:
                TopologicalSorter(graph).prepare()
            except CycleError as error:
                faults.append("a cycle of includes: " + " -> ".join(reversed(error.args[1])))
        return faults


if __name__ == "__main__":
    sys.exit("\n".join(Tree(Path(sys.argv[1])).faults()) or None)
