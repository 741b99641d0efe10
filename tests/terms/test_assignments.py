import numpy as np
import pytest

from unbend import UnbendError
from unbend.tables.open import open_table
from unbend.terms.assignments import compile_what_if

COLUMNS = {
    "tv": [1.0, 2, 6],
    "lot size": [5.0, 6, 7],
    "sex": ["M", "F", None],
    "paid": [True, False, True],
    "day": ["2024-01-01", "2024-01-02", "2024-01-03"],
}
TABLE = open_table(COLUMNS, {})
ROWS = next(TABLE.source.partitions())()


def changed(text, name):
    column = compile_what_if(text, TABLE)(ROWS).columns[name]
    if isinstance(column, np.ndarray):
        return column.tolist()
    return [column.levels[code].upper() if code >= 0 else None for code in column.codes]


@pytest.mark.parametrize(
    ("text", "name", "values"),
    [
        ("tv = tv * 1.5", "tv", [1.5, 3, 9]),
        ("TV = 1", "tv", [1, 1, 1]),
        ("tv = mean(tv)", "tv", [3, 3, 3]),
        ("tv = pmin(tv, 2), `lot size` = tv", "lot size", [1, 2, 6]),
        (["tv = 0", "sex = 'm'"], "sex", ["M", "M", "M"]),
        ("sex = ifelse(tv < 2, 'F', sex)", "sex", ["F", "F", None]),
        ("paid = FALSE", "paid", ["FALSE"] * 3),
        ("paid = 1", "paid", ["TRUE"] * 3),
        ("day = '1970-01-03'", "day", [2, 2, 2]),
    ],
)
def test_the_column_changes(text, name, values):
    assert changed(text, name) == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tvv = 1", 'no column "tvv"'),
        ("tv = radio", 'no column "radio"'),
        ("tv * 2", "COL = TERM"),
        ("tv == 2", "COL = TERM"),
        ("log(tv) = 2", "is no column"),
        ("sex = 'X'", 'no level "X". It has F and M'),
        ("tv = 'M'", "a number"),
        ("tv = 1, tv = 2", "twice"),
    ],
)
def test_a_bad_one_is_refused(text, message):
    with pytest.raises(UnbendError, match=message):
        compile_what_if(text, TABLE)
