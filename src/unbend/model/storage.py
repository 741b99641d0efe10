"""Saving and opening what was learned, as versioned JSON with a checksum."""

import hashlib
import json
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from unbend.errors import UnbendError
from unbend.model.model import Model
from unbend.model.validation import validate
from unbend.tables.inputs import Input
from unbend.tables.write import atomic_path
from unbend.terms.expressions import Arithmetic, Choose, Constant, Round
from unbend.terms.variables import Levelled, Variable

FORMAT_VERSION = 3
Saved = TypeVar("Saved", bound=msgspec.Struct)
File = str | os.PathLike[str]
_SIXTEEN_DIGITS = re.compile(r"-?(\d{16}|\d(\.\d+)?e\+15)")


def save(content: msgspec.Struct, path: File, protect: Sequence[Input] = ()) -> None:
    document = {"format": f"unbend {_kind(type(content))}", "schema_version": FORMAT_VERSION}
    document |= _finite(msgspec.to_builtins(content, enc_hook=lambda array: array.tolist()))
    document["checksum"] = _checksum(msgspec.json.encode(document))
    lines = (f'  "{key}": {msgspec.json.encode(item).decode()}' for key, item in document.items())
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    with atomic_path(path, protect) as draft:
        draft.write_bytes(text.encode())


def load(path: File, wanted: type[Saved]) -> Saved:
    kind = _kind(wanted)
    try:
        with Path(path).expanduser().open("rb") as file:
            start = file.read(1024)  # A large table given by mistake is never read whole.
            if b"{" not in start:
                raise _wrong_kind(path, kind)
            text = start + file.read()
        document = json.loads(text)
        _check_header(document, path, kind)
        if document.get("checksum") != _checksum(text):
            raise UnbendError(
                f"{path} was altered or damaged: its checksum is wrong. Save it again."
            )
        if document.get("schema_version") == 2:
            _tag_family(document.get("outcome"))
        saved = msgspec.convert(document, wanted, strict=False)
        validate(saved)
        if isinstance(saved, Model) and document.get("schema_version") == 1:
            variables = tuple(map(_with_15_digits, saved.design.variables))
            return saved.replace(design=saved.design.replace(variables=variables))
        return saved
    except OSError as error:
        raise UnbendError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnbendError:
        raise
    except (ValueError, IndexError, OverflowError, RecursionError) as error:
        raise UnbendError(
            f"{path} is damaged, or is no saved {kind} ({error}). Save it again."
        ) from None


def _tag_family(outcome: Any) -> None:
    """Version 2 had one type of family, and so did not name it."""
    match outcome:
        case {"family": dict(family)} | {"link": {"family": dict(family)}}:
            family["type"] = "glm"


def _with_15_digits(variable: Variable) -> Variable:
    """Version 1 rounded 16-digit numbers to 15 before it named them as levels."""
    if not isinstance(variable, Levelled) or isinstance(x := variable.source, str):
        return variable
    if not any(map(_SIXTEEN_DIGITS.fullmatch, variable.levels)):
        return variable
    long = Arithmetic((x, x, Constant(1e30)), ("*", ">"))
    return variable.replace(source=Choose(long, Round(x, -1), x))


def _kind(saved: type) -> str:
    return saved.__name__.lower()


def _check_header(document: Any, path: File, kind: str) -> None:
    if not isinstance(document, dict) or document.get("format") != f"unbend {kind}":
        raise _wrong_kind(path, kind)
    version = document.get("schema_version")
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise UnbendError(
            f"{path} is in format version {version}, from a newer unbend; this one reads up to"
            f" version {FORMAT_VERSION}. Upgrade unbend."
        )


def _wrong_kind(path: File, kind: str) -> UnbendError:
    return UnbendError(
        f"{path} is not a saved {kind} file. --model FILE writes a model, for unbend predict;"
        " transform --save FILE writes transforms, for unbend transform --load."
    )


def _checksum(text: str | bytes) -> str:
    """Of the values alone, so that other line ends, spacing or key order leave it the same."""
    document = json.loads(text, parse_int=float)
    document.pop("checksum", None)
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return f"sha256:{hashlib.sha256(canonical.encode()).hexdigest()}"


def _finite(value: Any) -> Any:
    """JSON has no infinity, so "inf", "-inf" and "nan" are written as text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return list(map(_finite, value)) if isinstance(value, list | tuple) else value
