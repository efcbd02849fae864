"""Renders the templates of tests/data/chat/jinja.json with jinja2, as transformers sets it up, and stores the results.

To add a case, add its "template" to that file and run this. A "text" of null means that jinja2 refuses it.
"""

import json
from pathlib import Path

from transformers.utils.chat_template_utils import _compile_jinja_template

FILE = Path(__file__).parents[2] / "data/chat/jinja.json"


def rendered(template, variables):
    try:
        return _compile_jinja_template(template).render(**variables)
    except Exception:  # noqa: BLE001  whatever Jinja refuses, we must refuse too
        return None


def main():
    data = json.loads(FILE.read_text(encoding="utf-8"))
    for cases in data["cases"].values():
        for case in cases:
            case["text"] = rendered(case["template"], data["variables"])
    FILE.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
