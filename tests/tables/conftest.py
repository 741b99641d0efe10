import math

import pytest

from unbend.passes.blocks import Labels, concatenate
from unbend.tables import store
from unbend.tables.formats import parquet, spans
from unbend.tables.open import open_table


class Read:
    """An open table, with its values as plain lists."""

    def __init__(self, data, readings=(), **options):
        self.table = open_table(data, options, readings)
        block = concatenate([load() for load in self.table.source.partitions()])
        self.values = {name: _listed(block.columns[name]) for name in self.table.columns}
        self.notes = "\n".join(note.text for note in self.table.notes)
        self.readings = tuple(self.table.columns.values())


def _listed(column):
    if isinstance(column, Labels):
        return [column.levels[code] if code >= 0 else None for code in column.codes]
    return [None if math.isnan(value) else value for value in column.tolist()]


@pytest.fixture(scope="session")
def load():
    return Read


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a file."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Read(path, **options)

    return read


@pytest.fixture
def column(read):
    """Reads cells as the column "x" of a tab-separated file."""

    def column(cells, **options):
        rows = [f"{cell}\tk\n" for cell in cells]
        return read("x\tother\n" + "".join(rows), header=1, separator="tab", **options)

    return column


@pytest.fixture
def in_pieces(monkeypatch):
    """After this is called, a small file is treated as one too large for memory."""

    def shrink():
        monkeypatch.setattr(spans, "SPAN_BYTES", 2000)
        monkeypatch.setattr(parquet, "PIECE_CELLS", 500)
        monkeypatch.setattr(parquet, "BAND_BYTES", 1000)
        monkeypatch.setattr(store, "MEMORY_BYTES", 3000)

    return shrink
