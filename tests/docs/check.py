"""Tests the code blocks of README.md and docs/*.md.

    check.py compile COMPILER FLAG...   compiles the C++ blocks of every page, as one unit
    check.py run PAGE BUILD             reads a page's JSON blocks and runs its shell blocks, in order
"""

import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# Blocks of text show output. The tests of installing and of the Python package have the other two.
NOT_CHECKED_HERE = {"text", "cmake", "python"}
# For the files and models that the docs leave to the reader. Nothing is downloaded.
STAND_INS = {
    "MODEL": "tests/data/vlm/qwen3_vl",
    "tests/data/layout/MODEL": "tests/data/vlm/qwen3_vl",
    "my/folder": "tests/data/vlm/qwen2_5_vl",
    "Qwen/Qwen3-VL-2B-Instruct": "tests/data/vlm/qwen3_vl",
    "HuggingFaceTB/SmolVLM-256M-Instruct": "tests/data/vlm/idefics3",
    "a.png": "tests/data/vlm/wide.png",
    "b.png": "tests/data/vlm/tall.png",
    "clip.mp4": "tests/data/video/uneven.gif",
}


@dataclass
class Block:
    page: Path
    line: int
    language: str
    text: str
    prose_before: str

    @property
    def place(self) -> str:
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def blocks_of(page: Path) -> Iterator[Block]:
    text = page.read_text(encoding="utf-8")
    for found in re.finditer(r"^ *```(\w*)\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL):
        before = text[: found.start()]
        yield Block(page, before.count("\n") + 2, found[1], found[2], before.rstrip().rpartition("\n\n")[2])


def compile_blocks(compiler: list[str]) -> None:
    """A whole program gets a namespace, and a fragment a function, in which context.h is known."""
    includes, bodies = [], []
    include = re.compile(r"^#include .*$", re.MULTILINE)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for block in blocks_of(page):
            if block.language != "cpp":
                continue
            includes += include.findall(block.text)
            opening = f"namespace block_{len(bodies)}" if "int main(" in block.text else f"void block_{len(bodies)}()"
            bodies.append(f'{opening} {{\n#line {block.line} "{page}"\n{include.sub("", block.text)}}}')
    unit = "\n".join([*includes, f'#include "{HERE}/context.h"', *bodies])
    flags = ["-std=c++20", "-fsyntax-only", "-DEIGEN_MAX_ALIGN_BYTES=64", "-w", "-x", "c++", "-"]
    subprocess.run(compiler + flags, input=unit.encode(), check=True)
    print(f"compiled {len(bodies)} blocks")


def write_tensors(file: Path, tokens: int, head_dim: int, axes: int) -> None:
    shapes = {name: [tokens, 2, head_dim] for name in "qkv"} | {"positions": [tokens, axes]}
    header, data = {}, b""
    for name, shape in shapes.items():
        count = tokens * (axes if name == "positions" else 2 * head_dim)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [len(data), len(data) + 4 * count]}
        data += struct.pack(f"<{count}f", *(index % 7 for index in range(count)))
    text = json.dumps(header).encode()
    file.write_bytes(struct.pack("<Q", len(text)) + text + data)


class Checkout:
    """A scratch copy of the project that has been built."""

    def __init__(self, folder: Path, build: Path) -> None:
        self.folder = folder
        for name in ("docs", "examples", "src", "tests"):
            shutil.copytree(ROOT / name, folder / name)
        (folder / "build").mkdir()
        for name in ("bin", "examples"):
            (folder / "build" / name).symlink_to(build / name)
        shutil.copy(ROOT / "run", folder)
        (folder / "cmake").mkdir()
        (folder / "cmake/packages.sh").write_text("install_packages() { :; }; cmake() { :; }\n")
        for name, source in STAND_INS.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(folder / source)
        write_tensors(folder / "in.safetensors", tokens=5, head_dim=128, axes=3)
        self.environment = os.environ | {"PATH": f"{build / 'bin'}:{os.environ['PATH']}", "HF_HUB_OFFLINE": "1"}

    def shell(self, script: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["bash", "-euxo", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.environment,
            input="",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )

    def read_json(self, block: Block) -> None:
        """Saves it under the name that the paragraph before it gives, and has the right program read it."""
        name = ["block.json", *re.findall(r"`([\w-]+\.json)`", block.prose_before)][-1]
        (self.folder / name).write_text(block.text, encoding="utf-8")
        document = json.loads(block.text)
        if "polyrope_convention" in document:
            self.must_succeed(block, f"polyrope describe --model {name}")
            head_dim = document.get("rotary", {}).get("head_dim", 128)
            write_tensors(self.folder / "in.safetensors", tokens=5, head_dim=head_dim, axes=3)
        elif "elements" in document:
            self.must_succeed(block, f"polyrope layout {name}")
        else:
            sys.exit(f"{block.place}: no program is known to read this JSON; if it is output, tag it as text")

    def run_commands(self, block: Block) -> None:
        lines = (HERE / "not_run.txt").read_text().splitlines()
        reasons = dict(line.split("  ") for line in lines if not line.startswith("#"))
        script = []
        for command in block.text.replace("\\\n", " ").splitlines():
            if block.language == "console" and not command.startswith("$ "):
                continue  # output
            command = command.removeprefix("$ ")
            reason = next((why for pattern, why in reasons.items() if re.search(pattern, command)), None)
            if reason is None:
                script.append(command)
                continue
            print(f"{block.place}: not run ({reason}): {command}")
            if ours := re.match(r"(build/bin/)?polyrope(-\w+|( plot)? \w+)", command):
                known = self.shell(f"{ours[0]} --help").stdout
                if unknown := [flag for flag in re.findall(r" (--[\w-]+)", command) if flag not in known]:
                    sys.exit(f"{block.place}: {ours[0]} has no {unknown[0]}")
        self.must_succeed(block, "\n".join(script))

    def must_succeed(self, block: Block, script: str) -> None:
        outcome = self.shell(script)
        if outcome.returncode != 0:
            advice = "Mend the command, give it a stand-in in tests/docs/check.py, or list it in tests/docs/not_run.txt."
            sys.exit(f"{outcome.stderr[-3000:]}\n{block.place}: exit status {outcome.returncode}. {advice}")
        print(f"{block.place}: passed")


def run_blocks(page: Path, build: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        checkout = Checkout(Path(folder), build)
        for block in blocks_of(page):
            if block.language in {"sh", "console"}:
                checkout.run_commands(block)
            elif block.language == "json":
                checkout.read_json(block)
            elif block.language not in {"cpp", *NOT_CHECKED_HERE}:
                sys.exit(f"{block.place}: tag this block as sh, console, json, cpp, {', '.join(sorted(NOT_CHECKED_HERE))}")


if __name__ == "__main__":
    if sys.argv[1] == "compile":
        compile_blocks(sys.argv[2:])
    else:
        run_blocks(Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve())
