"""Read and write policy files. A mistake in one is reported with its line and its cause."""

from collections.abc import Iterator
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from meme_models.common.errors import UsageError
from meme_models.policies.policy import Detail, Policy, PracticeItem

MAX_BYTES = 100_000
_MAX_DEPTH = 6
_KEYS = {"details": Detail.model_fields, "practice": PracticeItem.model_fields}
_QUOTING = "Put quotation marks around text that holds a colon, or a comma inside brackets."
_CAUSES = {
    "string_type": f"it must be text. {_QUOTING}",
    "string_too_short": "it is empty",
    "string_too_long": "it is over the limit of {max_length:,} characters",
    "too_long": "it is over the limit of {max_length} items",
    "tuple_type": "it must be a list, with a - before each item",
    "model_type": "it must be keys with values, as in `name: misogyny`",
    "bool_parsing": "it must be true or false",
    "literal_error": "it must be {expected}",
}

_Path = tuple[str | int, ...]


class _Mistake(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}" + ("" if cause.endswith((".", "?")) else "."))


def load_policy(file: str | PathLike[str]) -> Policy:
    """Read a policy file. The name `hate` stands for the shipped one."""
    if file == HATE.name and not Path(file).is_file():
        return HATE
    if not Path(file).is_file():
        raise UsageError(f"There is no policy file {file}.")
    with Path(file).open("rb") as opened:
        return parse_policy(opened.read(MAX_BYTES + 1), str(file))


def parse_policy(content: bytes, name: str) -> Policy:
    """Parse a policy file's bytes. `name` is for messages."""
    if len(content) > MAX_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_BYTES // 1000} kB.")
    try:
        policy, lines = _parse(content)
        if problem := name_problem(policy):
            raise _Mistake(lines["name",], problem)
    except _Mistake as mistake:
        raise UsageError(f"{name}, {mistake}") from None
    return policy


def name_problem(policy: Policy) -> str | None:
    """Say why a policy may not be called hate, which would bring it hate's symbols and its API category."""
    change = HATE.change_of_meaning(policy) if policy.is_hate else None
    return change and f"the name hate is for the shipped policy, but {change}. Choose another name"


def policy_text(policy: Policy) -> str:
    """Write a policy as a file."""
    return yaml.dump(policy.as_data(), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        """Keep paragraphs as they were typed."""
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _parse(content: bytes) -> tuple[Policy, dict[_Path, int]]:
    """Parse and validate a file, and give the line of each of its values too."""
    lines: dict[_Path, int] = {(): 1}
    try:
        # libyaml takes `{ask: Why?}`, as the standard does, where PyYAML's own parser refuses it.
        events = (one for one in yaml.parse(content, yaml.CBaseLoader) if not isinstance(one, _FRAMING))
        if (first := next(events, None)) is None:
            raise _Mistake(1, "the file is empty")
        data = _value(first, events, (), lines)
        if (more := next(events, None)) and getattr(more, "value", None) != "":
            raise _Mistake(
                more.start_mark.line + 1, "a second document starts here, and a file holds one policy"
            )
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "flow" in str(error.context) or not error.problem_mark else None
        line = getattr(mark or error.problem_mark, "line", 0) + 1
        advice = f"Indent with spaces, not tabs, and close each bracket. {_QUOTING}"
        raise _Mistake(line, f"this is not YAML: {error.problem}. {advice}") from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise _Mistake(line, f"this is not UTF-8 text: {error.reason}") from None
    try:
        return Policy.model_validate(data), lines
    except ValidationError as error:
        # A misspelt key is also a missing one, and has the better line.
        raise _described(
            min(error.errors(), key=lambda one: one["type"] != "extra_forbidden"), lines
        ) from None


_FRAMING = (yaml.StreamStartEvent, yaml.StreamEndEvent, yaml.DocumentStartEvent, yaml.DocumentEndEvent)


def _value(event: Any, rest: Iterator[Any], path: _Path, lines: dict[_Path, int]) -> Any:
    """Build the value that starts at an event. Every scalar is text, so that `no` and `1` stay as typed."""
    line = lines.setdefault(path, event.start_mark.line + 1)
    if isinstance(event, yaml.ScalarEvent):
        return event.value
    if isinstance(event, yaml.AliasEvent):
        raise _Mistake(line, "a * starts an alias, which is not read. Put quotation marks around the text")
    if len(path) >= _MAX_DEPTH:
        raise _Mistake(line, f"it is nested over the limit of {_MAX_DEPTH} levels")
    items: list[Any] = []
    pairs: dict[str, Any] = {}
    while not isinstance(inner := next(rest), yaml.CollectionEndEvent):
        if isinstance(event, yaml.SequenceStartEvent):
            items.append(_value(inner, rest, (*path, len(items)), lines))
            continue
        line = inner.start_mark.line + 1
        if not isinstance(inner, yaml.ScalarEvent):
            raise _Mistake(line, f"a key must be a word. {_QUOTING}")
        key = inner.value.casefold() if not path or (len(path) == 2 and path[0] in _KEYS) else inner.value
        if (*path, key) in lines:
            raise _Mistake(line, f"{key} is given twice")
        lines[(*path, key)] = line
        value = _value(next(rest), rest, (*path, key), lines)
        # A heading with nothing under it is an empty list.
        pairs[key] = [] if not path and key in _KEYS and value == "" else value
    return items if isinstance(event, yaml.SequenceStartEvent) else pairs


def _described(problem: Any, lines: dict[_Path, int]) -> _Mistake:
    """Word one of pydantic's errors for the file's author."""
    path, kind = tuple(problem["loc"]), problem["type"]
    line = next(lines[path[:end]] for end in range(len(path), -1, -1) if path[:end] in lines)
    key = next((part for part in reversed(path[:3]) if isinstance(part, str)), "the policy")
    if kind == "missing":
        return _Mistake(line, f"{key} is missing")
    if kind == "extra_forbidden":
        known = list(_KEYS[path[0]] if path[1:] else Policy.model_fields)
        near = get_close_matches(key, known, 1)
        advice = f"Did you mean {near[0]}?" if near else f"The keys are {', '.join(known)}. {_QUOTING}"
        return _Mistake(line, f"there is no key \u201c{key[:60]}\u201d. {advice}")
    cause = _CAUSES[kind].format_map(problem.get("ctx", {})) if kind in _CAUSES else problem["msg"]
    return _Mistake(line, f"{key}: {cause.removeprefix('Value error, ')}")


HATE = _parse(Path(__file__).with_name("hate.yaml").read_bytes())[0]
