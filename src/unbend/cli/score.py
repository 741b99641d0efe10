"""`unbend score`."""

import unbend
from unbend.cli import shared
from unbend.cli.shared import AsJson, Data, Keywords
from unbend.cli.streams import show, tell
from unbend.cli.tabular import SavedModel


@shared.with_groups(reading=shared.reading_options)
def command(model: SavedModel, data: Data, as_json: AsJson = False, *, reading: Keywords) -> None:
    """Compare a saved model's errors with what it promised, and name the columns that drifted.

    \b
    Example:
      unbend lm examples/mtcars.csv "log(mpg) ~ wt + hp" --model cars.json
      unbend score cars.json examples/mtcars.csv
    """
    result = unbend.load(model).score(data, **reading)
    for note in result.notes:
        tell(note)
    show(result.to_json() if as_json else str(result))
