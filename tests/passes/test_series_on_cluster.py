import numpy as np
import polars as pl
import pytest

import unbend


def test_newey_west_errors_and_nested_tests_run_on_a_cluster(address, tmp_path):
    x, e = np.random.default_rng(0).normal(size=(2, 300))
    table = pl.DataFrame(
        {"x": x, "y": x + e, "t": np.arange(300) * 7 % 300, "g": np.arange(300) % 9}
    )
    for k, rows in enumerate(table.iter_slices(100)):
        rows.write_parquet(tmp_path / f"{k}.parquet")

    def figures(**where):
        fits = (unbend.lm(tmp_path, "y ~ x | g", se="hac", time=t, **where) for t in (None, "t"))
        nested = unbend.compare(tmp_path, "y ~ x", "y ~ x | g", **where).tests[0]
        return [nested.statistic, *(f.coefficients[0].std_error for f in fits)]

    assert figures(scheduler=address) == pytest.approx(figures())
