"""`result.plot`, and the figures behind the charts against slow and obvious versions."""

import io
import re

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats

import unbend
from unbend import UnbendError
from unbend.effects.curves import Curves
from unbend.profiling.shapes import shape_of
from unbend.render.charts import overlays
from unbend.render.charts.labels import fitted as shortened
from unbend.render.charts.labels import wrapped
from unbend.render.charts.marks import Axis
from unbend.render.charts.ticks import ticks


def curve_of(result, column):
    return Curves(result._what_ifs.estimator).of(column)


def dots(ax):
    return next(line.get_xydata() for line in ax.lines if line.get_marker() == "o")


@pytest.mark.filterwarnings("ignore:Glyph")
def test_every_chart_is_a_figure_that_draws(awkward):
    assert {"pairs", "transforms", "penalty", "paths", "effects", "leverage"} < set(awkward.charts)
    for name in awkward.charts:
        figure = awkward.plot(name)
        assert isinstance(figure, Figure) and figure.axes
        figure.savefig(io.BytesIO(), format="png", dpi=30)  # "$x^$" would fail as mathematics.
    assert figure._repr_png_().startswith(b"\x89PNG")


def shops(count=8, months=60):
    month, shop = (each.ravel() for each in np.indices((months, count)))
    noise = np.random.default_rng(0).normal(0, 0.02 + 0.02 * shop[::-1])
    sales = 100 * (1 + shop) * np.exp(0.3 * np.cos(month * np.pi / 6) + noise)
    dates = (np.datetime64("2020-01") + month).astype("datetime64[D]")
    return pl.DataFrame({"date": dates, "shop": [f"shop {k}" for k in shop], "sales": sales})


def test_the_manual_lists_every_chart(cars, examples, fitted, checkered, leaving):
    manual = (examples.parent / "docs" / "report.md").read_text(encoding="utf-8")
    names = {*fitted.charts, *checkered.charts, *leaving.charts, *unbend.profile(cars).charts}
    names |= {*unbend.fit(cars, "mpg", max_terms=2, assess=False).charts}
    names |= {*unbend.fit(examples / "births.csv", "births", time="date").charts}
    names |= {*unbend.fit(shops(), "sales", time="date").charts}
    names |= {*unbend.lm(cars, "Surv(mpg, am) ~ wt").charts}
    names |= {*unbend.lm(cars, "carb ~ wt", family="negbin").charts}
    names |= {*unbend.lm(cars, "mpg ~ (1 | carb)").charts}
    assert set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| `[^|]+", manual, re.M)))) == names


@pytest.mark.parametrize("count", [30, 90])
def test_levels_are_ranked_and_named(count):
    random = np.random.default_rng(0)
    g = np.repeat(np.arange(count), 4)
    rows = {
        "g": [f"h{k}" for k in g],
        "y": random.normal(size=count)[g] + random.normal(size=len(g)),
    }
    result = unbend.lm(rows, "y ~ (1 | g)")
    ranked = result.level_table()["level"].to_list()
    drawn = [label.get_text() for label in result.plot("levels").axes[0].get_yticklabels()]
    assert drawn[::-1] == (ranked if count == 30 else ranked[:15] + ranked[-15:])


def test_a_wrong_name_lists_the_right_ones(cars):
    with pytest.raises(UnbendError, match=r'Did you mean "pairs"\? It has pairs, boxes, .*qq'):
        unbend.lm(cars, "mpg ~ wt").plot("pair")


def test_the_callers_settings_are_neither_changed_nor_used(cars, written):
    result = unbend.lm(cars, "mpg ~ 1")
    plain = written(result).html
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "text.color": "white"}):
        before = matplotlib.rcParams.copy()
        assert written(result).html == plain
        result.plot("qq")
        assert dict.__eq__(matplotlib.rcParams, before)


def test_the_pair_panel_has_the_data_and_its_correlations(cars):
    table = pl.read_csv(cars)
    _, above, below, _ = unbend.lm(cars, "mpg ~ wt").plot("pairs").axes
    assert [text.get_text() for text in above.texts] == ["−0.87"]
    np.testing.assert_array_equal(dots(below), table["wt", "mpg"].to_numpy())
    x, y = below.lines[-1].get_data()
    np.testing.assert_allclose(y, 37.285126 - 5.344472 * x, rtol=1e-6)


def test_held_out_predictions_have_the_held_out_error(fitted):
    predicted, actual = dots(fitted.plot("predictions").axes[0]).T
    assert np.sqrt(np.mean((actual - predicted) ** 2)) == pytest.approx(fitted.cv.rmse)


def test_one_predictors_curve_is_the_prediction_with_its_confidence_band(cars):
    result = unbend.lm(cars, "I(mpg / 2) ~ log(wt)")
    curve = curve_of(result, "wt")
    expected = result.predict(pl.DataFrame({"wt": curve.x}), interval="confidence")
    np.testing.assert_allclose(
        [curve.y, *curve.band], expected["prediction", "lower", "upper"].to_numpy().T
    )
    np.testing.assert_allclose(curve.row_y, pl.read_csv(cars)["mpg"], rtol=1e-3)


def test_a_searched_models_band_is_about_its_confidence_interval(skewed):
    result = unbend.fit(skewed, "spend ~ income", shape="simple", assess=False)
    curve = curve_of(result, "income")
    expected = result.predict(pl.DataFrame({"income": curve.x}), interval="confidence")
    np.testing.assert_allclose(curve.y, expected["prediction"])
    reach = (expected["upper"] - expected["lower"]) / expected["median"]
    np.testing.assert_allclose((curve.band[1] - curve.band[0]) / curve.y, reach, rtol=0.1)


@pytest.mark.parametrize("column", ["age", "region"])
def test_a_curve_averages_predictions_over_the_other_columns(skewed, column):
    result = unbend.lm(skewed, "spend ~ log(income) + age * region + offset(age / 7)")
    curve = curve_of(result, column)
    settings = curve.levels or curve.x[::20].tolist()
    moved = (skewed.with_columns(pl.lit(value).alias(column)) for value in settings)
    expected = [result.predict(table)["prediction"].mean() for table in moved]
    np.testing.assert_allclose(curve.y if curve.levels else curve.y[::20], expected)


def test_the_leverage_plot_marks_cooks_distance(cars):
    rows = unbend.lm(cars, "mpg ~ wt + hp").row_table()
    leverage, cooks = rows["leverage"].to_numpy(), rows["cooks_distance"].to_numpy()
    np.testing.assert_allclose(
        overlays.cooks_contour(cooks, 3, leverage), rows["standardized"].abs()
    )


def test_normal_quantiles_keep_both_tails():
    values = np.random.default_rng(0).normal(size=9000)
    scores, ordered = overlays.normal_quantiles(values)
    ranks = np.searchsorted(np.sort(values), ordered)
    assert len(scores) < 1200 and {*range(100), *range(8900, 9000)} <= set(ranks)
    np.testing.assert_allclose(scores, stats.norm.ppf((ranks + 0.5) / 9000))


def test_the_trend_is_a_weighted_line_at_each_node():
    x, noise = np.random.default_rng(1).normal(size=(2, 200))
    y = x**2 + noise
    for node, found in zip(*overlays.local_trend(x, y), strict=True):
        gaps = np.abs(x - node)
        weights = np.maximum(1 - (gaps / np.quantile(gaps, 2 / 3)) ** 3, 0) ** 3
        assert found == pytest.approx(np.polyfit(x - node, y, 1, w=weights**0.5)[1], abs=1e-6)


def test_the_density_is_a_kernel_estimate_on_the_scale_of_the_bars():
    x = np.random.default_rng(2).normal(size=100) * 1e6
    shape = shape_of(np.append(x, np.nan))
    np.testing.assert_array_equal(shape.heights, np.histogram(x, 10)[0])
    width = 0.9 * min(x.std(), stats.iqr(x) / 1.34) * 100**-0.2
    density = stats.norm.pdf(shape.nodes[:, None], x, width).sum(axis=1) * np.diff(shape.edges)[0]
    np.testing.assert_allclose(shape.density, density, atol=0.05)


@pytest.mark.parametrize(
    "ends", [(0, 1), (-3e5, 8e5), (1999, 2004), (1e9, 1e9 + 3), (1e-30, 4e-30), (0, 7e20)]
)
def test_each_tick_says_its_whole_value(ends):
    units = {"k": "e3", "M": "e6", "B": "e9", "−": "-"}
    found = ticks(Axis(), *ends)
    values = [float(label.translate(str.maketrans(units))) for label in found.values()]
    assert len(values) > 2 and ends[0] <= values[0] < values[-1] <= ends[1]
    np.testing.assert_allclose(values, [*found], rtol=1e-12)


def test_long_names_keep_both_ends():
    assert shortened("number_of_visits_in_the_year_2023", 20) == "number_of_v…ear_2023"


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("Bank transfer (automatic)", ["Bank transfer", "(automatic)"]),
        ("Northridge_Heights", ["Northridge_", "Heights"]),
        ("abcdefghijklmnopqrstuvwxyz", ["abcdefghijklmnop", "qrstuvwxyz"]),
        ("東京都" * 4, ["東京都東京都東京", "都東京都"]),
        ("a" * 30 + "b" * 30, ["a" * 16, "aa…" + "b" * 12]),
    ],
)
def test_a_name_is_wrapped_before_it_is_cut(name, lines):
    assert wrapped(name, 16, 2) == lines
