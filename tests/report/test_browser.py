"""The pages in a real browser, from local files."""

import re

import numpy as np
import polars as pl
import pytest

import unbend

# Each chart's texts that are too small, stick out of it, or lie on one another.
_FAULTS = """() => [...document.querySelectorAll("figure svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect(), scale = frame.width / svg.viewBox.baseVal.width;
    const texts = [...svg.querySelectorAll("text")].map(t => [t, t.getBoundingClientRect()]);
    const apart = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) < 1
        || Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) < 3;
    return texts.filter(([text, box], k) =>
        parseFloat(getComputedStyle(text).fontSize) * scale < 9
        || box.left < frame.left - 8 || box.right > frame.right + 8
        || box.top < frame.top - 8 || box.bottom > frame.bottom + 8
        || !texts.slice(0, k).every(([, other]) => apart(box, other))
    ).map(([text]) => text.textContent);
})"""


@pytest.fixture(scope="module")
def crowded():
    """Thirty columns, with transforms, many pairs, and levels with long names."""
    random = np.random.default_rng(0)
    x = random.normal(size=(28, 2000))
    p, t = random.integers(0, 3, (2, 2000))
    pay = np.array(["Bank transfer (automatic)", "Electronic check", "Mailed check"])[p]
    term = np.array(["Month-to-month", "One year, paid in advance", "Two years"])[t]
    y = x.sum(axis=0) + (x[:10] * x[1:11]).sum(axis=0) + 4 * p * t + random.normal(size=2000)
    columns = {f"reading_of_sensor_{k}": np.exp(v) if k > 20 else v for k, v in enumerate(x)}
    table = pl.DataFrame(
        columns | {"pay": pay, "term": term, "yearly_spending_of_the_household": y}
    )
    return unbend.fit(table, table.columns[-1], folds=2)


@pytest.fixture(scope="module")
def pages(awkward, checkered, crowded, leaving, cars, examples, tmp_path_factory):
    results = {
        "fit": awkward,
        "flexible": checkered,
        "crowded": crowded,
        "yes_no": leaving,
        "lm": unbend.lm(cars, "log(mpg) ~ log(wt) + factor(cyl)", penalty="ridge"),
        "compare": unbend.compare(cars, "mpg ~ wt", "mpg ~ wt * hp + poly(disp, 2) + factor(gear)"),
        "profile": unbend.profile(examples / "squad.csv"),
    }
    folder = tmp_path_factory.mktemp("pages")
    for name, result in results.items():
        result.report(folder / f"{name}.html")
    return {name: (folder / f"{name}.html").as_uri() for name in results}


@pytest.mark.parametrize(
    "name", ["fit", "flexible", "crowded", "yes_no", "lm", "compare", "profile"]
)
def test_wide_and_narrow(browser, pages, name):
    page, complaints, requests = browser.new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(pages[name])
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    for width in 1280, 720, 390, 320:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(_FAULTS) == []
    assert requests == [pages[name]]
    assert complaints == []


@pytest.mark.parametrize("name", ["fit", "flexible", "yes_no"])
def test_the_drivers_and_their_curves_are_on_the_first_screen(browser, pages, name):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(pages[name])
    assert "What drives" in page.locator("caption").first.inner_text()
    box = page.locator("figure svg").first.bounding_box()
    assert box["y"] + box["height"] <= 800


def test_a_phone_names_the_pair_panels_columns_in_full(browser, pages, awkward):
    page = browser.new_page(viewport={"width": 320, "height": 800})
    page.goto(pages["fit"])
    names = page.locator(".names li")
    assert names.last.is_visible() and names.last.inner_text() == awkward.model.target.name
    assert page.locator(".own i").all_inner_texts() == ["1", "2", "3"]


def test_long_names_are_whole(browser, pages):
    page = browser.new_page()
    page.goto(pages["crowded"])
    texts = page.locator("svg text").all_text_contents()
    assert {"Bank transfer", "(automatic)", "One year, paid", "in advance"} <= set(texts)
    assert [text for text in texts if "…" in text] == []


def test_a_fold_prints_its_title_alone_until_it_is_opened(browser, pages):
    page = browser.new_page(viewport={"width": 680, "height": 800})  # An A4 page, less its margins.
    page.goto(pages["lm"])
    page.emulate_media(media="print")
    contents = page.get_by_role("rowheader", name="line 33"), page.locator("pre")
    for title, content in zip(
        ("All 32 rows", "The full summary, as printed"), contents, strict=True
    ):
        assert not content.is_visible()
        page.get_by_text(title, exact=True).click()
        assert content.is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 680


def test_a_large_model_prints_in_ten_pages(browser, pages):
    def printed():
        return len(re.findall(rb"/Type /Page\b", page.pdf(format="A4")))

    page = browser.new_page()
    page.goto(pages["crowded"])
    assert 3 < printed() <= 10
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert printed() > 15
