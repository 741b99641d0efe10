"""What was asked. Each type refuses values that make no sense, whichever interface gave them."""

import csv
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, NamedTuple, TypedDict, get_args

from unbend.errors import UnbendError

Kind = Literal["number", "category", "date"]
Shape = Literal["auto", "linear", "simple", "flexible"]
PenaltyKind = Literal["none", "ridge", "lasso", "enet"]
PenaltyRule = Literal["min", "1se"]
Scaling = Literal["zscore", "minmax", "robust", "none"]
ErrorKind = Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"]
Interval = Literal["prediction", "confidence"]
Listing = Literal["top", "all"]
FoldCount = int | Literal["loo"]
File = str | os.PathLike[str]
Notify = Callable[[str], None] | None  # Is given each note, as `print` would be.
Names = str | Sequence[str] | None  # What Python takes for an option that the command repeats.


def require_choice(option: str, value: object, choices: object) -> None:
    """Refuse a value that is not in the Literal type `choices`."""
    if value not in get_args(choices):
        raise UnbendError(f"{option} is {value!r}; use one of {', '.join(get_args(choices))}.")


def require_whole(option: str, value: object, least: int, other: str = "") -> None:
    """`other` names anything else that the option takes."""
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) < 2**63):
        raise UnbendError(f"{option} is {value!r}; use a whole number from {least} up{other}.")


def require_level(level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise UnbendError(f"--level is {level!r}; use a number between 0 and 1, such as 0.95.")


def as_names(given: Names) -> tuple[str, ...]:
    if given is None:
        return ()
    return (given,) if isinstance(given, str) else tuple(given)


class ReadOptions(TypedDict, total=False):
    """How to read a table. Every public function takes these as keywords."""

    sheet: str | None
    encoding: str | None
    separator: str | None
    header: int | None
    decimal: str | None
    date_order: str | None
    missing: Sequence[str]
    kinds: Mapping[str, Kind]
    threads: int | None
    scheduler: str | None


@dataclass(frozen=True)
class FoldOptions:
    folds: FoldCount = 5
    seed: int = 0
    group: str | None = None
    time: str | None = None

    def __post_init__(self) -> None:
        if self.folds != "loo":
            require_whole("--folds", self.folds, 2, ", or loo")
        require_whole("--seed", self.seed, 0)

    @property
    def scheme(self) -> str:
        """The folds in words, to follow their number."""
        if self.group is not None:
            return f'folds of whole "{self.group}" groups'
        if self.time is not None:
            return f'folds, each predicted from earlier "{self.time}"'
        return "folds of one row" if self.folds == "loo" else "shuffled folds"


@dataclass(frozen=True)
class PenaltyOptions:
    """`kind` None leaves the choice to the command; `lambda_` None to cross-validation."""

    kind: PenaltyKind | None = None
    lambda_: float | None = None
    l1_ratio: float | None = None
    rule: PenaltyRule = "min"
    scale: Scaling = "zscore"
    unpenalized: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.kind is not None:
            require_choice("--penalty", self.kind, PenaltyKind)
        require_choice("--rule", self.rule, PenaltyRule)
        require_choice("--scale", self.scale, Scaling)
        if self.lambda_ is not None:
            if not (isinstance(self.lambda_, Real) and 0 <= self.lambda_ < math.inf):
                raise UnbendError(f"--lambda is {self.lambda_!r}; use a number from 0 up.")
            if self.kind in (None, "none"):
                raise UnbendError("--lambda needs --penalty ridge, lasso or enet.")
        if self.l1_ratio is not None:
            if not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
                raise UnbendError(f"--l1-ratio is {self.l1_ratio!r}; use a number from 0 to 1.")
            if self.kind != "enet":
                raise UnbendError("--l1-ratio needs --penalty enet.")
        if self.kind == "none" and (self.unpenalized or self.rule != "min"):
            raise UnbendError("--unpenalized and --rule need --penalty ridge, lasso or enet.")
        if self.lambda_ is not None and self.rule != "min":
            raise UnbendError("--lambda and --rule each set the penalty's strength; give one.")

    @property
    def given(self) -> bool:
        """Whether the user said anything about the penalty."""
        return self != PenaltyOptions()

    def l1_share(self, kind: PenaltyKind) -> float:
        """The lasso's share of the penalty: α in the objective."""
        if kind == "enet":
            return 0.5 if self.l1_ratio is None else self.l1_ratio
        return float(kind == "lasso")


@dataclass(frozen=True)
class FamilyOptions:
    """With no `name`, the response or the search decides."""

    name: str | None = None
    link: str | None = None
    power: float | None = None
    order: tuple[str, ...] = ()
    quantile: float | None = None

    @classmethod
    def of(
        cls,
        family: str | None,
        link: str | None,
        power: float | None,
        order: Names,
        quantile: float | None,
    ) -> "FamilyOptions":
        """`order` may be one line of CSV. It and `power` each imply their family."""
        if isinstance(order, str):
            order = next(csv.reader([" ".join(order.splitlines())], skipinitialspace=True))
        levels = tuple(str(level) for level in order or ())
        implied = "ordinal" if levels else None if power is None else "tweedie"
        name = implied if family is None else str(family).lower()
        if quantile is not None and not (isinstance(quantile, Real) and 0 < float(quantile) < 1):
            raise UnbendError(
                f"--quantile is {quantile!r}; use a number between 0 and 1, such as 0.9 for the"
                " 90th percentile."
            )
        if power is not None and not (isinstance(power, Real) and 1 <= float(power) <= 5):
            raise UnbendError(
                f"--power is {power!r}; use a number from 1 to 5. Amounts with zeros need one"
                " below 2, such as 1.5."
            )
        if quantile is not None and name is not None:
            raise UnbendError("--quantile is a loss of its own; leave out --family.")
        if power is not None and name != "tweedie":
            raise UnbendError("--power is for --family tweedie; leave it out.")
        if levels and name != "ordinal":
            raise UnbendError("--order is for --family ordinal; leave it out.")
        return cls(name, link, power and float(power), levels, quantile and float(quantile))


@dataclass(frozen=True)
class EffectOptions:
    """Each of `what_if` is a question of its own, asked `against` the same base."""

    what_if: tuple[str, ...] = ()
    against: str | None = None
    by: str | None = None
    effects: Listing = "top"

    def __post_init__(self) -> None:
        require_choice("--effects", self.effects, Listing)
        if not self.what_if and (self.against is not None or self.by is not None):
            raise UnbendError('--against and --by need a --what-if, such as "tv = tv * 1.1".')


class Extras(NamedTuple):
    """The parts of `lm`'s text that are shown only when asked for."""

    steps: bool = False
    anova: bool = False
    confint: bool = False
    cv: bool = False


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    shape: Shape = "auto"
    max_terms: int | None = None
    assess: bool = True
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    weights: str | None = None
    family: FamilyOptions = FamilyOptions()
    positive: str | None = None
    keep_rows: bool = False
    folds: FoldOptions = FoldOptions()
    penalty: PenaltyOptions = PenaltyOptions()

    def __post_init__(self) -> None:
        require_choice("--shape", self.shape, Shape)
        if self.max_terms is not None:
            require_whole("--max-terms", self.max_terms, 1)
            if self.shape == "flexible":
                raise UnbendError("--shape flexible has no equation; leave it or --max-terms out.")
            if self.penalty.given and self.penalty != PenaltyOptions("none"):
                raise UnbendError(
                    "--max-terms picks a few terms in place of a penalty. Leave it out, or leave"
                    " out --penalty, --scale, --rule and --unpenalized."
                )
        if self.shape == "flexible" and self.penalty.given:
            raise UnbendError(
                "--shape flexible gives each curve and pair a ridge penalty of its own. Leave out"
                " --penalty, --scale, --rule and --unpenalized, or use --shape simple."
            )
