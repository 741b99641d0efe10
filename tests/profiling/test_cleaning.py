import datetime

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.tables import store
from unbend.tables.formats import parquet

MESSY = """\
price;age;sold;town
1.250,50;31;13/01/2024;Ulm
980,00;-999;02/02/2024;Kiel
?;45;28/02/2024;Ulm
2.100,25;52;05/03/2024;Bonn
2.100,25;52;05/03/2024;Bonn
"""


@pytest.fixture
def messy(tmp_path):
    (tmp_path / "sales.csv").write_text(MESSY)
    return tmp_path / "sales.csv"


def test_what_was_cleaned_or_noticed_is_said(messy):
    found = unbend.profile(messy)
    said = " ".join(found.cleaning)
    assert "line 4" in said
    assert "-999 in 1 row looks like a code" in said
    assert "line 6 repeats line 5" in said
    assert (found.column("price").missing, found.column("price").max) == (1, 2100.25)
    assert (found.column("sold").first, found.column("sold").last) == ("2024-01-13", "2024-03-05")
    assert "2024-01-13 to 2024-03-05" in str(found)


def test_the_cleaned_table_is_written_with_the_new_columns(messy, tmp_path):
    unbend.profile(messy, "twice = 2 * age", missing=["-999"], output=tmp_path / "clean.parquet")
    clean = pl.read_parquet(tmp_path / "clean.parquet")
    assert clean["price"].to_list() == [1250.5, 980, None, 2100.25, 2100.25]
    assert clean["twice"].to_list() == [62, None, 90, 104, 104]
    assert clean["sold"][1] == datetime.date(2024, 2, 2)


def test_the_input_is_never_written_over(messy):
    with pytest.raises(unbend.UnbendError, match="is an input"):
        unbend.profile(messy, output=messy)
    assert messy.read_text() == MESSY


def test_an_identifier_is_named_and_counts_for_no_terms(examples):
    found = unbend.profile(examples / "mtcars.csv")
    assert any(line.startswith('"model" is an identifier') for line in found.cleaning)
    assert "10 terms for only 32 rows" in found.advice[-1].text


def test_a_table_kept_on_disk_has_the_same_profile(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {"x": random.lognormal(size=40_000), "g": random.choice(["a", "b"], 40_000)}
    )
    table.write_parquet(tmp_path / "table.parquet")
    monkeypatch.setattr(store, "MEMORY_BYTES", 1000)
    monkeypatch.setattr(parquet, "PIECE_CELLS", 14_000)
    assert unbend.profile(tmp_path / "table.parquet").columns == unbend.profile(table).columns
