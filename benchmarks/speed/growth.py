"""unbend alone, at a small and a large size: does any job grow faster than its table?"""

from dataclasses import dataclass

from benchmarks.speed.inputs import CAP, UNBEND, Inputs
from benchmarks.speed.measure import Measurement, in_process, whole_process


@dataclass(frozen=True)
class Growth:
    title: str
    jobs: dict[str, list[tuple[int, Measurement]]]  # For each size, its rows and how to measure.
    counted: str = "Rows"


def larger_than_memory(inputs: Inputs) -> Growth:
    model, written = inputs.folder / "model.json", inputs.folder / "written.parquet"
    jobs: dict[str, list[tuple[int, Measurement]]] = {}
    for rows in (inputs.rows(2_000_000), inputs.rows(20_000_000)):
        data = inputs.parquet(rows)
        commands = {
            "lm": ("lm", data, "y ~ .", "--model", model),
            "lm, from CSV": ("lm", inputs.csv(rows), "y ~ ."),
            "compare": ("compare", data, "y ~ x0 + x1", "y ~ ."),
            "fit --no-assess": ("fit", data, "y", "--no-assess"),
            "fit": ("fit", data, "y"),
            "profile": ("profile", data),
            "transform": ("transform", data, "z = robust(x0)", "-o", written),
            "predict": ("predict", model, data, "-o", written),
        }
        for name, command in commands.items():
            jobs.setdefault(name, []).append((rows, whole_process(*UNBEND, *command, cap=CAP)))
    title = f"20 columns in Parquet, whole process, heap capped at {CAP / 1e9:g} GB"
    return Growth(title, jobs)


def fit_growth(inputs: Inputs) -> Growth:
    few, some, many = inputs.rows(2000), inputs.rows(5000), inputs.rows(30_000)
    # The count that grows, then rows, numeric columns, categories, and the levels of each.
    sizes = {
        "rows, from few": [(n, n, 10, 0, 0) for n in (few, 10 * few)],
        "rows, from many": [(n, n, 10, 0, 0) for n in (many, 10 * many)],
        f"columns, on {some:,} rows": [(n, some, n, 0, 0) for n in (20, 200)],
        f"levels of 2 categories, on {many:,} rows": [(n, many, 10, 2, n) for n in (300, 3000)],
        f"categories of 8 levels, on {few:,} rows": [(n, few, 10, n, 8) for n in (30, 300)],
    }
    jobs = {
        job: [(count, in_process("sizes.measure", *size)) for count, *size in both]
        for job, both in sizes.items()
    }
    return Growth("fit(assess=False): ten times as many may take 15 times as long", jobs, "Count")


def series_growth(inputs: Inputs) -> Growth:
    counts = inputs.rows(2000), 10 * inputs.rows(2000)
    jobs = {
        f"fit(assess={assess})": [(n, in_process("series.made_up", n, 200, assess)) for n in counts]
        for assess in (False, True)
    }
    return Growth("Series of 200 months", jobs, "Series")


def everything_else(inputs: Inputs) -> Growth:
    usual = 1000, inputs.rows(1_000_000)
    sizes = {
        "profile": usual,
        "profile_5000_columns": (100, inputs.rows(10_000)),
        "transform": usual,
        "predict_lm": (1, usual[1]),
        "predict_fit": (1, usual[1]),
        "lm_categories": usual,
        "fit_categories": usual,
        "lm_missing_values": usual,
        "fit_missing_values": usual,
        "lm_hc3": usual,
        "lm_clustered": usual,
        "lm_summary": usual,
        "compare": usual,
        "lm_from_pandas": usual,
        "lm_from_xlsx": (100, inputs.rows(100_000)),
    }
    jobs = {
        job: [(rows, in_process("others.measure", job, rows)) for rows in both]
        for job, both in sizes.items()
    }
    return Growth("Other jobs, on about 10 columns, in one Python process", jobs)
