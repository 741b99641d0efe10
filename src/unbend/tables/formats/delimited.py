"""CSV and its relatives: the first lines give the layout, which then holds for every piece."""

import io
import re
from collections.abc import Sequence
from itertools import islice, pairwise, zip_longest
from statistics import mode

from unbend.errors import UnbendError
from unbend.options import ReadOptions
from unbend.tables.formats.dialect import Dialect, find_dialect
from unbend.tables.formats.header import (
    HEAD_ROWS,
    Head,
    Header,
    Heading,
    find_header,
    find_spaced_header,
)
from unbend.tables.formats.lines import Lines
from unbend.tables.formats.rows import (
    Row,
    doubts_points,
    is_value,
    plain_number,
    proves_commas,
    value_kind,
)
from unbend.tables.formats.spans import Span
from unbend.tables.names import name_columns
from unbend.tables.sheet import Purpose, Sheet, Style

_HEAD_BYTES = 2**17
_LEAST_HEAD_LINES = 20
_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)""")


def open_delimited(spans: Sequence[Span], options: ReadOptions, purpose: Purpose) -> Sheet:
    content = spans[0].content
    given = options.get("header")
    lines = _first_lines(spans[0], given or 0)
    text = "".join(lines).replace("\0", "")
    if re.match(r"\s*<(!doctype|html|\?xml|table)", text, re.IGNORECASE):
        raise UnbendError(
            f"{content.name} is a web page or XML, not a table. Download the raw file, or save it"
            " as CSV."
        )
    if text.startswith("version https://git-lfs"):
        raise UnbendError(f"{content.name} only points to its data. Fetch that with git lfs pull.")
    csv_named = content.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
    arff = _arff_header(lines)
    if arff:  # Its declarations may hold lone quotes.
        text = "\n" * arff.start + "".join(lines[arff.start :])
        dialect = Dialect(",", quote="'" if "'" in text else '"')
    else:
        dialect = find_dialect(text, options.get("separator"), csv_named)
    cells, starts = dialect.split(text, partial=True)
    rows = list(map(Row, cells))
    if not rows and text.strip():
        raise UnbendError(f"{content.name} begins with a quote that is never closed. Close it.")
    if rows and re.fullmatch("sep=.?", rows[0].first):
        rows[0] = Row()
    spaced = dialect.separator == " "
    if (header := arff) is None:
        head = Head(content.name, rows, [start + 1 for start in starts[:-1]], "line")
        header = find_spaced_header(head, lines) if spaced and given is None else None
        header = header or find_header(head, given, purpose)
    body = [row for row in rows[header.start :] if row.filled]
    start = starts[header.start]
    titles = list(header.titles)
    notes = list(header.notes)

    width = mode(map(len, body)) if body else len(titles)
    if spaced and len(titles) == width + 1 and titles[0] == "#":
        del titles[0]
    longest = max(map(len, body), default=width)
    if not any(titles[longest:]):  # Separators after the last name, over nothing.
        del titles[longest:]
    if titles and _has_row_names(body, len(titles), "".join(lines[start : start + 1])):
        titles.insert(0, "")
        notes.append("The header is one name short, so the first column holds row names.")
    names, renamed = name_columns(titles or [""] * width)
    first_rows = zip_longest(*body[: 30 if width < 1000 else 5])
    columns = dict(enumerate(Row(cells).texts for cells in islice(first_rows, len(names))))
    plain = {at for at, cells in columns.items() if None not in map(plain_number, cells)}
    commas = {
        at for at, cells in columns.items() if dialect.separator != "," and proves_commas(cells)
    }
    first = Lines(
        spans[0].after("".join(lines[:start]).encode()),
        dialect,
        Heading.of(names, rows[: header.start], [at + 1 for at in starts], given),
        spare=max(width - len(names), 0),
        plain=plain,
        whole={at for at in plain if "." not in "".join(columns[at])},
        commas=commas,
        valued={at for at, cells in columns.items() if cells and all(map(is_value, cells))},
        every_row=purpose.every_row,
    )
    pieces = [first.read, *(first._replace(span=span, is_first=False).read for span in spans[1:])]
    semicolons = dialect.separator == ";"
    na = _meaning_of_na(spans, text, dialect.separator)
    style = Style(False, doubts_points(body, semicolons), semicolons, na, commas)
    return Sheet(content.name, names, pieces, notes + renamed, style, content.is_file)


def _arff_header(lines: Sequence[str]) -> Header | None:
    """Weka's format declares each column on a line of its own."""
    titles = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if found := _ATTRIBUTE.match(line):
            titles.append(found[1].strip("'\""))
        elif line.lower() == "@data" and titles:
            return Header(titles, number)
        elif line and line[0] not in "%@" and not titles:
            break
    return None


def _meaning_of_na(spans: Sequence[Span], head: str, separator: str) -> str:
    """R puts text in quotes, and leaves numbers and a missing value bare."""
    sign = re.escape(separator)
    if len(spans) > 1 or not head.startswith('"') or not re.search(rf"{sign}[-0-9]", head):
        return ""
    if not re.search(rf'(\n|{sign})"[A-Za-z]+"', head[head.find("\n") :]):
        return ""
    data = spans[0].read()
    if b'"NA"' not in data:
        return "missing"
    return "level" if data.count(b'"NA"') == len(re.findall(rb"NA\b(?<!\wNA)", data)) else ""


def _first_lines(span: Span, header_line: int) -> list[str]:
    size = _HEAD_BYTES
    while True:
        data = span.content.read(span.start, min(size, span.size))
        if size >= span.size:
            break
        if data.count(b"\n") > _LEAST_HEAD_LINES + header_line:
            data = data[: data.rfind(b"\n") + 1]
            break
        size *= 4
    return list(islice(io.StringIO(span.decode(data), newline=""), HEAD_ROWS + header_line))


def _has_row_names(body: Sequence[Row], named: int, first_line: str) -> bool:
    """As R writes a table. Otherwise the extra field is a fault, such as an unquoted comma."""
    longer = [row for row in body if len(row) == named + 1]
    if len(longer) < 0.9 * len(body) or not any(row[-1] for row in longer):
        return False
    labels = [row[0] for row in longer]
    if len(set(labels)) < len(labels):
        return False
    counting = all(map(str.isdecimal, labels)) and len(labels) > 2 and int(labels[0]) <= 1
    if counting and all(int(a) < int(b) for a, b in pairwise(labels)):
        return True
    words = not any(map(value_kind, labels)) and len(labels) > 2
    return first_line.startswith('"') or (words and "," not in first_line)
