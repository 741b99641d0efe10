import numpy as np
import polars as pl

import unbend
from unbend.terminal import width


def words(result):
    return " ".join(str(result).split())


def test_the_six_numbers_are_printed_as_r_prints_them(examples):
    text = words(unbend.profile(examples / "mtcars.csv", "z = scale(wt)"))
    assert "mpg 10.40 15.43 19.20 20.09 22.80 33.90" in text
    assert "wt 1.513 2.581 3.325 3.217 3.610 5.424" in text
    assert "z -1.7418 -0.6500 0.1101 0.0000 0.4014 2.2553" in text


def test_one_star_squeezes_min_max(examples):
    pay = pl.read_csv(examples / "squad.csv")["weekly_pay"].sort()
    share = (pay[-2] - pay[0]) / (pay[-1] - pay[0])
    text = words(unbend.profile(examples / "squad.csv"))
    assert f"one value (350,000, line 11) squeezes the other 24 into {share:.0%} of" in text
    assert "minmax(weekly_pay, trim = 0.05)" in text


def test_a_suggested_transform_does_what_is_said_of_it():
    table = pl.DataFrame({"rent paid": np.r_[0, np.random.default_rng(0).lognormal(6, 1, 200)]})
    trial = min(unbend.profile(table).columns[0].trials, key=lambda trial: abs(trial.skewness))
    found = unbend.profile(table, f"new = {trial.term}")
    assert abs(found.column("new").skewness - trial.skewness) < 1e-12
    assert f"{trial.term} takes the skew from" in words(found)


def test_any_name_stays_text_and_on_the_screen():
    names = ["\x1b[2Jwiped", "很长的名字" * 12, "a long name " * 9 + "indeed"]
    random = np.random.default_rng(0)
    table = pl.DataFrame({name: random.lognormal(size=40) * 1e9 for name in names})
    text = str(unbend.profile(table.with_columns(g=pl.Series(["\x07bell", "b" * 200] * 20))))
    assert "\\x1b[2Jwiped" in text
    assert not {"\x1b", "\x07"} & set(text)
    assert max(map(width, text.splitlines())) <= 80
