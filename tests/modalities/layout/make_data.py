"""Writes tests/data/layout from the pages beside this file.

It needs Debian's chromium, tesseract-ocr and fonts-dejavu-core. The files in the repository come from
Chromium 156 and Tesseract 5.3.
"""

import base64
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PAGES = Path(__file__).resolve().parent / "pages"
DATA = PAGES.parents[2] / "data" / "layout"
STYLES = ["visibility", "opacity", "overflow-x", "overflow-y", "position", "display"]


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


def capture(page: str, width: int, height: int, ratio: int, *flags: str, phone: bool = False) -> tuple[str, bytes]:
    """A page's snapshot and its screenshot. A ratio of 0 leaves the display's own."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        browser = Browser(profile, *flags)
        browser.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=ratio, mobile=phone
        )
        browser.call("Page.navigate", url=(PAGES / page).as_uri())
        browser.receive("method", "Page.loadEventFired")
        screenshot = base64.b64decode(browser.call("Page.captureScreenshot")["data"])
        snapshot = browser.call("DOMSnapshot.captureSnapshot", computedStyles=STYLES)
        snapshot["layoutMetrics"] = browser.call("Page.getLayoutMetrics")
        browser.session = {}
        browser.call("Browser.close")
        browser.process.wait()
    snapshot["computedStyles"] = STYLES
    return json.dumps(snapshot, separators=(",", ":")).replace(PAGES.as_uri(), "file://") + "\n", screenshot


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
    subprocess.run(["tesseract", "letter.png", "letter", "tsv", "hocr"], cwd=DATA, check=True)


if __name__ == "__main__":
    main()
