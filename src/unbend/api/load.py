"""`unbend.load`: open a saved model."""

from unbend.api.predictor import Predictor
from unbend.model import storage
from unbend.model.model import Model
from unbend.model.storage import File
from unbend.tables.inputs import inputs_at


class LoadedModel(Predictor):
    def __init__(self, path: File) -> None:
        self.model = storage.load(path, Model)
        self._inputs = inputs_at(path)
        self.formula, self.rows = self.model.formula, self.model.rows

    def __repr__(self) -> str:
        return f"<unbend model of {self.rows:,} rows: {self.formula!r}>"


def load(path: File) -> LoadedModel:
    """Open a model that `--model` or `result.save` wrote."""
    return LoadedModel(path)
