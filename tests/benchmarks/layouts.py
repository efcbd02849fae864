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
STYLES = ["visibility", "opacity", "overflow-x", "overflow-y", "position", "display", "float", "z-index", "transform"]
STYLES += ["overlay", "pointer-events", "cursor", "-webkit-text-security"]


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


def ios(count: int) -> str:
    def element(kind: str, text: str, x: int, y: int, width: int, height: int) -> str:
        return (
            f'<XCUIElementType{kind} type="XCUIElementType{kind}" name="{text}" label="{text}" enabled="true" '
            f'visible="true" accessible="true" x="{x}" y="{y}" width="{width}" height="{height}" index="0"'
        )

    buttons = "".join(element("Button", text, x, y, 30, 20) + "/>\n" for text, x, y in words(count - 1))
    application = element("Application", "", 0, 0, SIDE, SIDE)
    return f"<AppiumAUT>{application}>{buttons}</XCUIElementTypeApplication></AppiumAUT>"


def snapshot(count: int, **more: object) -> str:
    """Links, each with one line of text."""
    links = list(words(count // 2))
    strings = ["A", "href", "#", "visible", "1", "static", "inline", "none", "auto", "pointer"]
    boxes = [[x, y, 30, 20] for _, x, y in links]
    texts = [text for i in range(len(links)) for text in (-1, len(strings) + i)]
    nodes = {
        "parentIndex": [-1] + [parent for i in range(len(links)) for parent in (0, 2 * i + 1)],
        "nodeType": [9] + [1, 3] * len(links),
        "nodeName": [0] * (count + 1),
        "backendNodeId": list(range(count + 1)),
        "nodeValue": [-1] + texts,
        "attributes": [[]] + [[1, 2], []] * len(links),
    }
    layout = {
        "nodeIndex": list(range(count + 1)),
        "bounds": [[0, 0, SIDE, SIDE]] + [box for box in boxes for _ in range(2)],
        "styles": [[3, 4, 3, 3, 5, 6, 7, 8, 7, 7, 8, 9, 7]] * (count + 1),
        "paintOrders": [1] * (count + 1),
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
            "computedStyles": STYLES,
            **more,
        },
        separators=(",", ":"),
    )


def accessibility_tree(count: int) -> str:
    """The snapshot, with a link, a text and a line for each of its links, as wordy as Chrome writes them."""

    def node(number: int, role: str, text: str, *sources: object, **more: object) -> dict[str, object]:
        name = {"type": "computedString", "value": text}
        return {
            "nodeId": str(number),
            "ignored": False,
            "role": {"type": "role", "value": role},
            "chromeRole": {"type": "internalRole", "value": 110},
            "name": name | ({"sources": [*sources, {"type": "contents", "value": name}]} if number >= 0 else {}),
            "properties": [],
            "parentId": "0",
            "childIds": [str(number + 1)],
            **({"backendDOMNodeId": number} if number >= 0 else {}),
            **more,
        }

    sources = [{"type": "attribute", "attribute": name} for name in ("aria-labelledby", "aria-label", "title")]
    properties = [
        {"name": "focusable", "value": {"type": "booleanOrUndefined", "value": True}},
        {"name": "url", "value": {"type": "string", "value": "https://example.com/#"}},
    ]
    nodes = [node(0, "RootWebArea", "")]
    for i, (text, _, _) in enumerate(words(count // 2)):
        nodes.append(node(2 * i + 1, "link", text, *sources, properties=properties))
        nodes += [node(2 * i + 2, "StaticText", text), node(-1 - i, "InlineTextBox", text)]
    return snapshot(count, nodes=nodes)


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


def alto(count: int) -> str:
    strings = "".join(
        f'<String ID="{text}" HPOS="{x}" VPOS="{y}" WIDTH="30" HEIGHT="20" WC="0.96" CONTENT="{text}"/>'
        f'<SP WIDTH="10" VPOS="{y}" HPOS="{x + 30}"/>\n'
        for text, x, y in words(count)
    )
    return f'<alto><Layout><Page WIDTH="{SIDE}" HEIGHT="{SIDE}"><TextLine>{strings}</TextLine></Page></Layout></alto>'


def pdftotext(count: int) -> str:
    rows = "".join(
        f'<word xMin="{x:f}" yMin="{y:f}" xMax="{x + 30:f}" yMax="{y + 20:f}">{text}</word>\n'
        for text, x, y in words(count)
    )
    return f'<html><body><doc><page width="{SIDE}" height="{SIDE}">{rows}</page></doc></body></html>'


def corners(x: float, y: float) -> list[list[float]]:
    return [[x, y], [x + 30, y], [x + 30, y + 20], [x, y + 20]]


def paddleocr_2(count: int) -> str:
    return str([[[corners(float(x), float(y)), (text, 0.9612345695495605)] for text, x, y in words(count)]])


def paddleocr_3(count: int) -> str:
    polygons = [corners(x, y) for _, x, y in words(count)]
    result = {
        "dt_polys": polygons,
        "rec_texts": [text for text, _, _ in words(count)],
        "rec_scores": [0.9612345695495605] * count,
        "rec_polys": polygons,
        "rec_boxes": [polygon[0] + polygon[2] for polygon in polygons],
    }
    return json.dumps(result, indent=4)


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
    counts = [int(count) for count in sys.argv[2:]] or [10, 10_000, 100_000]
    print("| Processor seconds, best of 3 |", " | ".join(f"{count:,}" for count in counts), "|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "layout"
        screens = [android, ios, snapshot, accessibility_tree, omniparser]
        for write in [*screens, tsv, hocr, alto, pdftotext, paddleocr_2, paddleocr_3]:
            best = []
            for count in counts:
                file.write_text(write(count))
                best.append(min(seconds_for(sys.argv[1], file, count) for _ in range(3)))
            print(f"| {write.__name__} |", " | ".join(f"{seconds:.2f}" for seconds in best), "|", flush=True)


if __name__ == "__main__":
    main()
