"""unbend beside its peers, on the same work."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks.speed.inputs import CAP, UNBEND, Inputs
from benchmarks.speed.measure import ROOT, Measurement, in_process, whole_process

Numbers = list[float]
Check = Callable[[Numbers, Numbers], tuple[bool, str]]
_SCRIPTS = Path(__file__).with_name("work")


@dataclass(frozen=True)
class Race:
    title: str
    check: Check  # Of unbend's answer against a peer's.
    entrants: dict[str, Measurement]  # "unbend" comes first.
    targets: dict[str, tuple[float, ...]] = field(default_factory=dict)  # Times as fast as a peer.


def _within(tolerance: float, ours: Numbers, theirs: Numbers) -> tuple[bool, str]:
    gaps = [abs(a - b) for a, b in zip(ours, theirs, strict=True)]
    gap = max(gaps) / max(map(abs, theirs))
    return gap <= tolerance and not any(map(math.isnan, gaps)), f"differs by {gap:.0e}"


def _as_accurate(margin: float, ours: Numbers, theirs: Numbers) -> tuple[bool, str]:
    """Different models cannot agree, but speed must not have been bought with error."""
    ratio = geometric_mean(a / b for a, b in zip(ours, theirs, strict=True) if not math.isnan(b))
    return ratio <= 1 + margin, f"unbend's held-out error is {ratio:.2f} of this"


def _each(module: str, names: dict[str, str], *arguments: object) -> dict[str, Measurement]:
    return {name: in_process(f"{module}.{work}", *arguments) for name, work in names.items()}


def least_squares(inputs: Inputs) -> Race:
    rows = inputs.rows(1_000_000)
    names = {
        "unbend": "unbend_lm",
        "glum": "glum_lm",
        "statsmodels": "statsmodels_lm",
        "R lm": "r_lm",
        "floor: X'X": "cross_product",
    }
    entrants = _each("linear", names, rows, 50)
    for kind in ("pandas", "NumPy", "polars, one thread"):
        entrants[f"unbend, from {kind}"] = in_process("linear.unbend_lm", rows, 50, kind)
    return Race(
        f"Least squares with standard errors, {rows:,} x 50, in memory, from polars",
        partial(_within, 1e-6),
        entrants,
        {"glum": (4,), "statsmodels": (10,), "floor: X'X": (0.5,)},
    )


def lasso(inputs: Inputs) -> Race:
    rows = inputs.rows(200_000)
    names = {
        "unbend": "unbend_lasso",
        "LassoCV": "scikit_lasso",
        "cv.glmnet": "r_lasso",
        "floor: X'X": "cross_product",
    }
    return Race(
        f"Lasso by 10-fold cross-validation, {rows:,} x 100",
        # Each tool has its own folds and ladder of penalties, so they agree only within noise.
        partial(_within, 2 / math.sqrt(rows)),
        _each("linear", names, rows, 100),
        {"LassoCV": (25, 80)},
    )


def absorbed(inputs: Inputs, movers: float | None = None) -> Race:
    rows = inputs.rows(1_000_000)
    names = {"unbend": "unbend_absorbed", "pyfixest": "pyfixest_absorbed"}
    firms = f"{rows // 2000:,} firms" if movers is None else f"{rows // 200:,} weakly linked firms"
    return Race(
        f"{rows:,} x 5, absorbing {rows // 20:,} workers and {firms}, clustered errors",
        partial(_within, 1e-5),
        _each("engine", names, rows, movers),
        {"pyfixest": (2, 4)},
    )


def family(name: str, inputs: Inputs) -> Race:
    rows = inputs.rows(1_000_000)
    names = {"unbend": "unbend_family", "glum": "glum_family", "scikit-learn": "scikit_family"}
    return Race(
        f"--family {name} with standard errors, {rows:,} x 20, in memory",
        partial(_within, 1e-3),  # The peers stop at a looser tolerance.
        _each("engine", names, rows, name),
        {"glum": (2, 4), "scikit-learn": (2, 4)},
    )


# Each likelihood's options, and its peers beside R.
LIKELIHOODS = {
    "negbin": ("--family negbin", "glum", "statsmodels"),
    "tweedie": ("--family tweedie --power 1.5", "glum", "statsmodels"),
    "ordinal": ("--family ordinal", "statsmodels"),
    "weibull": ("Surv(), --family weibull", "lifelines"),
    "lognormal": ("Surv(), --family lognormal", "lifelines"),
    "gaussian": ("Surv(), --family gaussian (Tobit)",),
    "quantile": ("--quantile 0.9", "statsmodels"),
}


def likelihood(kind: str, inputs: Inputs) -> Race:
    rows = inputs.rows(1_000_000)
    options, *others = LIKELIHOODS[kind]
    peers = {"R": "r"} | {name: name for name in others}
    return Race(
        f"{options} with standard errors, {rows:,} x 20, in memory",
        partial(_within, 1 / math.sqrt(rows)),  # Some peers stop at a looser tolerance.
        _each("likelihoods", {"unbend": "unbend_lm"} | peers, rows, kind),
        dict.fromkeys(peers, (2, 10)),
    )


def random_slope(inputs: Inputs) -> Race:
    rows = inputs.rows(1_000_000)
    return Race(
        f"A random intercept and slope by REML, {rows:,} rows in {rows // 20:,} groups",
        partial(_within, 1e-5),
        _each("groups", {"unbend": "unbend_lm", "lme4": "r"}, rows, "sloped"),
        {"lme4": (30, 60)},
    )


def crossed(_: Inputs) -> Race:
    return Race(
        "lme4's InstEval: 73,421 ratings, with 2,972 students crossed with 1,128 lecturers",
        partial(_within, 1e-5),
        _each("groups", {"unbend": "unbend_lm", "lme4": "r"}, 0, "crossed"),
        {"lme4": (1, 2)},
    )


def instruments(inputs: Inputs) -> Race:
    rows = inputs.rows(1_000_000)
    names = {"unbend": "unbend_lm", "pyfixest": "pyfixest", "R ivreg": "r"}
    return Race(
        f"Two-stage least squares, {rows:,} rows, 8 terms and 2 instruments",
        partial(_within, 1e-6),
        _each("groups", names, rows, "instrumented"),
        {"pyfixest": (2, 4), "R ivreg": (2, 4)},
    )


def curved(inputs: Inputs) -> Race:
    rows = inputs.rows(100_000)
    return Race(
        f"fit(assess=False), {rows:,} x 10, curved",
        partial(_as_accurate, 0.05),
        {tool: in_process("curves.curved", tool, rows) for tool in ("unbend", "mgcv", "mfp2")},
        {"mgcv": (1, 2)},
    )


def short(inputs: Inputs) -> Race:
    rows = inputs.rows(100_000)
    tools = {"unbend": "unbend, short", "earth": "earth", "no max_terms": "unbend"}
    return Race(
        f"fit(max_terms=8, assess=False), {rows:,} x 20, curved",
        partial(_as_accurate, 0.1),
        {name: in_process("curves.curved", tool, rows, 20) for name, tool in tools.items()},
        {"earth": (5,), "no max_terms": (1,)},
    )


def assess(inputs: Inputs) -> Race:
    rows = inputs.rows(1_000_000)
    return Race(
        f"fit with its assessment, {rows:,} x 10, curved",
        partial(_within, 1e-9),
        {
            "unbend": in_process("curves.curved", "unbend, assessed", rows),
            "assess=False": in_process("curves.curved", "unbend", rows),
        },
        {"assess=False": (1 / 6,)},
    )


def suite(inputs: Inputs) -> Race:
    count = min(max(round(28 * inputs.scale), 2), 28)
    tools = "unbend", "mgcv", "mfp2", "sk_grid"
    return Race(
        f"fit(assess=False), geometric mean over {count} tables of the suite, one thread",
        partial(_as_accurate, 0.25 / math.sqrt(count)),  # Over fewer tables, luck counts more.
        {tool: in_process("curves.suite", tool, count) for tool in tools},
        {"sk_grid": (15,), "mgcv": (2,)},
    )


def _forecast(table: str, inputs: Inputs) -> Race:
    rows = max(inputs.rows(17_520), 2000)
    return Race(
        f"fit(time=..., assess=False), {table}, up to {rows:,} rows",
        partial(_as_accurate, 0.25),
        _each("forecast", {"unbend": "unbend_fit", "Prophet": "prophet_fit"}, table, rows),
        {"Prophet": (5,)},
    )


hourly, half_hourly = (
    partial(_forecast, "hourly humidity"),
    partial(_forecast, "half-hourly demand"),
)


def many_series(inputs: Inputs) -> Race:
    count = max(round(140 * inputs.scale), 10)
    return Race(
        f"fit(time=..., assess=False), {count} monthly series of US employment, 15 years each",
        partial(_as_accurate, 0.08),
        _each("series", {"unbend": "unbend_fit", "AutoETS": "auto_ets"}, count),
        {"AutoETS": (10, 30)},
    )


def _estimates(output: str) -> Numbers:
    terms = json.loads(output)["coefficients"]
    return [term[key] for key in ("estimate", "std_error") for term in terms]


def _printed(output: str) -> Numbers:
    return list(map(float, output.split()))


def _commands(path: Path, target: str, *predictors: str) -> dict[str, Measurement]:
    formula = f"{target} ~ {' + '.join(predictors) or '.'}"
    pandas = sys.executable, _SCRIPTS / "pandas_lm.py", path, target, *predictors
    return {
        "unbend": whole_process(*UNBEND, "lm", path, formula, "--json", answer=_estimates),
        "pandas + statsmodels": whole_process(*pandas, answer=_printed),
        "R fread + lm": whole_process("Rscript", _SCRIPTS / "lm.R", path, formula, answer=_printed),
    }


def csv(inputs: Inputs) -> Race:
    rows = inputs.rows(1_000_000)
    path = inputs.csv(rows)
    read = f"import polars; polars.read_csv({str(path)!r})"
    return Race(
        f"unbend lm, {path.stat().st_size / 1e6:,.0f} MB CSV, {rows:,} x 20, whole process",
        partial(_within, 1e-9),
        _commands(path, "y") | {"floor: polars read": whole_process(sys.executable, "-c", read)},
        {"pandas + statsmodels": (3,), "R fread + lm": (2,)},
    )


def start_up(_: Inputs) -> Race:
    imports = "import numpy, polars, scipy.linalg, scipy.special"
    return Race(
        "unbend lm on mtcars, whole process",
        partial(_within, 1e-9),
        _commands(ROOT / "examples/mtcars.csv", "mpg", "wt", "hp")
        | {
            "floor: imports": whole_process(sys.executable, "-c", imports),
            "unbend --help": whole_process(*UNBEND, "--help"),
        },
        {"pandas + statsmodels": (2,)},
    )


def reading(inputs: Inputs) -> Race:
    path = inputs.csv(inputs.rows(1_000_000))
    return Race(
        f"Reading and summing a clean {path.stat().st_size / 1e6:,.0f} MB CSV",
        partial(_within, 1e-9),
        _each("reading", {"unbend": "unbend_sums", "polars.read_csv": "polars_sums"}, path),
        {"polars.read_csv": (1 / 1.5,)},
    )


def messy_reading(inputs: Inputs) -> Race:
    rows = inputs.rows(500_000)
    kinds = "decimal_commas", "money", "timestamps", "identifiers"
    paths = {"unbend": inputs.messy("clean", rows)}
    paths |= {f"with {kind.replace('_', ' ')}": inputs.messy(kind, rows) for kind in kinds}
    return Race(
        f"Reading {rows:,} x 10 numbers: clean, with decimal commas, or with one more column",
        partial(_within, 1e-9),
        {name: in_process("reading.unbend_sums", path) for name, path in paths.items()},
    )


def streamed(inputs: Inputs) -> Race:
    rows = inputs.rows(20_000_000)
    folder = inputs.parquet(rows)
    command = *UNBEND, "lm", folder, "y ~ .", "--json"
    return Race(
        f"unbend lm, {rows:,} x 20 in Parquet, whole process, heap capped at {CAP / 1e9:g} GB",
        partial(_within, 1e-9),
        {
            "unbend": whole_process(*command, answer=_estimates, cap=CAP),
            "floor: NumPy, file by file": in_process("reading.normal_equations", folder),
        },
    )
