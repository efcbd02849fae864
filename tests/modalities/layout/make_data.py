"""Writes tests/data/layout from the pages beside this file.

It needs Debian's chromium, tesseract-ocr, poppler-utils and fonts-dejavu-core. The files in the repository come
from Chromium 156, Tesseract 5.3 and Poppler 22.12.
"""

import base64
import json
import os
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PAGES = Path(__file__).resolve().parent / "pages"
DATA = PAGES.parents[2] / "data" / "layout"
STYLES = ["visibility", "opacity", "overflow-x", "overflow-y", "position", "display"]
CLICK_STYLES = [*STYLES, "float", "z-index", "transform", "overlay", "pointer-events", "cursor"]
CLICK_STYLES += ["-webkit-text-security"]

# For each pixel, an index into `found`: what elementFromPoint gives there, through frames and shadow trees. A
# layout has no transparent elements but form controls, so their nearest visible ancestor stands for the others.
HIT_TEST = """
var found = [];
function hit(root, x, y) {
  let element = root.elementFromPoint(x, y) ?? root.documentElement;
  if (element.contentDocument) {
    const box = element.getBoundingClientRect();
    const [left, top] = [x - box.x - element.clientLeft, y - box.y - element.clientTop];
    if (left >= 0 && top >= 0 && left < element.clientWidth && top < element.clientHeight)
      return hit(element.contentDocument, left, top);
  }
  element = element.shadowRoot?.elementFromPoint(x, y) ?? element;
  while (!element.matches("input, select") && !element.checkVisibility({opacityProperty: true}))
    element = element.parentElement;
  return element;
}
Array.from({length: innerWidth * innerHeight}, (_, i) => {
  const element = hit(document, i % innerWidth, Math.floor(i / innerWidth));
  return found.includes(element) ? found.indexOf(element) : found.push(element) - 1;
})
"""


class Browser:
    """Headless Chromium, offline, driven through the DevTools protocol on a pipe."""

    def __init__(self, profile: str, *flags: str) -> None:
        command = ["chromium", "--headless", "--remote-debugging-pipe", "--hide-scrollbars", "--disable-lcd-text"]
        command += ["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
        command += [f"--user-data-dir={profile}", *flags, *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")

    def receive(self, key: str, value: object) -> Any:
        stream = self.process.stdout
        assert stream
        while True:
            text = bytearray()
            while (byte := stream.read(1)) not in (b"\0", b""):
                text += byte
            if (message := json.loads(text)).get(key) == value:
                return message

    def call(self, method: str, **params: object) -> Any:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"id": 1, "method": method, "params": params, **self.session}).encode())
        self.process.stdin.write(b"\0")
        self.process.stdin.flush()
        return self.receive("id", 1)["result"]


@contextmanager
def opened(page: str, width: int, height: int, ratio: int = 1, *flags: str, phone: bool = False) -> Iterator[Browser]:
    """A ratio of 0 leaves the display's own."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        browser = Browser(profile, *flags)
        browser.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=ratio, mobile=phone
        )
        browser.call("Emulation.setFocusEmulationEnabled", enabled=True)
        browser.call("Page.navigate", url=(PAGES / page).as_uri())
        browser.receive("method", "Page.loadEventFired")
        try:
            yield browser
        finally:
            browser.session = {}
            browser.call("Browser.close")
            browser.process.wait()


def snapshot_of(browser: Browser, for_clicks: bool, **more: object) -> str:
    styles = CLICK_STYLES if for_clicks else STYLES
    snapshot = browser.call("DOMSnapshot.captureSnapshot", computedStyles=styles, includePaintOrder=for_clicks)
    snapshot |= {"layoutMetrics": browser.call("Page.getLayoutMetrics"), "computedStyles": styles, **more}
    return json.dumps(snapshot, separators=(",", ":")).replace(PAGES.as_uri(), "file://") + "\n"


def capture(page: str, width: int, height: int, ratio: int, *flags: str, phone: bool = False) -> tuple[str, bytes]:
    """A page's snapshot and its screenshot."""
    with opened(page, width, height, ratio, *flags, phone=phone) as browser:
        screenshot = base64.b64decode(browser.call("Page.captureScreenshot")["data"])
        return snapshot_of(browser, for_clicks=False), screenshot


def grey_png(pixels: bytes, width: int) -> bytes:
    rows = b"".join(b"\0" + pixels[start : start + width] for start in range(0, len(pixels), width))
    header = struct.pack(">IIBBBBB", width, len(pixels) // width, 8, 0, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows, 9), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def capture_clicks(page: str, width: int = 400, height: int = 300) -> tuple[str, bytes]:
    """A page's snapshot, and an image whose grey level is the backendNodeId of the element at that pixel."""
    with opened(page, width, height) as browser:
        snapshot = snapshot_of(browser, for_clicks=True)
        hits = browser.call("Runtime.evaluate", expression=HIT_TEST, returnByValue=True)["result"]["value"]
        ids = []
        for index in range(max(hits) + 1):
            element = browser.call("Runtime.evaluate", expression=f"found[{index}]")["result"]
            ids.append(browser.call("DOM.describeNode", objectId=element["objectId"])["node"]["backendNodeId"])
    return snapshot, grey_png(bytes(ids[index] for index in hits), width)


def save(name: str, snapshot: str, screenshot: bytes) -> None:
    (DATA / f"{name}.json").write_text(snapshot)
    (DATA / f"{name}.png").write_bytes(screenshot)


def main() -> None:
    save("orders", *capture("orders.html", 1920, 1080, 1))
    (DATA / "typography.json").write_text(capture("typography.html", 300, 200, 1)[0])
    (DATA / "form.json").write_text(capture("form.html", 400, 400, 1)[0])
    save("scrolled-emulated", *capture("scrolled.html", 400, 300, 2))
    save("scrolled-display", *capture("scrolled.html", 400, 300, 0, "--force-device-scale-factor=2"))
    save("phone", *capture("phone.html", 200, 300, 2, phone=True))
    (DATA / "letter.png").write_bytes(capture("letter.html", 520, 220, 1)[1])
    subprocess.run(["tesseract", "letter.png", "letter", "tsv", "hocr", "alto"], cwd=DATA, check=True)
    with opened("letter.html", 520, 220) as browser:
        pdf = base64.b64decode(browser.call("Page.printToPDF", paperWidth=6.5, paperHeight=3.5)["data"])
    subprocess.run(["pdftotext", "-bbox-layout", "-", "letter.html"], input=pdf, cwd=DATA, check=True)
    with opened("sign_in.html", 400, 300) as browser:
        tree = browser.call("Accessibility.getFullAXTree")
        (DATA / "sign_in.json").write_text(snapshot_of(browser, for_clicks=True, **tree))
    for page in sorted((PAGES / "clicks").iterdir()):
        save(f"clicks-{page.stem}", *capture_clicks(f"clicks/{page.name}"))


if __name__ == "__main__":
    main()
