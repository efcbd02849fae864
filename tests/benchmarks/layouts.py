"""Times `polyrope positions layout:FILE` on generated files of each format: layouts.py build/bin/polyrope [COUNT...]"""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

SIDE = 40_000
FLAGS = ["checkable", "checked", "clickable", "focusable", "focused", "scrollable", "long-clickable", "selected"]


def words(count: int) -> Iterator[tuple[str, int, int]]:
    """Each is 30 by 20 pixels."""
    return ((f"word{i}", i % 1000 * 40, i // 1000 * 30) for i in range(count))


def android(count: int) -> str:
    flags = " ".join(f'{name}="false"' for name in FLAGS)
    nodes = "".join(
        f'<node index="0" text="{text}" resource-id="" class="android.widget.TextView" package="com.example" '
        f'content-desc="" enabled="true" {flags} bounds="[{x},{y}][{x + 30},{y + 20}]"/>'
        for text, x, y in words(count - 1)
    )
    return f'<hierarchy><node bounds="[0,0][{SIDE},{SIDE}]">{nodes}</node></hierarchy>'


def snapshot(count: int) -> str:
    """Links, each with one line of text."""
    links = list(words(count // 2))
    strings = ["A", "href", "#", "visible", "1", "static", "inline"]
    boxes = [[x, y, 30, 20] for _, x, y in links]
    texts = [text for i in range(len(links)) for text in (-1, len(strings) + i)]
    nodes = {
        "parentIndex": [-1] + [parent for i in range(len(links)) for parent in (0, 2 * i + 1)],
        "nodeType": [9] + [1, 3] * len(links),
        "nodeName": [0] * (count + 1),
        "nodeValue": [-1] + texts,
        "attributes": [[]] + [[1, 2], []] * len(links),
    }
    layout = {
        "nodeIndex": list(range(count + 1)),
        "bounds": [[0, 0, SIDE, SIDE]] + [box for box in boxes for _ in range(2)],
        "styles": [[3, 4, 3, 3, 5, 6]] * (count + 1),
        "text": [-1] + texts,
    }
    lines = {
        "layoutIndex": list(range(2, count + 1, 2)),
        "bounds": boxes,
        "start": [0] * len(links),
        "length": [len(text) for text, _, _ in links],
    }
    return json.dumps(
        {
            "documents": [{"nodes": nodes, "layout": layout, "textBoxes": lines}],
            "strings": strings + [text for text, _, _ in links],
            "computedStyles": ["visibility", "opacity", "overflow-x", "overflow-y", "position", "display"],
        }
    )


def omniparser(count: int) -> str:
    rest = {"type": "icon", "interactivity": True, "source": "box_yolo_content_yolo"}
    return json.dumps(
        [
            {"bbox": [edge / (SIDE + 1) for edge in (x, y, x + 30, y + 20)], "content": text, **rest}
            for text, x, y in words(count)
        ]
    )


def tsv(count: int) -> str:
    header = "level page_num block_num par_num line_num word_num left top width height conf text"
    rows = (f"5 1 1 1 1 1 {x} {y} 30 20 96.4 {text}" for text, x, y in words(count))
    return "\n".join([header, f"1 1 0 0 0 0 0 0 {SIDE} {SIDE} -1 ", *rows]).replace(" ", "\t")


def hocr(count: int) -> str:
    spans = "".join(
        f"<span class='ocrx_word' id='{text}' title='bbox {x} {y} {x + 30} {y + 20}; x_wconf 96'>{text}</span>\n"
        for text, x, y in words(count)
    )
    return f"<html><body><div class='ocr_page' title='bbox 0 0 {SIDE} {SIDE}'>{spans}</div></body></html>"


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds_for(program: str, file: Path, count: int) -> float:
    start = processor_seconds()
    command = [program, "positions", "--model", "layout", f"layout:{file}@{SIDE}x{SIDE}", "--json"]
    output = subprocess.run(command, check=True, capture_output=True).stdout
    seconds = processor_seconds() - start
    assert output.count(b"],[") == count - 1, "some elements were dropped"
    return seconds


def main() -> None:
    counts = [int(count) for count in sys.argv[2:]] or [10, 10_000, 100_000, 1_000_000]
    print("| Processor seconds, best of 3 |", " | ".join(f"{count:,}" for count in counts), "|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "layout"
        for write in (android, snapshot, omniparser, tsv, hocr):
            best = []
            for count in counts:
                file.write_text(write(count))
                best.append(min(seconds_for(sys.argv[1], file, count) for _ in range(3)))
            print(f"| {write.__name__} |", " | ".join(f"{seconds:.2f}" for seconds in best), "|", flush=True)


if __name__ == "__main__":
    main()
