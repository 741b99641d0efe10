"""What the user has chosen, as keywords of the public functions and as the command that repeats it.

Forms name a column by its place in the table, since a browser does not send every name back intact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from starlette.datastructures import QueryParams

from unbend.errors import UnbendError
from unbend.terminal import command_line

Form = QueryParams
# The only options of reading that the browser may set. None of them names a file or a machine.
READING = "sheet", "header", "separator", "decimal", "date_order", "encoding", "missing"


@dataclass(frozen=True)
class Reading:
    typed: dict[str, str] = field(default_factory=dict)  # By option.
    kinds: dict[str, str] = field(default_factory=dict)

    def with_typed(self, form: Form) -> "Reading":
        return replace(self, typed={name: form[name] for name in READING if form.get(name)})

    @property
    def keywords(self) -> dict[str, Any]:
        found: dict[str, Any] = dict(self.typed)
        if "header" in found:
            found["header"] = whole("--header", found["header"])
        if "missing" in found:
            found["missing"] = [code.strip() for code in found["missing"].split(";")]
        return found | ({"kinds": self.kinds} if self.kinds else {})


@dataclass(frozen=True)
class FitChoices:
    target: str | None = None
    drop: tuple[str, ...] = ()
    time: str | None = None
    group: str | None = None
    max_terms: str = ""
    formula: str = ""  # In place of the target.
    order: str = ""

    @classmethod
    def of(cls, form: Form, columns: Sequence[str]) -> "FitChoices":
        def one(key: str) -> str | None:
            return next(iter(picked(form, key, columns)), None)

        drop = tuple(picked(form, "drop", columns))
        texts = (form.get(key, "").strip() for key in ("max_terms", "formula", "order"))
        return cls(one("target"), drop, one("time"), one("group"), *texts)

    def among(self, columns: Sequence[str]) -> "FitChoices":
        """Those that still apply to a table with these columns."""
        singles = self.target, self.time, self.group
        target, time, group = (name if name in columns else None for name in singles)
        drop = tuple(name for name in self.drop if name in columns)
        return replace(self, target=target, drop=drop, time=time, group=group)

    @property
    def keywords(self) -> dict[str, Any]:
        most = whole("--max-terms", self.max_terms) if self.max_terms else None
        given = {"drop": self.drop, "time": self.time, "group": self.group, "max_terms": most}
        given["order"] = self.order or None
        return {key: value for key, value in given.items() if value not in (None, ())}


def picked(form: Form, key: str, columns: Sequence[str]) -> list[str]:
    places = set(form.getlist(key))
    return [name for k, name in enumerate(columns) if str(k) in places]


def whole(option: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise UnbendError(f"{option} is {text!r}; give a whole number.") from None


def fit_command(file: str, target: str, keywords: dict[str, Any]) -> str:
    def options() -> Iterator[str]:
        for key, value in keywords.items():
            if key == "kinds":
                key, value = "as", [f"{name}={kind}" for name, kind in value.items()]
            for each in value if isinstance(value, list | tuple) else [value]:
                flag = f"--{key.replace('_', '-')}"
                yield from [f"{flag}={each}"] if str(each).startswith("-") else [flag, str(each)]

    if file.startswith("-") or target.startswith("-"):
        return command_line(["unbend", "fit", *options(), "--", file, target])
    return command_line(["unbend", "fit", file, target, *options()])
