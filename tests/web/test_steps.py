"""The page's five steps in a real browser, by mouse and by keyboard."""

import json
import shlex
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import unbend

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

_DROPPED = """([name, text]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], name));
    return transfer;
}"""
CHOSEN = {"drop": "id", "kinds": {"floor": "category"}}


@pytest.fixture
def page(browser, served):
    """It fails the test if a script fails, or if it asks any other address for anything."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page = context.new_page()
    faults, asked = [], []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda request: asked.append(request.url))
    page.goto(served.address)
    yield page
    context.close()
    assert not faults
    assert all(url.startswith((served.address, "blob:", "data:")) for url in asked)


@pytest.fixture(scope="module")
def flats(tmp_path_factory):
    random = np.random.default_rng(0)
    area, floor = random.uniform(30, 120, 150).round(), random.integers(1, 4, 150)
    town = random.choice(["Ash", "Elm"], 150)
    rent = 200 + 9 * area + 150 * (town == "Elm") + 80 * (floor == 2) + random.normal(0, 25, 150)
    columns = {"id": random.permutation(150), "area": area, "floor": floor, "town": town}
    path = tmp_path_factory.mktemp("flats") / "my flats.csv"
    pl.DataFrame(columns | {"rent": rent.round()}).write_csv(path)
    pl.DataFrame(columns).head(5).write_csv(path.with_name("new.csv"))
    return path


@pytest.fixture(scope="module")
def model(flats):
    return unbend.fit(flats, "rent", **CHOSEN)


def drop(page, where, name, text):
    transfer = page.evaluate_handle(_DROPPED, [name, text])
    page.dispatch_event(f"{where} .drop", "drop", {"dataTransfer": transfer})


def tab_to(page, target):
    """As someone without a mouse gets there."""
    target = page.locator(target) if isinstance(target, str) else target
    expect(target).to_be_attached()
    for _ in range(80):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


def shown(value):
    return f"{float(f'{value:.4g}'):g}"


def tile(page, region, place=0):
    return page.locator(f"#{region} .tiles strong").nth(place)


def expect_the_row(page, model):
    row = model.predict({"area": [100], "floor": ["2"], "town": ["Elm"]})
    expect(tile(page, "tried")).to_have_text(shown(row["prediction"][0]))
    expect(tile(page, "tried", 1)).to_have_text(
        f"{shown(row['lower'][0])} to {shown(row['upper'][0])}"
    )
    expect(page.locator("#tried")).to_contain_text("area is 100")


def expect_the_solution(page, model):
    row = model.solve({"floor": ["2"], "town": ["Elm"]}, vary="area", to=1000)
    expect(tile(page, "solution")).to_have_text(shown(row["area"][0]))
    expect(tile(page, "tried")).to_have_text("1000")


def expect_the_predictions(download, model, flats):
    wanted = model.predict(flats.with_name("new.csv"))["prediction"].to_list()
    assert pl.read_csv(download.path())["prediction"].to_list() == pytest.approx(wanted)


def test_by_mouse(page, flats, model, tmp_path):
    drop(page, "#step-read", flats.name, flats.read_text())
    expect(page.locator("#profile")).to_contain_text("my flats.csv · 150 rows · 5 columns")
    page.get_by_text("Each column's values").click()
    expect(page.locator("#values")).to_contain_text("Median")
    page.locator("#kinds").get_by_label("floor").select_option("category")
    expect(page.locator("#values")).to_contain_text("3 levels")
    expect(page.locator("#step-read")).not_to_have_attribute("aria-busy", "true")

    page.get_by_label("Predict", exact=True).select_option(label="rent")
    page.get_by_text("Leave columns out").click()
    page.locator("#choices").get_by_label("id", exact=True).click()
    page.get_by_role("button", name="Fit").click()

    verdict = page.locator("#verdict")
    expect(verdict).to_contain_text(str(model).split(" (")[0])
    expect(verdict).to_contain_text("What drives rent")
    expect(verdict.locator("svg").first).to_be_in_viewport()

    inputs = page.locator("#inputs")
    before = tile(page, "tried").inner_text()
    inputs.locator("[type=range]").click(position={"x": 8, "y": 8})
    expect(tile(page, "tried")).not_to_have_text(before)
    inputs.get_by_label("area", exact=True).fill("100")
    inputs.get_by_label("floor", exact=True).select_option("2")
    inputs.get_by_label("town", exact=True).select_option("Elm")
    expect_the_row(page, model)
    page.get_by_label("Solve for area").click()
    page.get_by_label("Goal").fill("1000")
    page.get_by_role("button", name="Solve").click()
    expect_the_solution(page, model)

    drop(page, "#step-use", "new.csv", flats.with_name("new.csv").read_text())
    files = {}
    for name in "predictions.csv", "predictions.xlsx", "report.html", "model.json", "model.sql":
        with page.expect_download() as caught:
            page.locator(f'[data-file="{name}"]').click()
        assert caught.value.suggested_filename == name
        files[name] = caught.value
    expect_the_predictions(files["predictions.csv"], model, flats)
    assert len(pl.read_excel(files["predictions.xlsx"].path())) == 5
    assert files["model.sql"].path().read_text() == model.export("sql")
    assert "How to repeat it" in files["report.html"].path().read_text()

    page.get_by_role("button", name="Copy the command").click()
    expect(page.locator("#copied")).to_have_text("Copied.")
    command = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    again = tmp_path / "again.json"
    subprocess.run([sys.executable, "-m", *command, "--model", again], cwd=flats.parent, check=True)
    assert json.loads(again.read_text()) == json.loads(files["model.json"].path().read_text())


def test_by_keyboard(page, flats, model):
    keys = page.keyboard

    def choose(target, path):
        tab_to(page, target)
        with page.expect_file_chooser() as chooser:
            keys.press("Space")
        chooser.value.set_files(path)

    def press(target, key="Enter"):
        tab_to(page, target)
        keys.press(key)

    def write(target, text):
        tab_to(page, target)
        keys.type(text)

    page.on("filechooser", lambda _: None)
    choose("#table-file", flats)
    write("#kind-2", "c")
    expect(page.locator("#step-read")).not_to_have_attribute("aria-busy", "true")
    expect(page.locator("#kind-2")).to_be_focused()
    write("#target", "rent")
    press("#drop-fold summary")
    press("#drop-0", "Space")
    press("#fit")
    expect(page.locator("#title-verdict")).to_be_focused()
    expect(page.locator("#verdict")).to_contain_text(str(model).split(" (")[0])

    for name, text in ("area", "100"), ("town", "E"), ("floor", "2"):
        write(page.locator("#inputs").get_by_label(name, exact=True), text)
    expect_the_row(page, model)
    press(page.get_by_label("Solve for area"), "Space")
    write("#goal", "1000\n")
    expect_the_solution(page, model)
    expect(page.locator("#goal")).to_be_focused()

    choose("#rows-file", flats.with_name("new.csv"))
    with page.expect_download() as caught:
        press('[data-file="predictions.csv"]')
    expect_the_predictions(caught.value, model, flats)
    press("#copy")
    expect(page.locator("#copied")).to_have_text("Copied.")


def fit(page, target):
    page.get_by_label("Predict", exact=True).select_option(label=target)
    page.get_by_role("button", name="Fit").click()


def refusal(function, *arguments, **options):
    with pytest.raises(unbend.UnbendError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def test_a_refusal_or_a_reload_loses_nothing(page, flats, tmp_path):
    drop(page, "#step-read", flats.name, flats.read_text())
    fit(page, "rent")
    page.locator("#inputs").get_by_label("area", exact=True).fill("77")
    expect(page.locator("#tried")).to_contain_text("area is 77")
    drop(page, "#step-use", "new.csv", flats.with_name("new.csv").read_text())
    expect(page.locator("#predictions")).to_contain_text("new.csv")

    (empty := tmp_path / "empty.csv").write_text("")
    drop(page, "#step-read", empty.name, "")
    expect(page.locator("#read_message")).to_have_text(refusal(unbend.profile, empty))
    drop(page, "#step-use", "wrong.csv", "a,b\n1,2\n")
    expect(page.locator("#use_message")).to_contain_text('wrong.csv has no columns "area"')
    page.get_by_label("Test on new groups").select_option(label="rent")
    page.get_by_role("button", name="Fit").click()
    expect(page.locator("#fit_message")).to_have_text(
        refusal(unbend.fit, flats, "rent", group="rent")
    )
    page.get_by_label("A short equation").fill("3")
    page.get_by_role("button", name="Solve").click()
    expect(page.locator("#solution")).to_contain_text("Tick the columns")

    for _ in range(2):
        expect(page.locator("#target option:checked")).to_have_text("rent")
        expect(page.locator("#group option:checked")).to_have_text("rent")
        expect(page.locator("#max_terms")).to_have_value("3")
        expect(page.locator("#verdict")).to_contain_text("Predicts rent")
        expect(page.locator("#tried")).to_contain_text("area is 77")
        expect(page.locator("#predictions")).to_contain_text("new.csv")
        page.reload()


def test_a_file_that_is_ambiguous_can_be_settled(page):
    days = [f"{1 + k % 12:02}/{1 + 5 * k % 11:02}/2024,{k}" for k in range(12)]
    drop(page, "#step-read", "days.csv", "\n".join(["day,y", *days]))
    expect(page.locator("#step-read")).to_contain_text("--date-order")
    page.locator("#reading-fold").evaluate("fold => fold.open = true")
    page.get_by_label("Order in dates").select_option("mdy")
    page.get_by_role("button", name="Read again").click()
    expect(page.locator("#step-read")).not_to_have_attribute("aria-busy", "true")
    fit(page, "y")
    expect(page.locator("#command")).to_have_text("unbend fit days.csv y --date-order mdy")


def test_a_forecast_of_an_example(page):
    page.get_by_role("button", name="births").click()
    page.get_by_label("Time, for a forecast").select_option(label="date")
    fit(page, "births")
    page.get_by_role("button", name="Forecast").click()
    expect(page.locator("#predictions tbody tr")).to_have_count(12)
    expect(page.locator("#tried")).to_contain_text("date is 20")


def test_a_fit_can_be_watched_through_a_reload_and_cancelled(page, tmp_path):
    x = np.random.default_rng(0).normal(size=(30_000, 40)).round(2)
    slow = pl.DataFrame(x).with_columns(y=np.sin(x[:, :20] * x[:, 20:]).sum(axis=1))
    slow.write_parquet(tmp_path / "slow.parquet")
    page.set_input_files("#table-file", tmp_path / "slow.parquet")
    fit(page, "y")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#progress")).to_have_text("The fit was cancelled.")
    expect(page.locator("#step-verdict")).to_be_hidden()
    page.get_by_label("A short equation").fill("1")
    page.get_by_role("button", name="Fit").click()
    expect(page.locator("#command")).to_have_text("unbend fit slow.parquet y --max-terms 1")


def test_names_and_cells_stay_text(page):
    odd = '<img src=x onerror=alert(1)>"{{7*7}}'
    level = np.arange(60) % 2
    rows = pl.DataFrame(
        {odd: np.array([f"<b>{odd}", "=1+1"])[level], "flag": np.arange(60) * 7 % 11}
    )
    rows = rows.with_columns(
        pl.Series(f"</script>{odd}", 9.0 * level + rows["flag"] + np.sin(np.arange(60)))
    )
    drop(page, "#step-read", f"{odd}.csv", rows.write_csv())
    fit(page, f"</script>{odd}")
    page.locator("#inputs select").select_option(f"<b>{odd}")
    expect(page.locator("#tried")).to_contain_text(f"{odd} is <b>{odd}")
    drop(page, "#step-use", f"{odd}.csv", rows.write_csv())
    expect(page.locator("#predictions")).to_contain_text(f"Predictions for {odd}.csv")
    expect(page.locator("#predictions")).to_contain_text("new_prediction")
    page.reload()
    assert page.locator("img, b, main script").count() == 0


def test_a_tab_that_shows_an_earlier_model_is_refused(page, flats, served):
    drop(page, "#step-read", flats.name, flats.read_text())
    fit(page, "rent")
    expect(page.locator("#verdict svg").first).to_be_visible()
    other = page.context.new_page()
    other.goto(served.address)
    drop(other, "#step-read", "other.csv", flats.read_text())
    expect(other.locator("#profile")).to_contain_text("other.csv")
    fit(other, "area")
    expect(other.locator("#tried")).to_contain_text("Prediction of area")

    page.locator("#inputs").get_by_label("area", exact=True).fill("77")
    page.get_by_role("button", name="Fit").click()
    page.get_by_role("button", name="As R").click()
    for region in "#step-try", "#step-fit", "#step-use":
        expect(page.locator(region)).to_contain_text("Another tab")
    expect(page.locator("#tried")).to_contain_text("Prediction of rent")


def test_the_later_of_a_formula_and_a_column_is_fitted(page, flats):
    drop(page, "#step-read", "flats.csv", flats.read_text())
    page.get_by_text("Write a formula").click()
    page.locator("#formula").fill("area ~ rent")
    fit(page, "rent")
    expect(page.locator("#command")).to_have_text("unbend fit flats.csv rent")


def test_a_rating_in_words(page, flats):
    rows = pl.read_csv(flats)
    grades = np.array(["meh", "nice", "grand"])[np.digitize(rows["rent"], [850, 1100])]
    rows = rows.select("area", grade=grades)
    drop(page, "#step-read", "flats.csv", rows.write_csv())
    page.get_by_text("Predict a rating").click()
    page.locator("#order").fill("meh,nice,grand")
    fit(page, "grade")
    page.locator("#inputs").get_by_label("area", exact=True).fill("119")
    expect(tile(page, "tried")).to_have_text("grand")
    expect(page.locator("#tried")).to_contain_text("Median level of grade")
