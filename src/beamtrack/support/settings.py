"""Settings: frozen dataclasses that check their own fields."""

import dataclasses
import tomllib
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from beamtrack.support.errors import InputError, unknown_name

T = TypeVar("T")
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
CommaSeparated = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)

MAX_TOML_BYTES = 1_000_000
_adapter: Callable[[type], TypeAdapter] = lru_cache(256)(TypeAdapter)  # Making one takes milliseconds.


def setting(*, default: Any = None, help: str, **shown: str) -> Any:
    """Declare a user's setting. This one field gives its keyword, its flag and help, and its study axis.

    Args:
        shown: Optionally the `heading` in figures, and the flag's `placeholder`, `panel` or own `flag`.
    """
    made = {"default_factory": default.copy} if isinstance(default, dict | list) else {"default": default}
    return dataclasses.field(**made, metadata={"help": help} | shown)


def flag_of(field: dataclasses.Field) -> str:
    """The command-line spelling of a setting."""
    return field.metadata.get("flag", "--" + field.name.replace("_", "-"))


def split_settings(values: Mapping[str, Any], where: str, *classes: type) -> list[dict[str, Any]]:
    """For each of the dataclasses, those of `values` that are its fields. Any other name is an error."""
    known = [[field.name for field in dataclasses.fields(cls)] for cls in classes]
    for name in values:
        if not any(name in names for names in known):
            raise InputError(f"{where}: {unknown_name('setting', name, chain(*known))}")
    return [{name: value for name, value in values.items() if name in names} for names in known]


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,))
def settings(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass that refuses unknown fields, NaN and values out of bounds."""
    config = ConfigDict(extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True)
    return pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=config)  # type: ignore[return-value]


def build(cls: type[T], values: Mapping[str, Any], where: str) -> T:
    """Make the dataclass `cls` from what a user typed; `where` opens the message if that fails."""
    split_settings(values, where, cls)
    try:
        return _adapter(cls).validate_python(dict(values))
    except ValidationError as error:
        raise InputError(f"{where}: {_first_cause(error)}") from None


def _first_cause(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(part for part in first["loc"] if isinstance(part, str) and part.isidentifier())
    if first["type"] == "unexpected_keyword_argument":
        return f"unknown setting {place!r}"
    cause = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
    given = "" if isinstance(first["input"], dict) else f" (got {first['input']!r:.60})"
    return f"{place}: {cause}{given}" if place else cause


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file of at most `MAX_TOML_BYTES`."""
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise InputError(f"{path}: a settings file may hold at most {MAX_TOML_BYTES:,} bytes")
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid UTF-8 TOML: {error}") from None
    if not values:
        raise InputError(f"{path}: the file holds no settings")
    return values
