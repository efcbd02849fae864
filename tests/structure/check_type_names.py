"""Checks that no two files define a type of the same name in the same namespace. Prints each pair that does.

The linker would merge their inline functions, such as destructors, without a word.

    check_type_names.py ROOT
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

UNNAMED_NAMESPACE = re.compile(r"^namespace \{.*?^\}  // namespace$", re.MULTILINE | re.DOTALL)
NAMESPACE_OR_TYPE = re.compile(
    r"^(?:namespace ([\w:]+)|(?:struct|class|enum|enum class) (?:alignas\(\w+\) )?(\w+)(?: : .*?)?) \{", re.MULTILINE
)


def clashes(root: Path) -> list[str]:
    files_of = defaultdict(set)  # one file may define a type on both sides of an #if
    for file in sorted(file for folder in ("include", "src", "modalities") for file in (root / folder).rglob("*")):
        if file.suffix not in {".h", ".cpp"}:
            continue
        namespace = ""
        for opened, name in NAMESPACE_OR_TYPE.findall(UNNAMED_NAMESPACE.sub("", file.read_text(encoding="utf-8"))):
            namespace = opened or namespace
            if name:
                files_of[f"{namespace}::{name}"].add(str(file.relative_to(root)))
    return [f"{name} is defined in {' and '.join(sorted(files))}" for name, files in files_of.items() if len(files) > 1]


if __name__ == "__main__":
    sys.exit("\n".join(clashes(Path(sys.argv[1]))) or None)
