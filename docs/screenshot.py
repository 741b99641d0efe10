"""Regenerate the README's pictures, report.png and app.png: python docs/screenshot.py

Needs the development dependencies, and chromium on PATH.
"""

import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

import unbend

DOCS = Path(__file__).parent
WIDTH, HEIGHT = 1160, 1200
TARGET = "compressive_strength"
_TO_THE_TOP = "heading => { heading.scrollIntoView(); scrollBy(0, -36); }"


def of_report(page: Page) -> Iterator[bytes]:
    """The top of the page, and its checks."""
    with tempfile.TemporaryDirectory() as folder:
        unbend.fit(unbend.example("concrete"), TARGET).report(path := Path(folder, "report.html"))
        page.goto(path.as_uri())
        yield page.screenshot()
        page.get_by_role("heading", name="Checks", level=2).evaluate(_TO_THE_TOP)
        yield page.screenshot()


def of_app(page: Page) -> Iterator[bytes]:
    """The first three steps, and the last two."""
    command = [sys.executable, "-m", "unbend", "app", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
        try:
            page.goto(app.stdout.readline())
            page.get_by_role("button", name="concrete").click()
            page.select_option("#target", label=TARGET)
            page.click("#fit")
            page.wait_for_selector("#verdict svg")
            page.click("#vary-0")
            page.fill("#goal", "50")
            page.click("#solve")
            page.wait_for_selector("#solution .tiles")
            page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
            yield page.screenshot()
            page.locator("#title-try").evaluate(_TO_THE_TOP)
            yield page.screenshot()
        finally:
            app.terminate()


def side_by_side(shots: list[bytes], path: Path) -> None:
    picture = Image.new("RGB", (2 * WIDTH + 2, HEIGHT), "#dde3e9")
    for k, shot in enumerate(shots):
        picture.paste(Image.open(io.BytesIO(shot)), (k * (WIDTH + 2), 0))
    few = picture.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    few.save(path, optimize=True)


def main() -> None:
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        sys.exit("chromium is not on PATH.")
    with sync_playwright() as driver:
        flags = ["--disable-background-networking", "--disable-lcd-text"]
        browser = driver.chromium.launch(executable_path=chromium, args=flags)
        for name, shots in {"report.png": of_report, "app.png": of_app}.items():
            page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
            side_by_side(list(shots(page)), DOCS / name)


if __name__ == "__main__":
    main()
