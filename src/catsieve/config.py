"""Reading YAML that people type, with errors that name the line, the key and the nearest valid name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from ase.data import chemical_symbols
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError
from ruamel.yaml import YAML, ScalarNode, VersionedResolver, YAMLError, events

from catsieve.errors import InputError, nearest

# Far above any file that a person writes; YAML's aliases could otherwise unfold without bound.
MAX_BYTES = 256_000
MAX_DEPTH = 20
MAX_VALUES = 200_000


class Section(BaseModel):
    """A part of a settings file. Unknown keys are errors; a key left empty takes its default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                hint = f"{nearest(str(key), known)} The keys at this indentation are {', '.join(known)}."
                context = {
                    "key": key,
                    "hint": "Indent with plain spaces, not no-break ones." if "\xa0" in str(key) else hint,
                }
                raise PydanticCustomError("unknown_key", "this key is unknown. {hint}", context)
        return {key: value for key, value in given.items() if value is not None}


def _element(text: str) -> str:
    symbol = text.strip().capitalize()
    if symbol not in chemical_symbols[1:]:
        raise ValueError(f"'{text}' is not an element. {nearest(text, chemical_symbols[1:])}")
    return symbol


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    try:
        return (info.context or {}).get("folder", Path.cwd()) / path.expanduser()
    except RuntimeError:
        raise ValueError(f"'{path.parts[0]}' is nobody's home folder. Yours is ~/, with a slash.") from None


def default_kind(usual: type[Section]) -> BeforeValidator:
    """A section without `kind` is of the usual kind, if it has no key of another."""

    def fill(given: Any) -> Any:
        if isinstance(given, dict) and given.get("kind") is None and given.keys() <= usual.model_fields.keys():
            return given | {"kind": usual.model_fields["kind"].default}
        return given

    return BeforeValidator(fill)


Element = Annotated[str, AfterValidator(_element)]
UserPath = Annotated[Path, AfterValidator(_beside_the_file)]
"""A path in a settings file. A relative one starts from that file's folder."""

Model = TypeVar("Model", bound=BaseModel)


def load_yaml(path: Path, model: type[Model]) -> Model:
    """Read and validate a settings file."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 1000} kB. Is it the right file?")
    content = path.read_bytes()
    try:
        _check_size(path, YAML(typ="safe", pure=True).parse(content))
        reader = YAML(typ="safe", pure=True)
        reader.Resolver = _AsTyped
        given = reader.load(content)
    except (YAMLError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(
            f"{place}: {problem}. Write it as YAML in UTF-8, with plain spaces, not tabs or no-break ones."
        ) from None
    if mistake := next(_numbers_split_at_a_comma(given), None):
        raise InputError(_explain(path, content, mistake))
    try:
        settings = model.model_validate(given or {}, context={"folder": path.parent.resolve()})
    except ValidationError as error:
        raise InputError(_explain(path, content, error.errors()[0])) from None
    if mistake := next(_truths_taken_for_numbers(given, settings.model_dump(by_alias=True, warnings=False)), None):
        raise InputError(_explain(path, content, mistake))
    return settings


class _AsTyped(VersionedResolver):
    """YAML 1.2 takes `no` for text, which a calculator would count as true, and the account `0123` for 123.

    `NO` is a molecule and `off` a value of GPAW's, so they stay text.
    """

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and implicit[0]:
            if value in ("yes", "Yes", "no", "No"):
                value = "true"  # only its type is decided here
            elif re.fullmatch(r"0\d+", value):
                return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


def _numbers_split_at_a_comma(given: Any, place: tuple[Any, ...] = ()) -> Iterator[ErrorDetails]:
    """`{width: 0,05}` is a width of 0, and a key `05` that has no value."""
    items = given.items() if isinstance(given, dict) else enumerate(given) if isinstance(given, list) else ()
    for key, value in items:
        if isinstance(given, dict) and value is None and re.fullmatch(r"[\d.]+", str(key)):
            message = "between braces a comma ends a value. Write numbers as 1500 or 3.5."
            yield ErrorDetails(type="value_error", loc=place, msg=message, input=given)
        yield from _numbers_split_at_a_comma(value, (*place, key))


def _truths_taken_for_numbers(given: Any, taken: Any, place: tuple[Any, ...] = ()) -> Iterator[ErrorDetails]:
    """pydantic reads `true` as 1, which would be a U of 1 eV or a budget of one calculation."""
    if isinstance(given, bool) and type(taken) in (int, float):
        yield ErrorDetails(type="float_parsing", loc=place, msg="", input=given)
    elif isinstance(given, dict) and isinstance(taken, dict):
        for key, value in given.items():
            yield from _truths_taken_for_numbers(value, taken.get(key), (*place, key))
    elif isinstance(given, list) and isinstance(taken, list | tuple):
        for index, pair in enumerate(zip(given, taken, strict=False)):
            yield from _truths_taken_for_numbers(*pair, (*place, index))


def _check_size(path: Path, stream: Iterator[events.Event]) -> None:
    """Count values as they would be with every alias written out."""
    count = 0
    open_collections: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in stream:
        if isinstance(event, events.CollectionStartEvent):
            open_collections.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start = open_collections.pop()
            sizes[anchor] = count - start
        count += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(open_collections) > MAX_DEPTH or count > MAX_VALUES:
            raise InputError(
                f"{path}, line {event.start_mark.line + 1}: more than {MAX_DEPTH} levels or "
                f"{MAX_VALUES:,} values. Simplify the file."
            )


def _explain(path: Path, content: bytes, error: ErrorDetails) -> str:
    context = error.get("ctx", {})
    steps = list(error["loc"])
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "unknown_key":
        steps.append(context["key"])
    elif error["type"] == "missing":
        message = f"add the key '{steps.pop()}'."
    elif error["type"] == "union_tag_not_found":
        message = "add the key 'kind'."
    elif error["type"] in ("literal_error", "union_tag_invalid"):
        choices = (context.get("expected") or context["expected_tags"]).replace(" or ", ", ")
        given = str(context.get("tag", error["input"]))
        steps += ["kind"] if "tag" in context else []
        message = f"'{given}' is not one of {choices}. {nearest(given, choices.replace(chr(39), '').split(', '))}"
    elif error["type"] in ("model_type", "model_attributes_type"):
        message = f"expected indented 'key: value' lines with a space after the colon, not {error['input']!r}."
    elif error["type"] in ("list_type", "tuple_type"):
        message = f"expected a list in square brackets, not {error['input']!r}."
    elif error["type"] in ("float_parsing", "int_parsing"):
        message = f"expected a plain number such as 1500, with no unit, comma or colon, not {error['input']!r}."
    elif error["type"] != "value_error":
        message = f"{message}, not {error['input']!r}."

    # pydantic's path also names the members of unions, which the file does not have.
    names, line, node = [], None, YAML().load(content)
    for step in steps:
        if isinstance(node, dict) and step in node:
            names.append(str(step))
            line, node = (node.lc.data or {}).get(step, [line])[0], node[step]  # type: ignore[attr-defined]
        elif isinstance(node, list) and isinstance(step, int) and step < len(node):
            line, node = node.lc.item(step)[0], node[step]  # type: ignore[attr-defined]
    place = [str(path), *([] if line is None else [f"line {line + 1}"]), *([".".join(names)] if names else [])]
    return f"{', '.join(place)}: {message}"
