"""Converts a configured value to the type that its setting declares. Errors never quote the value."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec

from crawlbus.config.errors import InvalidConfigError, ProblemList, suggest
from crawlbus.config.layers import Config, Key, RawText
from crawlbus.config.parameters import (
    alternatives,
    choices_of,
    describe,
    is_list,
    is_mapping,
    is_record,
    path_resolver_of,
    settings_of,
)

VARIABLE = re.compile(r"\$\$\{|\$\{(\w+(?=\})|)\}?")  # the name is empty where it is malformed
MAX_INTEGER = 2**63 - 1  # TOML's own limit, and SQLite's
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def read_value(config: Config, key: Key, annotation: Any) -> Any:
    value = _prepare(config, key, config.get(key), annotation)
    try:
        return msgspec.convert(value, annotation, dec_hook=_construct)
    except msgspec.ValidationError as error:
        raise _conversion_error(config, key, value, annotation, str(error)) from None
    except TypeError:  # an annotation that msgspec cannot check, such as a union of two lists
        return value


def _conversion_error(config: Config, key: Key, value: object, annotation: Any, message: str) -> InvalidConfigError:
    """Return an error for the entry at fault, since a list or a table may span many lines."""
    kinds = alternatives(annotation)
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for name, entry in entries:
        kind = _inner_type(config, (*key, name), kinds)
        try:
            msgspec.convert(entry, kind, dec_hook=_construct)
        except msgspec.ValidationError as error:
            if isinstance(name, str) or isinstance(entry, list | dict):
                return _conversion_error(config, (*key, name), entry, kind, str(error))
            hint = suggest(str(entry), choices_of(kind))
            return config.error((*key, name), _explain(value, annotation, message) + hint)
    return config.error(key, _explain(value, annotation, message))


def expand_variables(config: Config, key: Key, text: str) -> str:
    def replace(match: re.Match[str]) -> str:
        name = match[1]
        if name is None:
            return "${"
        if not name:
            raise config.error(key, "write a variable as ${NAME}, and a literal ${ as $${.")
        if name not in os.environ:
            problem = f"the environment variable {name} is not set.{suggest(name, os.environ) or ' Export it.'}"
            raise config.error(key, problem, environmental=True)
        return os.environ[name]

    if config.nearest_origin(key).has_variables and VARIABLE.search(text):
        return RawText(VARIABLE.sub(replace, text))
    return text


def _prepare(config: Config, key: Key, value: Any, annotation: Any) -> Any:
    """Apply the steps that depend on a value's origin: expand variables, parse raw text and resolve paths."""
    kinds = alternatives(annotation)
    if isinstance(value, dict):
        return dict(zip(value, _prepare_each(config, key, value.items(), kinds), strict=True))
    if isinstance(value, list):
        return _prepare_each(config, key, enumerate(value), kinds)
    if not isinstance(value, str):
        return _within_range(config, key, value)
    text = expand_variables(config, key, value)
    if Path in kinds:
        return _as_path(config, key, text)
    if "\b" in value:  # the one escape of regular expressions that TOML takes without a word, as something else
        raise config.error(key, "in \"…\", \\b is a backspace. Write a regex in 'single quotes'.")
    if anchor := path_resolver_of(annotation):
        return anchor(str(text), config.nearest_origin(key).folder)
    if not isinstance(text, RawText) or str in kinds:
        return str(text)
    if any(map(is_list, kinds)):
        return _prepare_each(config, key, [(0, value)], kinds)
    return _within_range(config, key, _as_scalar(str(text), kinds, may_guess=isinstance(value, RawText)))


def _within_range(config: Config, key: Key, value: object) -> object:
    if isinstance(value, int) and abs(value) > MAX_INTEGER:
        raise config.error(key, f"this number is too large; the most is {MAX_INTEGER}.")
    return value


def _prepare_each(config: Config, key: Key, entries: Iterable[tuple[str | int, Any]], kinds: list[Any]) -> list[Any]:
    prepared, problems = [], ProblemList()
    for name, value in entries:
        with problems.collect():
            prepared.append(_prepare(config, (*key, name), value, _inner_type(config, (*key, name), kinds)))
    problems.raise_if_any()
    return prepared


def _inner_type(config: Config, key: Key, kinds: list[Any]) -> Any:
    name = key[-1]
    for kind in kinds:
        arguments = get_args(kind)
        if isinstance(name, int) and is_list(kind) and arguments:
            is_fixed = get_origin(kind) is tuple and ... not in arguments and name < len(arguments)
            return arguments[name if is_fixed else 0]
        if isinstance(name, str) and is_mapping(kind) and arguments:
            return arguments[1]
        if isinstance(name, str) and is_record(kind):
            if name not in (settings := settings_of(kind)):
                raise config.error(key, f"there is no such key.{suggest(name, settings)}")
            return settings[name].annotation
    return Any


def _as_scalar(text: str, kinds: list[Any], may_guess: bool) -> object:
    guess = may_guess and Any in kinds
    word = text.strip().lower()
    if word in _BOOLEANS and (bool in kinds or (guess and word in ("true", "false"))):
        return _BOOLEANS[word]
    if guess or int in kinds or float in kinds:
        if re.fullmatch(r"[+-]?\d{1,100}", word):
            return int(word)
        if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", word):
            return float(word)
    return text


def _as_path(config: Config, key: Key, text: str) -> Path:
    origin = config.nearest_origin(key)
    if not text:
        raise config.error(key, "the path is empty.")
    if re.search(r"[\x00-\x1f]", text):
        raise config.error(key, 'the path holds a control character, such as the \\n in "a\\new". Write it with /.')
    if re.match(r"(?i)https?://", text):
        raise config.error(key, "this must be a path on this machine, not a URL. Download the file first.")
    path = origin.folder / os.path.expanduser(text)  # noqa: PTH111 (pathlib's raises for an unknown user)
    if re.search(r"\\|^[A-Za-z]:/", text) and not path.exists():
        raise config.error(key, "this is a Windows path. Write it with / in place of a backslash, and no drive.")
    return Path(text) if text == "-" else path


def _construct(kind: type, value: object) -> object:
    if get_origin(kind) is re.Pattern or kind is re.Pattern:
        try:
            return re.compile(value)  # type: ignore[call-overload]
        except re.error as error:
            raise ValueError(error.msg) from None
    return value  # msgspec checks that it is an instance


def _explain(value: object, annotation: Any, message: str) -> str:
    expected = f"this must be {describe(annotation)}."
    kinds = alternatives(annotation)
    # msgspec has one class of error, so only its message tells the cases apart.
    if not isinstance(value, str):
        adds_nothing = (
            message.startswith(("Expected", "Invalid")) and "length" not in message and "regex" not in message
        )
        return expected if adds_nothing and not any(map(is_record, kinds)) else f"{expected} {message}."
    if any(map(is_list, kinds)):
        return f'{expected} Write even one as ["…"].'
    if not isinstance(_as_scalar(value, kinds, may_guess=False), str):
        return f"{expected} Leave out the quotes."
    if message.startswith("Expected `str`"):
        return f"{message}."
    return expected + suggest(value, choices_of(annotation))
