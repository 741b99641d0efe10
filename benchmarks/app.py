"""Time the page in a real browser, beside the command: python -m benchmarks.app

For each table it prints the seconds from the drop to the verdict, those of `unbend fit`, and the
milliseconds from a changed input to its prediction. Needs chromium on PATH.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl
from playwright.sync_api import Browser, sync_playwright

import unbend

_UNBEND = sys.executable, "-m", "unbend"
_RUNS = 3
# It picks the columns and starts the fit as soon as it can, and times all that in the page itself.
_FITTED = """(chosen) => {
    const seen = (selector) => new Promise((resolve) => new MutationObserver((_, observer) => {
        if (document.querySelector(selector)) resolve(observer.disconnect());
    }).observe(document.body, { childList: true, subtree: true }));
    window.seconds = new Promise((resolve) => document.addEventListener("change", async () => {
        const start = performance.now();
        await seen("#target");
        for (const [id, name] of Object.entries(chosen)) {
            [...document.getElementById(id).options].find((o) => o.text === name).selected = true;
        }
        document.getElementById("fit").click();
        await seen("#verdict .lead");
        resolve((performance.now() - start) / 1000);
    }, { once: true, capture: true }));
}"""
_TRIED = """async () => {
    const times = [];
    for (let k = 0; k < 30; k++) {
        const start = performance.now();
        document.getElementById("x0").dispatchEvent(new Event("input", { bubbles: true }));
        await new Promise((resolve) => new MutationObserver((_, observer) => {
            resolve(observer.disconnect());
        }).observe(document.getElementById("tried"), { childList: true }));
        times.push(performance.now() - start);
    }
    return times;
}"""


def _made_up(folder: Path, rows: int, columns: int) -> Path:
    random = np.random.default_rng(0)
    x = random.normal(size=(columns, rows))
    y = np.sin(x[0]) + x[1] * x[2] + x[3:8].sum(axis=0) + random.normal(size=rows)
    table = pl.DataFrame({f"x{k}": each for k, each in enumerate(x)} | {"y": y})
    table.write_csv(path := folder / f"{rows} x {columns}.csv", float_precision=4)
    return path


def _in_the_page(browser: Browser, path: Path, chosen: dict[str, str]) -> tuple[float, list[float]]:
    """The first fit of a new server."""
    with subprocess.Popen([*_UNBEND, "app", "--no-open"], stdout=subprocess.PIPE, text=True) as app:
        try:
            page = browser.new_page()
            page.goto(app.stdout.readline())
            page.evaluate(_FITTED, chosen)
            page.set_input_files("#table-file", path)
            seconds = page.evaluate("window.seconds")
            page.wait_for_selector("#drawing", state="detached", timeout=120_000)
            return seconds, page.evaluate(_TRIED)
        finally:
            page.close()
            app.terminate()


def _by_command(path: Path, target: str, time: str | None = None) -> float:
    start = perf_counter()
    options = ["--time", time] if time else []
    subprocess.run([*_UNBEND, "fit", path, target, *options], check=True, capture_output=True)
    return perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        jobs = {
            unbend.example("mtcars"): {"target": "mpg"},
            unbend.example("concrete"): {"target": "compressive_strength"},
            unbend.example("births"): {"target": "births", "time": "date"},
        }
        for size in (2000, 300), (30_000, 20), (1_000_000, 10):
            jobs[_made_up(Path(folder), *size)] = {"target": "y"}
        print("| Table | Drop to verdict, s | Command, s | Tried row, median ms | Slowest ms |")
        print("|---|--:|--:|--:|--:|")
        for path, chosen in jobs.items():
            runs = [_in_the_page(browser, path, chosen) for _ in range(_RUNS)]
            command = min(_by_command(path, **chosen) for _ in range(_RUNS))
            tried = [each for _, times in runs for each in times]
            figures = f"{min(runs)[0]:.2f} | {command:.2f} | {statistics.median(tried):.0f}"
            print(f"| {path.stem} | {figures} | {max(tried):.0f} |", flush=True)


if __name__ == "__main__":
    main()
