"""Asks a model about generated web pages under several settings, and prints right answers beside time.

    screens.py build/bin/polyrope-vlm "" --select "--keep 0.5"

Each setting is a string of flags. It needs Chromium and the model's download.
"""

import argparse
import json
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from layouts import processor_seconds
from screen_pages import Page, make_page


def questions_of(page: Page) -> list[tuple[str, str, str]]:
    """Each question's kind, its text and the right answer."""
    facts = [("facts", f"What is the {name.lower()}?", value) for name, value in page.facts.items()]
    clicks = [("clicks", f"Which button should I click to {task}?", label) for task, label in page.clicks.items()]
    return facts + clicks


def is_right(kind: str, expected: str, answer: dict[str, Any]) -> bool:
    if kind == "clicks":
        return answer["element"] is not None and answer["element"]["text"] == expected
    return re.search(rf"(?<!\w){re.escape(expected.lstrip('$'))}(?!\w)", answer["text"], re.IGNORECASE) is not None


def ask(command: list[str], page: Page) -> list[dict[str, Any]]:
    """Each question starts a new conversation, but the page is encoded only once."""
    attach = f"/restart\n/image {page.screenshot}\n/layout {page.layout}\n"
    script = "".join(f"{attach}{text}\n" for _, text, _ in questions_of(page))
    output = subprocess.run(command, input=script, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def measure(command: list[str], pages: list[Page], show_wrong: bool) -> str:
    right: Counter[str] = Counter()
    asked: Counter[str] = Counter()
    rows = patches = 0
    start = processor_seconds()
    for page in pages:
        answers = ask(command, page)
        rows += answers[0]["encoder_rows"]
        patches += answers[0]["patches"]
        for (kind, text, expected), answer in zip(questions_of(page), answers, strict=True):
            asked[kind] += 1
            right[kind] += is_right(kind, expected, answer)
            if show_wrong and not is_right(kind, expected, answer):
                print(f"page {page.screenshot.stem}: {text} {answer['text']!r}, not {expected}", flush=True)
    seconds = (processor_seconds() - start) / len(pages)
    scores = " | ".join(f"{right[kind]} of {asked[kind]}" for kind in ("facts", "clicks"))
    return f"{scores} | {rows / patches:.0%} | {seconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--pages", type=int, default=8)
    parser.add_argument("--show-wrong", action="store_true", help="print each wrong answer")
    parser.add_argument("program", help="polyrope-vlm")
    parser.add_argument("settings", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    command = [options.program, "--model", options.model, "--chat", "--json", "--quiet"]
    command += ["--threads", "1", "--max-tokens", "20"]
    with tempfile.TemporaryDirectory() as folder:
        pages = [make_page(number, Path(folder)) for number in range(options.pages)]
        print("| Flags | Facts | Clicks | Encoder rows | Processor seconds a page |\n|---|---|---|---|---|")
        for flags in options.settings or [""]:
            figures = measure(command + shlex.split(flags), pages, options.show_wrong)
            print(f"| {flags or 'None'} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
