from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import unbend


class Page(HTMLParser):
    """A written report, as a parser sees it."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self._open, self._texts = html, [], None, []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._open = tag

    def handle_data(self, data):
        self._texts.append((self._open, data))

    def texts(self, tag):
        return [text for inside, text in self._texts if inside == tag and text.strip()]

    @property
    def text(self):
        return "".join(text for inside, text in self._texts if inside != "style")


@pytest.fixture
def written(tmp_path):
    def write(result):
        result.report(tmp_path / "report.html")
        return Page((tmp_path / "report.html").read_text(encoding="utf-8"))

    return write


@pytest.fixture(scope="session")
def cars(examples):
    return examples / "mtcars.csv"


@pytest.fixture(scope="session")
def skewed():
    """One column that needs its log, one that is straight, and a category."""
    random = np.random.default_rng(0)
    income, age = np.exp(random.normal(size=200)), random.uniform(20, 70, 200)
    region = random.choice(["north", "south", "west"], 200)
    spend = 3 * np.log(income) + age / 10 + (region == "west") + random.normal(size=200) / 2
    return pl.DataFrame({"income": income, "age": age, "region": region, "spend": spend})


@pytest.fixture(scope="session")
def fitted(skewed):
    return unbend.fit(skewed, "spend", shape="simple")


@pytest.fixture(scope="session")
def awkward(skewed):
    """Names and levels with markup, dollars, other scripts, and no place to break."""
    levels = {"north": "<script>alert(1)</script>", "south": '$a^$ & "b"', "west": "東京都" * 12}
    names = {
        "income": "世帯の年間可処分所得（単位：万円、税引き後、社会保険料控除後の金額）",
        "age": "<b>wt</b> $x^$",
        "region": "المنطقة",
        "spend": "AverageWeeklyHouseholdSpendingOnGroceriesDuringThePreviousFiscalYear",
    }
    table = skewed.with_columns(pl.col("region").replace(levels)).rename(names)
    return unbend.fit(table, names["spend"], shape="simple")


@pytest.fixture(scope="session")
def checkered():
    """A pair that no product follows, and a triple inside it."""
    random = np.random.default_rng(0)
    a, b = random.integers(0, 8, (2, 3000))
    shop, x = random.choice(["corner shop", "market"], 3000), random.normal(size=3000)
    y = (a // 2 + b // 2) % 2 * (2 + (shop == "market")) + x + random.normal(size=3000) / 4
    return unbend.fit(pl.DataFrame({"a": a, "b": b, "shop": shop, "x": x, "y": y}), "y", folds=2)


@pytest.fixture(scope="session")
def leaving():
    random = np.random.default_rng(0)
    pay, years = random.normal(size=(2, 600))
    status = np.where(random.logistic(size=600) > pay + years, "left", "stayed")
    table = pl.DataFrame({"pay": pay, "years": years, "status": status})
    return unbend.fit(table, "status", positive="left")
