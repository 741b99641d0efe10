"""Regenerate report.png, the README's picture: python docs/screenshot.py

Needs the development dependencies, and chromium on PATH.
"""

import io
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import unbend

DOCS = Path(__file__).parent
WIDTH, HEIGHT = 1160, 1200


def main() -> None:
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        sys.exit("chromium is not on PATH.")
    result = unbend.fit(DOCS.parent / "examples" / "concrete.csv", "compressive_strength")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        result.report(path := Path(folder, "report.html"))
        flags = ["--disable-background-networking", "--disable-lcd-text"]
        browser = driver.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.goto(path.as_uri())
        shots = [page.screenshot()]
        page.get_by_role("heading", name="Checks", level=2).evaluate(
            "heading => { heading.scrollIntoView(); scrollBy(0, -36); }"
        )
        shots.append(page.screenshot())
    # The top of the page and its checks, side by side.
    picture = Image.new("RGB", (2 * WIDTH + 2, HEIGHT), "#dde3e9")
    for k, shot in enumerate(shots):
        picture.paste(Image.open(io.BytesIO(shot)), (k * (WIDTH + 2), 0))
    few = picture.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    few.save(DOCS / "report.png", optimize=True)


if __name__ == "__main__":
    main()
