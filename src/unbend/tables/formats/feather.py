"""Arrow's own files and streams, which are also called Feather."""

from importlib.util import find_spec

from unbend.errors import missing_extra
from unbend.tables.formats.memory import open_memory
from unbend.tables.formats.spans import Content, damaged
from unbend.tables.sheet import Sheet

_FILE = b"ARROW1\0\0"
_STREAM = b"\xff\xff\xff\xff"
FEATHER = _FILE, _STREAM  # How they begin.


def open_feather(content: Content) -> Sheet:
    if not find_spec("pyarrow"):
        raise missing_extra("An Arrow or Feather file", "arrow")
    import pyarrow as pa

    data = content.read(0, content.size)
    opener = pa.ipc.open_file if data.startswith(_FILE) else pa.ipc.open_stream
    try:
        table = opener(data).read_all()
    except (pa.ArrowException, OSError):
        raise damaged(content.name, "Arrow") from None
    return open_memory(table, content.name)
