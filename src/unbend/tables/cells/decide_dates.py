"""How a column's dates are read: the order of their parts, their century and their zone."""

import re

from unbend.tables.cells.dates import first_year_of_births
from unbend.tables.cells.survey import FEW, Survey
from unbend.tables.table import ColumnReading

_BIRTH = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])|gebur|naiss|nacim|nasc")


def possible_orders(survey: Survey) -> list[str]:
    """The orders that make the most cells dates. The year comes first only on good evidence."""
    calendars = survey.calendars
    most = max((calendar.valid for calendar in calendars.values()), default=0)
    best = [order for order, calendar in calendars.items() if calendar.valid == most]
    if "ymd" in best and len(best) > 1:
        span = {order: calendars[order].last - calendars[order].first for order in best}
        others = [order for order in best if order != "ymd"]
        close = most > FEW and 3 * span["ymd"] < min(span[order] for order in others)
        return ["ymd"] if close else others
    return best


def mixes_orders(survey: Survey) -> bool:
    """Whether some dates can only be day first, and others only month first."""
    valid = max((calendar.valid for calendar in survey.calendars.values()), default=0)
    return survey.possible - valid > max(valid >= 3, valid / 1000)


def proven_order(survey: Survey) -> str:
    if not survey.unordered or mixes_orders(survey):
        return ""
    orders = possible_orders(survey)
    return orders[0] if len(orders) == 1 else ""


def choose_order(survey: Survey, saved: ColumnReading | None, shared: str) -> str:
    if mixes_orders(survey):
        return ""
    orders = possible_orders(survey)
    if saved and saved.date_order in survey.calendars:
        most = survey.calendars[orders[0]].valid
        if survey.calendars[saved.date_order].valid == most:
            return saved.date_order
    if len(orders) <= 1:
        return orders[0] if orders else "dmy"  # With no real date, any order will do.
    if shared in orders:
        return shared
    calendars = survey.calendars
    monthly = [
        o for o in orders if calendars[o].monthly and calendars[o].last - calendars[o].first > 366
    ]
    return monthly[0] if monthly else "dmy" if survey.dotted else ""


def choose_first_year(name: str, survey: Survey, order: str) -> int:
    years = {year for key in (order, "") for year in survey.short_years.get(key, ())}
    return first_year_of_births(years if _BIRTH.search(name) else ())


def needs_utc(survey: Survey) -> bool:
    offsets = {zone for zone in survey.zones if isinstance(zone, int)}
    return len(offsets) > 1 or offsets == {0}


def choose_zone(survey: Survey) -> str:
    offsets = [zone for zone in survey.zones if isinstance(zone, int)]
    if len(offsets) != 1:
        return survey.zone
    return "{}{:02}:{:02}".format("-" if offsets[0] < 0 else "+", *divmod(abs(offsets[0]), 60))


def half_swapped(survey: Survey, order: str) -> bool:
    """A spreadsheet that expects the other order makes dates only of the cells with a day up to 12.

    It leaves the rest as text. So every date here could be swapped, and no text could.
    """
    swapped, text = survey.stored.get("swapped"), survey.calendars.get(order)
    other = {"dmy": "mdy", "mdy": "dmy"}.get(order)
    if not (swapped and text and other) or other in survey.calendars:
        return False
    kept, mended = (text.merge(dates) for dates in (survey.stored["kept"], swapped))
    closer = mended.last - mended.first <= kept.last - kept.first + 31
    return closer and swapped.valid == survey.dates and min(swapped.valid, text.valid) >= 4
