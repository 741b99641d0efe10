"""Each export, run by its own program, against `predict`."""

import io
import os
import re
import runpy
import shutil
import sqlite3
import subprocess
import tempfile
from datetime import date
from functools import partial
from pathlib import Path
from unittest import mock

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import unbend
from unbend.tables.names import match

EXTRA = re.compile("flag_unseen$|chance_")


def program(name):
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    return path


def sqlite():
    connection = sqlite3.connect(":memory:")
    try:
        connection.execute("SELECT LN(2)")
    except sqlite3.OperationalError:
        pytest.skip("this SQLite was built without its math functions")
    return connection


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def test_python(cases, key, tmp_path):
    case = cases[key]
    case.result.export("python", tmp_path / "model.py")
    predict = runpy.run_path(str(tmp_path / "model.py"))["predict"]
    case.check(map(predict, case.rows.to_dicts()))


@pytest.mark.parametrize("imported_as_text", [False, True])
def test_sqlite(cases, key, imported_as_text):
    case, connection = cases[key], sqlite()
    rows = case.rows.with_columns(pl.col(pl.Datetime).cast(pl.String))
    if imported_as_text:  # As `.import` leaves a CSV file.
        rows = rows.cast(pl.String).fill_null("")
    columns = (quoted(name) + " TEXT" * imported_as_text for name in rows.columns)
    connection.execute(f'CREATE TABLE "my ""rows" ({", ".join(columns)})')
    connection.executemany(
        f'INSERT INTO "my ""rows" VALUES ({", ".join("?" * rows.width)})', rows.rows()
    )
    found = connection.execute(case.result.export("sql", table='my "rows'))
    names = [column[0] for column in found.description if not EXTRA.match(column[0])]
    assert names == [*rows.columns, "prediction"]
    case.check(row[-1] for row in found)
    connection.close()


def test_duckdb(cases, key):
    case = cases[key]
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("data", case.rows.to_arrow())
        found = connection.execute(case.result.export("sql"))
        names = [column[0] for column in found.description if not EXTRA.match(column[0])]
        assert names == [*case.rows.columns, "prediction"]
        case.check(row[-1] for row in found.fetchall())


def test_an_unseen_level_is_flagged(tmp_path):
    train = pl.DataFrame({"a": ["p", "q"] * 3, "k": [1, 2, 3] * 2, "y": [1.0, 2, 4, 3, 7, 9]})
    result = unbend.lm(train, "y ~ a + factor(k)")
    data = pl.DataFrame({"a": [" P", "new", "q", "new", None], "k": [1, 1, 7, 7, 2]})
    expected = result.predict(data)["flag"].str.contains("unseen").fill_null(False).to_list()
    assert expected == [False, True, True, True, False]
    assert duckdb.sql(result.export("sql")).pl()["flag_unseen"].to_list() == expected
    result.export("python", tmp_path / "model.py")
    flag = runpy.run_path(str(tmp_path / "model.py"))["flag_unseen"]
    assert [*map(flag, data.to_dicts())] == expected
    data.write_csv(tmp_path / "new.csv")
    script = result.export("r") + 'cat(flag_unseen(read.csv("new.csv")))'
    (tmp_path / "run.R").write_text(script)
    done = subprocess.run(
        [program("Rscript"), "run.R"], cwd=tmp_path, capture_output=True, check=True
    )
    assert [*map(int, done.stdout.split())] == expected


def test_ordered_levels_give_each_chance_and_the_place_of_the_median(tmp_path):
    levels = ["poor", 'it\'s "fair"', "good"]
    data = pl.DataFrame({"x": range(12)})
    marks = pl.Series(
        [levels[k] for k in (0, 0, 1, 0, 1, 2, 1, 1, 2, 1, 2, 2)], dtype=pl.Enum(levels)
    )
    result = unbend.lm(data.with_columns(mark=marks), "mark ~ x", family="ordinal")
    predicted = result.predict(data)
    expected = predicted.select("^chance_.*$")
    same = partial(assert_frame_equal, expected)

    found = duckdb.sql(result.export("sql")).pl()
    same(found.select(expected.columns))
    assert [levels[int(k) - 1] for k in found["prediction"]] == predicted["prediction"].to_list()
    assert "3 is good" in result.export("sql")

    result.export("python", tmp_path / "model.py")
    chances = runpy.run_path(str(tmp_path / "model.py"))["chances"]
    same(pl.DataFrame([*map(chances, data.to_dicts())]))

    script = "write.csv(chances_unbend(data.frame(x = 0:11)), row.names = FALSE)"
    (tmp_path / "run.R").write_text(result.export("r") + script)
    written = subprocess.check_output([program("Rscript"), "run.R"], cwd=tmp_path)
    same(pl.DataFrame(pd.read_csv(io.BytesIO(written))))


@pytest.fixture(scope="module")
def postgres():
    """Gives a query's last column, on a server of our own that listens only on a Unix socket."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    tools = Path(debian[-1] if debian else program("initdb")).resolve().parent
    types = {pl.Float64: "FLOAT8", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN", pl.String: "TEXT"}
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
        if user:
            shutil.chown(folder, user)

        def run(tool, *arguments, **options):
            plain = {"PATH": os.environ["PATH"], "PGCLIENTENCODING": "UTF8"}
            command = [tools / tool, *arguments]
            done = subprocess.run(command, cwd=folder, env=plain, capture_output=True, **options)
            assert not done.returncode, done.stderr.decode()
            return done.stdout

        def query(sql, rows):
            time = (
                "TIMESTAMPTZ"
                if rows.select(pl.selectors.datetime(time_zone="*")).width
                else "TIMESTAMP"
            )
            columns = ", ".join(f"{quoted(c.name)} {types.get(c.dtype, time)}" for c in rows)
            rows.write_csv(Path(folder, "rows.csv"), include_header=False)
            script = f"CREATE TEMP TABLE data ({columns});\n\\copy data FROM rows.csv CSV\n{sql}"
            login = "-h", folder, "-U", "test", "-d", "postgres"
            found = run("psql", *login, "-Xq", "--csv", "-vON_ERROR_STOP=1", input=script.encode())
            return pl.read_csv(found, infer_schema=False)[:, -1]

        run("initdb", "data", "-U", "test", "-E", "UTF8", "--no-locale", "--no-sync", user=user)
        settings = f"-c listen_addresses='' -c unix_socket_directories='{folder}'"
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", settings, user=user)
        try:
            yield query
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate", user=user)


def test_postgresql(cases, key, postgres):
    case = cases[key]
    case.check(postgres(case.result.export("sql"), case.rows).cast(pl.Float64))


def test_postgresql_does_not_compile_a_long_query(cases, postgres):
    case = cases["many columns"]
    rows = case.rows.sample(10_000, with_replacement=True, seed=0)
    plan = postgres(f"ANALYZE data; EXPLAIN {case.result.export('sql')}", rows)
    cost, count = re.search(r"cost=\S+\.\.(\S+) rows=(\d+)", plan[0]).groups()
    assert float(cost) < 100_000  # The default of jit_above_cost.
    assert int(count) == len(rows)  # A join to this query is planned by that.


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Asia/Kolkata", None])
def test_a_zoned_time_is_read_on_the_clock_of_the_model(zone, postgres):
    at = pl.datetime_range(date(2024, 3, 29), date(2024, 4, 2), "5h", time_zone=zone, eager=True)
    rows = pl.DataFrame({"at": at, "y": at.dt.hour() + at.dt.day() / 3})
    result = unbend.lm(rows.to_pandas(), "y ~ hour(at)")
    expected, sql = result.predict(rows)["prediction"].to_list(), result.export("sql")
    if zone is None:  # Nothing says on which clock the model's times were.
        rows, expected = rows.with_columns(at.dt.replace_time_zone("UTC").alias("at")), [None] * 20
    sql = f"SET TIME ZONE 'America/St_Johns';\n{sql}"
    with duckdb.connect() as connection:
        connection.register("data", rows.to_arrow())
        assert connection.sql(sql).pl()["prediction"].to_list() == pytest.approx(expected)
    assert postgres(sql, rows).cast(pl.Float64).to_list() == pytest.approx(expected)


@pytest.fixture(scope="module")
def from_r(cases, tmp_path_factory):
    rscript, folder = program("Rscript"), tmp_path_factory.mktemp("r")
    for k, case in enumerate(cases.values()):
        case.result.export("r", folder / f"{k}.R")
        case.rows.write_csv(folder / f"{k}.csv")
        types = ("character" if kind == pl.String else "NA" for kind in case.rows.dtypes)
        (folder / f"{k}.types").write_text(" ".join(types))
    script = f"""options(warn = 2)
    for (k in 0:{len(cases) - 1}) {{
      source(paste0(k, ".R"))
      rows <- read.csv(paste0(k, ".csv"), encoding = "UTF-8", check.names = FALSE,
                       na.strings = "", colClasses = scan(paste0(k, ".types"), "", quiet = TRUE))
      writeLines(sprintf("%.17g", predict_unbend(rows)), paste0(k, ".txt"))
    }}"""
    (folder / "run.R").write_text(script)
    subprocess.run([rscript, "run.R"], cwd=folder, check=True)
    texts = [(folder / f"{k}.txt").read_text() for k in range(len(cases))]
    return {key: text.replace("NA", "nan").split() for key, text in zip(cases, texts, strict=True)}


def test_r(cases, key, from_r):
    cases[key].check(map(float, from_r[key]))


def test_r_has_next_to_nothing_to_compile(cases, tmp_path):
    script = """compiled <- compiler::cmpfun(predict_unbend)
    invisible(capture.output(code <- compiler::disassemble(compiled)))
    is_code <- function(x) is.list(x) && length(x) && identical(x[[1]], quote(.Code))
    size <- function(x) length(x[[2]]) + sum(vapply(Filter(is_code, x[[3]]), size, 0))
    cat(size(code))"""
    (tmp_path / "run.R").write_text(cases["many columns"].result.export("r") + script)
    instructions = subprocess.check_output([program("Rscript"), "run.R"], cwd=tmp_path)
    assert int(instructions) < 100


@pytest.fixture(scope="module")
def from_libreoffice(cases, tmp_path_factory):
    office, folder = program("soffice"), tmp_path_factory.mktemp("excel")
    for k, case in enumerate(cases.values()):
        with mock.patch("unbend.export.excel._ROWS", len(case.rows)):
            case.result.export("excel", folder / f"{k}.xlsx")
        book = openpyxl.load_workbook(folder / f"{k}.xlsx")
        sheet = book["Predict"]
        names = [cell.value for cell in sheet[1]]
        for column, name in enumerate(names[: names.index("prediction")], 1):
            for row, value in enumerate(case.rows[match(name, case.rows.columns)], 2):
                cell = sheet.cell(row, column, value)
                if isinstance(value, str):
                    cell.data_type = "s"
        book.save(folder / f"{k}.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    files = [f"{k}.xlsx" for k in range(len(cases))]
    command = [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", "done", *files]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return {key: folder / "done" / file for key, file in zip(cases, files, strict=True)}


def test_excel(cases, key, from_libreoffice):
    sheet = openpyxl.load_workbook(from_libreoffice[key], data_only=True)["Predict"]
    names, *rows = sheet.values
    values = (row[names.index("prediction")] for row in rows)
    if key in ("mixed offsets", "one offset"):  # A spreadsheet has no zones.
        assert set(values) == {"#N/A"}
        return
    cases[key].check(None if isinstance(value, str) else value for value in values)
    predicted = cases[key].result.predict(cases[key].rows)
    for chance in predicted.select("^chance_.*$"):
        values = (row[names.index(chance.name)] for row in rows)
        found = [None if isinstance(value, str) else value for value in values]
        assert found == pytest.approx(chance.fill_nan(None).to_list())
    flags = predicted["flag"].fill_null("")
    flagged = ["unseen level" in str(row[names.index("flag")]) for row in rows]
    if all(cases[key].result.model.slopes):  # Otherwise the workbook may not read the column.
        for found, flag in zip(flagged, flags, strict=True):
            assert flag if found else "unseen level" not in flag or "filled in" in flag


@pytest.fixture(scope="module")
def marked_up():
    rows = pl.DataFrame({"y": [1.0, 2, 4, 3, 7], "=A1": ["=1+1", "<r>&</r>", "=1+1", "@b", "@b"]})
    return unbend.lm(rows, "y ~ .")


def test_names_and_levels_are_text_in_a_workbook(marked_up, tmp_path):
    marked_up.export("excel", tmp_path / "model.xlsx")
    book = openpyxl.load_workbook(tmp_path / "model.xlsx")
    cells = book["Predict"]["A1"], *book["Levels"]["A"]
    (choices,) = book["Predict"].data_validations.dataValidation
    assert (str(choices.sqref), choices.formula1) == ("A2:A1048576", "Levels!$A$2:$A$4")
    assert {cell.value for cell in cells if cell.data_type == "s"} >= {"=A1", "=1+1", "<r>&</r>"}


@pytest.mark.parametrize(
    ("name", "text"), [("x", "$1,200"), ("day", "31/12/2020"), ("day", "2021-02-29")]
)
def test_a_cell_that_needs_cleaning_is_not_taken_for_an_empty_one(cases, name, text, tmp_path):
    case, connection = cases["no penalty"], sqlite()
    row = case.rows.cast(pl.String).row(0, named=True) | {name: text}
    cells = ", ".join(f"? AS {quoted(column)}" for column in row)
    connection.execute(f"CREATE TABLE data AS SELECT {cells}", list(row.values()))
    assert connection.execute(case.result.export("sql")).fetchone()[-1] is None
    connection.close()
    case.result.export("python", tmp_path / "model.py")
    with pytest.raises(ValueError, match=re.escape(text) + "|out of range"):
        runpy.run_path(str(tmp_path / "model.py"))["predict"](row)


def test_sqlite_indexes_a_long_list_of_levels(cases):
    connection = sqlite()
    connection.execute("CREATE TABLE data (shop)")
    plan = connection.execute(f"EXPLAIN QUERY PLAN {cases['many levels'].result.export('sql')}")
    assert any("AUTOMATIC" in step[-1] for step in plan)
    connection.close()


def test_sql_refuses_columns_that_differ_only_in_case():
    result = unbend.lm({"y": [1, 2, 4, 3], "a": [1, 2, 3, 4], "A": [1, 0, 0, 1]}, "y ~ a + A")
    with pytest.raises(unbend.UnbendError, match="differs only in case"):
        result.export("sql")


def test_sqlite_refuses_a_missing_column(marked_up):
    connection = sqlite()
    connection.execute("CREATE TABLE data (other)")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        connection.execute(marked_up.export("sql"))
    connection.close()


@pytest.mark.parametrize(
    ("to", "table", "message"),
    [("excel", "data", "-o model.xlsx"), ("julia", "data", "use one of"), ("sql", "", "--table")],
)
def test_a_bad_request_is_refused(marked_up, to, table, message):
    with pytest.raises(unbend.UnbendError, match=message):
        marked_up.export(to, table=table)
