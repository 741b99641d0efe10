"""How a column's dates are read: the order of their parts, their century and their zone."""

import re
from typing import Any

from unbend.tables.cells.dates import first_year_of_births
from unbend.tables.cells.survey import FEW, Survey
from unbend.tables.context import ReadContext

_BIRTH = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])|gebur|naiss|nacim|nasc")


def _most_valid(survey: Survey) -> int:
    return max((calendar.count for calendar in survey.calendars.values()), default=0)


def _possible_orders(survey: Survey) -> list[str]:
    """The orders that make the most cells dates. The year comes first only on good evidence."""
    most = _most_valid(survey)
    spans = {order: days.span for order, days in survey.calendars.items() if days.count == most}
    if "ymd" in spans and len(spans) > 1:
        year_first = spans.pop("ymd")
        if most > FEW and 3 * year_first < min(spans.values()):
            return ["ymd"]
    return list(spans)


def mixes_orders(survey: Survey) -> bool:
    """Whether some dates can only be day first, and others only month first."""
    valid = _most_valid(survey)
    return survey.possible - valid > max(valid >= 3, valid / 1000)


def proven_order(survey: Survey) -> str:
    if not survey.unordered or mixes_orders(survey):
        return ""
    orders = _possible_orders(survey)
    return orders[0] if len(orders) == 1 else ""


def _choose_order(survey: Survey, saved: str, shared: str) -> str:
    """`saved` is a model's order, and `shared` the one that the table's other dates prove."""
    if mixes_orders(survey):
        return ""
    calendars = survey.calendars
    if saved in calendars and calendars[saved].count == _most_valid(survey):
        return saved
    orders = _possible_orders(survey)
    if len(orders) <= 1:
        return orders[0] if orders else "dmy"  # With no real date, any order will do.
    if shared in orders:
        return shared
    monthly = (o for o in orders if o not in survey.mid_month and calendars[o].span > 366)
    return next(monthly, "dmy" if survey.dotted else "")


def read_dates(name: str, survey: Survey, shared: str, context: ReadContext) -> dict[str, Any]:
    """The fields of a date's reading. `shared` is the order that the table's other dates prove."""
    saved = context.saved.get(name)
    order = context.date_order or _choose_order(survey, saved.date_order if saved else "", shared)
    fields = {
        "date_order": order if survey.unordered else "",
        "swapped": name not in context.kinds and _half_swapped(survey, order),
    }
    if saved:
        return fields | {"first_year": saved.first_year, "utc": saved.utc, "zone": saved.zone}
    if _BIRTH.search(name):
        years = {year for own, year in survey.short_years if own in (order, "")}
        fields["first_year"] = first_year_of_births(years)
    offsets = [zone for zone in survey.zones if isinstance(zone, int)]
    zone = survey.zone
    if len(offsets) == 1:
        hours, minutes = divmod(abs(offsets[0]), 60)
        zone = ("-" if offsets[0] < 0 else "+") + f"{hours:02}:{minutes:02}"
    return fields | {"utc": len(offsets) > 1 or offsets == [0], "zone": zone}


def _half_swapped(survey: Survey, order: str) -> bool:
    """A spreadsheet that expects the other order makes dates only of the cells with a day up to 12.

    It leaves the rest as text. So every date here could be swapped, and no text could.
    """
    text = survey.calendars.get(order)
    other = {"dmy": "mdy", "mdy": "dmy"}.get(order)
    if not (text and other) or other in survey.calendars:
        return False
    closer = (text + survey.swapped).span <= (text + survey.dates).span + 31
    swappable = survey.swapped.count
    return closer and swappable == survey.dates.count and min(swappable, text.count) >= 4
