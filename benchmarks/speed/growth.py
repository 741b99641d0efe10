"""unbend alone, at a small and a large size: does any job grow faster than its table?"""

from dataclasses import dataclass

from benchmarks.speed.inputs import CAP, UNBEND, Inputs
from benchmarks.speed.measure import Measurement, in_process, whole_process


@dataclass(frozen=True)
class Growth:
    title: str
    jobs: dict[str, list[tuple[int, Measurement]]]  # For each size, its rows and how to measure.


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
