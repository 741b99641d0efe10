"""All that the page shows, kept by the server so that a reload loses nothing."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from threading import RLock
from typing import Any, Literal, cast

import unbend
from unbend.errors import OUT_OF_MEMORY, UnbendError
from unbend.options import File, ReadOptions
from unbend.passes.threads import computing
from unbend.render.document import Blocks
from unbend.render.profile import cleaning_blocks, column_parts
from unbend.render.report.data import AS_IT_STANDS
from unbend.render.report.origin import subtitle
from unbend.tables.open import open_table
from unbend.tables.table import Table
from unbend.web.choices import FitChoices, Reading, fit_command
from unbend.web.fitted import Fitted
from unbend.web.job import Job

Step = Literal["read", "fit", "solve", "use"]
# What a path or a pattern would read as more than a name.
_SPECIAL = re.compile(r'[\\/:*?"<>|\[\]\x00-\x1f\ud800-\udfff]')
_LONGEST_NAME = 60  # Characters, which in any script fit a file system's 255 bytes.


@dataclass(frozen=True)
class DataFile:
    path: File
    name: str  # As the command that repeats the run names it.
    reading: Reading = Reading()  # noqa: RUF009 - it is never changed.


class Workspace:
    """Whoever reads or changes it holds its `lock`; a fit takes that only to keep its result."""

    def __init__(self, folder: Path) -> None:
        self.lock = RLock()
        self.data: DataFile | None = None
        self.table: Table | None = None
        self.values: Blocks = []  # Each column's summary, once it has been asked for.
        self.refused: DataFile | None = None  # The last file, if it could not be read as it is.
        self.choices = FitChoices()
        self.job: Job | None = None
        self.fitted: Fitted | None = None
        self.messages: dict[Step, str] = {}
        self._folder = folder

    @property
    def columns(self) -> list[str]:
        return [*self.table.columns] if self.table else []

    @property
    def stamp(self) -> str:
        """Forms name columns by their places, which mean nothing in another table."""
        return str(hash((str(self.data and self.data.path), *self.columns)))

    def has(self, stamp: str) -> bool:
        """Whether the table or the model that a tab shows is still the present one."""
        return stamp in (self.stamp, self.fitted and self.fitted.stamp)

    @property
    def summary(self) -> str:
        assert self.table is not None
        return subtitle(self.table, self.table.source.rows)

    @property
    def described(self) -> Blocks:
        assert self.table is not None
        cleaning = [note.text for note in self.table.notes] or [AS_IT_STANDS]
        return cleaning_blocks(cleaning)

    def profile(self) -> None:
        """It takes several passes, which a fit need not wait for."""
        with self.step("read"):
            if self.table and not self.values:
                self.values = [*chain(*column_parts(unbend.profile(self.table).columns))]

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

    def place_for(self, name: str) -> Path:
        """For an upload. Its name is only a label, and cannot lead out of its new folder."""
        plain = _SPECIAL.sub("_", name)[-_LONGEST_NAME:].strip(". ")
        return self.new_folder() / (plain or "table")

    @contextmanager
    def step(self, step: Step) -> Iterator[None]:
        """A refusal becomes that step's message, and changes nothing else."""
        self.messages.pop(step, None)
        try:
            yield
        except (UnbendError, OSError) as error:
            self.messages[step] = str(error)
        except MemoryError:
            self.messages[step] = OUT_OF_MEMORY

    def open_given(self, file: File) -> None:
        """The file on the command line. If it is no table, the page does not start."""
        self._read(DataFile(file, str(file)))

    def open(self, data: DataFile) -> None:
        """The table and the choices stay as they were, unless this can be read."""
        before = [each.path for each in (self.data, self.refused) if each]
        with self.step("read"):
            self.refused = data
            self._read(data)
        self.discard(*before)

    def _read(self, data: DataFile) -> None:
        with computing():
            self.table = open_table(data.path, cast(ReadOptions, data.reading.keywords))
        self.values = []
        if self.data is None or data.path != self.data.path:
            self.cancel()
            self.job = self.fitted = None
            self.messages.clear()
        if self.data and data.name != self.data.name:
            self.choices = replace(self.choices, formula="", order="")
        self.data = data
        self.refused = None
        self.choices = self.choices.among(self.columns)

    def set_kind(self, column: str, kind: str) -> None:
        assert self.data is not None
        reading = self.data.reading
        refused = self.refused
        self.open(
            replace(self.data, reading=replace(reading, kinds=reading.kinds | {column: kind}))
        )
        self.refused = refused

    def fit(self) -> None:
        """Starts it. The last model stays until there is a new one."""
        self.cancel()
        with self.step("fit"):
            data = self.data
            if data is None or not (target := self.choices.formula or self.choices.target):
                raise UnbendError("Choose the column to predict.")
            keywords = self.choices.keywords | data.reading.keywords
            # A forecast reads its times in a way of its own.
            rows = data.path if self.choices.time else self.table

            def work(job: Job) -> None:
                with self._failing(job):
                    result = unbend.fit(rows, target, **keywords)
                    fitted = Fitted(result, fit_command(data.name, target, keywords))
                    with self.lock:
                        if not job.cancelled.is_set():
                            self.fitted = fitted
                            self.messages.clear()
                            job.over.set()
                    fitted.draw()

            self.job = Job(work)
            self.job.start()

    @contextmanager
    def _failing(self, job: Job) -> Iterator[None]:
        """Unless it was cancelled, when its file may be gone."""
        try:
            yield
        except Exception:
            if not job.cancelled.is_set():
                with self.step("fit"):
                    self.messages["fit"] = "The fit failed. The terminal has the details."
                    raise

    def predict(self, name: str, **keywords: Any) -> None:
        """With the keywords of `predict`. The last predictions stay, unless there are new ones."""
        folder = self.new_folder()
        spare = [keywords.get("data"), folder / "predictions.csv"]
        with self.step("use"):
            if self.fitted is None:
                raise UnbendError("Fit a model first.")
            if last := self.fitted.predictions:
                spare += [last.path, last.keywords.get("data")]
            self.fitted.predict(name, folder, **keywords)
        self.discard(*spare)

    def cancel(self) -> None:
        if job := self.running:
            job.cancel()

    def close(self) -> None:
        """Any charts that are still being drawn are given up too."""
        if self.job:
            self.job.cancel()

    @property
    def running(self) -> Job | None:
        return self.job if self.job and not self.job.over.is_set() else None

    def discard(self, *paths: File | None) -> None:
        """Deletes those that are uploads or results, and that nothing shows any more."""
        shown = [each.path for each in (self.data, self.refused) if each]
        if self.fitted and (predictions := self.fitted.predictions):
            shown += [predictions.path, predictions.keywords.get("data", "")]
        for path in paths:
            if isinstance(path, Path) and path.parent.parent == self._folder and path not in shown:
                shutil.rmtree(path.parent, ignore_errors=True)
