"""The words for the drivers of a searched model, and the records that carry them."""

from collections.abc import Iterator, Sequence

from unbend.effects.drivers import Driver
from unbend.effects.listing import Listing
from unbend.effects.paths import DriverPath
from unbend.findings.summary import FitSummary
from unbend.model.model import Model
from unbend.record import Record
from unbend.render.document import Blocks, Tabular, bullets, by_column, headed
from unbend.render.effects import Effect, change_words, figures, value_words, worded_pair
from unbend.render.targets import TargetWords
from unbend.render.vocabulary import model_words
from unbend.render.wording import at_most, capitalized, joined, number_text, rounded, signed
from unbend.tables.wording import counted, listed

_MOST_FOLLOWERS = 3
_MOST_NAMES = 6
_NEARLY_ALL = 0.99
_CYCLES = {"month": "a yearly season", "weekday": "a weekly cycle", "hour": "a daily cycle"}


class WordedDriver(Record):
    """The change and its figures are None where they could not be worked out."""

    columns: tuple[str, ...]  # The leading one first.
    share: float
    clear: bool
    what_if: str | None
    against: str | None
    estimate: float | None
    lower: float | None
    upper: float | None
    base: float | None  # The mean target under `against`.
    ratio: float | None
    elasticity: float | None
    shape: str | None  # "step", "peak", "dip" or "season".
    sentence: str


def worded_driver(model: Model, driver: Driver) -> WordedDriver:
    path = driver.path
    amount = driver.amount
    to, start = (path.change(end).text for end in path.ends) if path else (None, None)
    estimate, lower, upper = amount[:3] if amount else (None, None, None)
    seasonal = driver.clear and path and path.leader.cycle in _CYCLES
    return WordedDriver(
        driver.group.columns,
        driver.group.share,
        driver.clear,
        to,
        start,
        estimate,
        lower,
        upper,
        driver.found.base if amount else None,
        driver.ratio,
        driver.elasticity,
        "season" if seasonal else driver.bend and driver.bend.kind,
        driver_sentence(model, driver),
    )


def as_effect(model: Model, driver: Driver, rows: int) -> Effect:
    """Of a driver that has a change."""
    path = driver.path
    amount = driver.amount
    assert path and amount
    to, start = (path.change(end).text for end in path.ends)
    change = _change(path)
    sentence = driver_sentence(model, driver)
    return Effect(path.leader.column, change, *amount, driver.group.size, sentence, to, start, rows)


def driver_sentence(model: Model, driver: Driver) -> str:
    words = model_words(model)
    path = driver.path
    if path is None or (amount := driver.amount) is None:
        link = "a clear link" if driver.clear else _doubt(driver)
        return joined(f"{_names(driver)} has {link} with {words.outcome}.", _why_no_figure(driver))
    subject = _change(path)
    if followers := _followers(model, path):
        subject += f", {followers},"
    figure, limits = figures(words, amount)
    if not driver.clear:
        return f"{subject} has {_doubt(driver)} with {words.outcome}: {figure} {limits}."
    said = f"{subject} goes with a change of {figure} in {words.outcome} {limits}"
    sizes = list(_sizes(words, driver))
    shapes = (f"{capitalized(each)}." for each in _shapes(driver, path))
    return joined(f"{said}: {', '.join(sizes)}." if sizes else f"{said}.", *shapes)


def _change(path: DriverPath) -> str:
    said = change_words(path.move(*path.ends))
    return f"{said}, {where_words(path)}" if path.held else said


def where_words(path: DriverPath) -> str:
    """Of a path along which another driver is held."""
    assert path.held
    other, place = path.held
    return f"where {other.leader.column} is {value_words(other.move(place, place))}"


def _doubt(driver: Driver) -> str:
    return "an uncertain link" if driver.group.need.error_rises else "no clear link"


def _names(driver: Driver) -> str:
    leader, *others = driver.group.columns
    others = at_most(others, _MOST_FOLLOWERS, "{} more", slack=1)
    return f"{leader}, with {listed(others)}," if others else leader


def _why_no_figure(driver: Driver) -> str:
    if failure := driver.found.failure:
        return f"Its effect could not be worked out. {failure}"
    if driver.path:
        return "The table cannot tell by how much: other columns fix it, or too few rows show it."
    return "Too few rows differ in it to tell by how much." if driver.examined else ""


def _followers(model: Model, path: DriverPath) -> str:
    """The model's other columns that change too, as in "with higher rooms and baths"."""
    to, start = path.ends
    ways: dict[str, list[str]] = {}
    moving = [
        (facet, values[to], values[start])
        for facet, values in zip(path.facets[1:], path.values[1:], strict=True)
        if facet.differ(values[to], values[start]) and facet.column in model.design.columns
    ]
    shown = moving if len(moving) <= _MOST_FOLLOWERS + 1 else moving[:_MOST_FOLLOWERS]
    for facet, new, old in shown:
        if facet.has_many_levels:
            ways.setdefault("", []).append(f"a typical {facet.column}")
        elif facet.nominal:
            ways.setdefault("", []).append(f"{facet.column} {value_words(facet.move(new, old))}")
        else:
            way = ("later", "earlier") if facet.dated else ("higher", "lower")
            ways.setdefault(way[int(new < old)], []).append(facet.column)
    said = [*ways.pop("", ()), *(f"{way} {listed(names)}" for way, names in ways.items())]
    if rest := len(moving) - len(shown):
        said.append(f"{rest} more columns")
    if len(said) > 1:
        return f"with {', '.join(said[:-1])}, and {said[-1]}"
    return f"with {said[0]}" if said else ""


def _sizes(words: TargetWords, driver: Driver) -> Iterator[str]:
    """The same change in other terms."""
    found = driver.found
    if driver.amount and not driver.amount.clear:
        yield "a clear link, but this change is within noise"
        return
    if not words.has_percentages:
        ends = (
            f"{each:.{int(0 < each < 0.1)}%}" for each in (found.base, found.base + found.estimate)
        )
        yield "from {} to {}".format(*ends)
    if (ratio := driver.ratio) is not None:
        way = "more" if ratio > 1 else "less"
        yield (
            f"{rounded(ratio, 2)} times as {words.larger}"
            if ratio >= 2
            else f"{rounded(100 * abs(ratio - 1), 2)}% {way}"
        )
    if (elasticity := driver.elasticity) is not None:
        yield f"about {signed(elasticity, 2)}% for each +1%"


def _shapes(driver: Driver, path: DriverPath) -> Iterator[str]:
    if bend := driver.bend:
        at = [number_text(path.x[place], path.leader.dated) for place in bend.places]
        if bend.kind == "step":
            yield f"most of it is a step between {at[0]} and {at[1]}"
        else:
            yield f"it {'peaks' if bend.kind == 'peak' else 'is lowest'} near {at[0]}"
    if path.leader.cycle in _CYCLES:
        yield f"it is {_CYCLES[path.leader.cycle]}"
    if driver.seasons:
        yield f"it also varies by {listed(list(driver.seasons))}"


def share_words(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def told_elsewhere(summary: FitSummary, driver: Driver) -> bool:
    """A time's change averages over all the past, where Trend and Seasons tell of the present."""
    forecast = summary.forecast
    return bool(forecast and forecast.trend and forecast.column == driver.group.columns[0])


def driver_table(summary: FitSummary, model: Model, found: Listing) -> Blocks:
    words = model_words(model)
    rows = []
    details = []
    remarks = []
    for driver in found.shown:
        share = share_words(driver.group.share)
        path = driver.path
        if told_elsewhere(summary, driver):
            seasons = " and seasons" if summary.forecast and summary.forecast.seasons else ""
            remarks.append(f"{_names(driver)} has a share of {share}; see its trend{seasons}.")
        elif path is None or (amount := driver.amount) is None:
            remarks.append(f"{_names(driver)} has a share of {share}. {_why_no_figure(driver)}")
        else:
            rows.append((_change(path), *figures(words, amount), share))
            more = (
                [*_sizes(words, driver), *_shapes(driver, path)]
                if driver.clear
                else [_doubt(driver)]
            )
            details.append("; ".join(filter(None, [_followers(model, path), *more])))
    remarks += (worded_pair(model, pair).sentence for pair in found.pairs)
    if rest := joined(*_the_rest(summary, model, found)):
        remarks.append(rest)
    averaged = max((each.found.rows for each in found.shown if each.amount), default=model.rows)
    if averaged < _NEARLY_ALL * model.rows:
        some = f"{averaged:,} of {model.rows:,} rows"
        remarks.append(
            f"These use {some}. Runs of zeros are left out, and a large table is sampled."
            if summary.series
            else f"These use the {some} with no gap in a main column."
        )
    title = f"What drives {words.outcome} (association, not cause)"
    if not rows:
        return headed(title, bullets(remarks))
    columns = by_column(("Change", "Goes with", "95% limits", "Share"), rows)
    return [Tabular(title, columns, ["95% limits"], details=details), *bullets(remarks)]


def _the_rest(summary: FitSummary, model: Model, found: Listing) -> Iterator[str]:
    if smaller := found.smaller:
        share = share_words(sum(each.group.share for each in smaller))
        names = _columns([each.group.columns[0] for each in smaller], _MOST_FOLLOWERS)
        yield f"{counted(len(smaller), 'smaller driver')}, {share} in all: {names}."
    used = model.design.columns
    doubtful = [name for each in found.doubtful for name in each.group.columns]
    unlinked = [name for each in found.unlinked for name in each.group.columns]
    left_out = 0
    if summary.short:  # It had no room for some columns, which says nothing of their link.
        left_out = sum(not each.group.share for each in found.unlinked)
        doubtful, unlinked = ([n for n in names if n in used] for names in (doubtful, unlinked))
    if doubtful:
        yield f"Uncertain: {_columns(doubtful)}."
    if unlinked:
        yield f"No clear link: {_columns(unlinked)}."
    if left_out:
        yield "The equation leaves out the other columns."


def _columns(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    return ", ".join(at_most(names, most, "and {} more", slack=1))
