import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, language, heading=None):
    """The code blocks of a page, or of one of its sections."""
    text = (ROOT / page).read_text(encoding="utf-8")
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
