"""Parse labels and voters' names as people write them, and read tables of labelled sentences."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.tables import normalise_heading, read_records
from meme_models.common.terminal import say
from meme_models.policies import HATE, Policy, load_policy
from meme_models.policies.policy import squeezed

NO_LABEL = -1
FILE_COLUMNS = (
    "file_name",
    "file",
    "path",
    "image",
    "img",
    "image_path",
    "image_name",
    "file_path",
    "picture",
)

_HATE = ("hateful", "hate", "hatespeech")
# Sets are labelled for these too. Whether they count as hate is for the user to say.
_NEAR_HATE = (
    *("offensive", "offense", "offence", "harmful", "harm", "toxic", "toxicity", "abusive", "abuse"),
    *("misogynous", "misogynistic", "misogyny", "sexist", "sexism", "racist", "racism", "homophobic"),
    *("antisemitic", "unsafe", "nsfw", "inappropriate", "insult", "bully", "bullying", "troll", "aggressive"),
)
INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\0\u200b-\u200f\ufeff]")
_ZERO_DECIMALS = r"([.,]0+)?(e[+-]?0+)?"
_YES, _NO = re.compile(rf"\+?1{_ZERO_DECIMALS}|true|yes|y"), re.compile(rf"0{_ZERO_DECIMALS}|false|no|n")
_HARMLESS = re.compile(
    rf"harmless|benign|normal|safe|inoffensive|(no|not|non)({'|'.join(_HATE + _NEAR_HATE)})"
)
_ABSTENTION = re.compile(
    r"[-?.\N{EN DASH}\N{EM DASH}]*|#\S+[!?]|#?n[/.]?a|<na>|nan|null|none|\\n|skip(ped)?|pass|abstain"
    r"|maybe|idk|un(sure|certain|clear|known|decided)|not(sure|certain|applicable)|noanswer"
    r"|i?(do|can)(no?|n?['\N{RIGHT SINGLE QUOTATION MARK}])?t(know|tell|say|decide)"
)
_USUAL_VOTER_COLUMNS = ("worker", "worker_id", "annotator", "annotator_id", "rater")
_ROLES = ("annotator", "worker", "rater", "voter", "labeller", "labeler", "coder")
_VOTER_COLUMNS = (
    *_USUAL_VOTER_COLUMNS,
    *(f"{role}{detail}" for detail in ("", "_id", "_name", "_email") for role in _ROLES),
    *(f"{done}_by" for done in ("annotated", "labelled", "labeled", "rated", "completed")),
)
WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d{0,17}))(?:[.,]0{1,2})?", re.ASCII)


@dataclass(frozen=True)
class LabelOptions:
    """The user's options for reading labels. `meanings` maps a normalised label to an answer, or to "skip".

    Unless the user named the `policy`, that of a pool, an export or a model takes its place.
    """

    label_column: str | None = None
    text_column: str | None = None
    meanings: Mapping[str, str] = field(default_factory=dict)
    voter_column: str | None = None
    policy: Policy = HATE
    is_policy_named: bool = False

    @classmethod
    def of(
        cls,
        label_column: str | None,
        text_column: str | None,
        pairs: Iterable[tuple[object, str]],
        policy: str | PathLike[str] | None = None,
    ) -> "LabelOptions":
        """Build the options from `--map`'s (label, meaning) pairs and a policy's file. Refuse a conflict."""
        meanings: dict[str, str] = {}
        for label, words in pairs:
            if normalise_label(meanings.setdefault(normalise_label(label), words)) != normalise_label(words):
                raise UsageError(f"--map gives {normalise_label(label)!r} two meanings.")
        return cls(
            label_column, text_column, meanings, None, load_policy(policy) if policy else HATE, bool(policy)
        )

    def by_default(self, policy: Policy) -> "LabelOptions":
        """Give the options with this policy, unless the user named one."""
        return self if self.is_policy_named else replace(self, policy=policy)

    def policy_for(self, source: str, own: Policy) -> Policy:
        """Give the policy for labels that were made under `own`. Refuse that of another question."""
        policy = self.by_default(own).policy
        if policy.id != own.id:
            raise UsageError(f"{source} was labelled under another policy: {own.change_of_meaning(policy)}.")
        return policy

    @cached_property
    def mapped(self) -> dict[str, int]:
        """What `--map` makes of each label: 1, 0 or `NO_LABEL`."""
        known = {**self._answers, "skip": NO_LABEL}
        for label, words in self.meanings.items():
            if _squeezed(words) not in known:
                raise UsageError(f"{label!r} can mean {', '.join(self.possible_meanings)}; not {words!r}.")
        return {label: known[_squeezed(words)] for label, words in self.meanings.items()}

    @property
    def possible_meanings(self) -> tuple[str, ...]:
        return *reversed(self.policy.classes), "skip"

    @cached_property
    def _answers(self) -> dict[str, int]:
        negative, positive = map(_squeezed, self.policy.classes)
        return {"negative": 0, "positive": 1, negative: 0, positive: 1}

    @cached_property
    def own_words(self) -> tuple[str, ...]:
        """The normalised words for what the policy is about."""
        return (
            _HATE if self.policy.is_hate else (_squeezed(self.policy.positive), _squeezed(self.policy.name))
        )

    @cached_property
    def near_words(self) -> tuple[str, ...]:
        """The words for other things that sets are labelled for. Only the user knows whether they count."""
        return tuple(word for word in (*_HATE, *_NEAR_HATE) if word not in self.own_words)

    def known_label(self, word: str) -> int | None:
        """Return 1 or 0 for a normalised label that plainly means one of the two answers, or else None."""
        if word in ("0", "1"):
            return int(word)
        if self.policy.is_hate:
            return 1 if word in _HATE else 0 if _HARMLESS.fullmatch(word) else None
        denials = {start + own: 0 for own in self.own_words for start in ("no", "not", "non")}
        return (dict.fromkeys(self.own_words, 1) | denials | self._answers).get(_squeezed(word))

    def is_abstention(self, word: str) -> bool:
        """Check whether a normalised label is a way not to answer, such as "unsure" or "n/a"."""
        return bool(_ABSTENTION.fullmatch(word)) and self.known_label(word) is None

    def label_columns(self, *usual: str) -> tuple[str, ...]:
        """List the headings that the label column may have, best first."""
        if self.label_column:
            return (self.label_column,)
        words = (*self.own_words, *(word for word in self.mapped if not word.isdecimal()), *self.near_words)
        details = {_squeezed(detail.id) for detail in self.policy.details}
        headings = (*usual, *(start + word for word in words for start in ("", "is")))
        return "label", *(heading for heading in headings if heading not in details)

    def text_columns(self, *usual: str) -> tuple[str, ...]:
        """List the headings that the caption column may have, best first."""
        return (self.text_column,) if self.text_column else ("text", *usual)


NO_OPTIONS = LabelOptions()


def normalise_label(value: object) -> str:
    """Fold a label to one spelling: "Not hateful." equals not_hateful, and 1.0, true and yes become "1"."""
    text = INVISIBLE.sub("", unicodedata.normalize("NFKC", str(value))).strip().casefold()
    word = re.sub(r"(?<=[^\W\d])[\s_-]+|(?<=\w)\.$|[.,]0+$(?<!,000)", "", text)
    return "1" if _YES.fullmatch(word) else "0" if _NO.fullmatch(word) else word


def _squeezed(words: str) -> str:
    """Squeeze an answer, which may be typed in full-width letters."""
    return squeezed(unicodedata.normalize("NFKC", words))


def are_class_names(folders: Collection[str], options: LabelOptions) -> bool:
    """Check whether folder names look like class labels. Numbers do only if they are just 0 and 1."""
    words = set(map(normalise_label, folders))
    return words == {"0", "1"} or any(
        word in options.meanings
        or word in options.near_words
        or (not word.isdecimal() and options.known_label(word) is not None)
        for word in words
    )


def parse_label(value: object, where: str, options: LabelOptions = NO_OPTIONS, column: str = "label") -> int:
    """Parse a cell to 1, 0, or `NO_LABEL` if the user skips it. Raise if its meaning is not plain.

    A yes means what its `column` is named for, so a yes under "offensive" needs `--map`.
    """
    word, heading, policy = normalise_label(value), normalise_heading(column), options.policy
    subject = heading if options.known_label(heading) is not None else heading.removeprefix("is")
    if word in options.mapped:
        return options.mapped[word]
    is_own = options.known_label(subject) == 1
    if (
        word in ("0", "1")
        and not is_own
        and (options.known_label(subject) == 0 or _HARMLESS.fullmatch(subject))
    ):
        raise MemeModelsError(
            f"{where}: in the column {column!r} a yes is not {policy.positive}. "
            f"If a no is, add --map 0={policy.classes[1]} --map 1={policy.classes[0]}."
        )
    if word == "1":
        if (mapped := options.mapped.get(heading, options.mapped.get(subject))) is not None:
            return mapped
        if not is_own and any(near in subject for near in options.near_words):
            raise MemeModelsError(
                f"{where}: the column {column!r} is not about {policy.name} as such. "
                + _map_hint(column, options)
            )
    if (meaning := options.known_label(word)) is not None:
        return meaning
    hint = _map_hint(value, options)
    if any(near in word for near in options.near_words):
        raise MemeModelsError(f"{where}: {str(value)!r} is not the same as {policy.positive}. {hint}")
    raise MemeModelsError(
        f"{where}: {str(value)!r} is no label. Use 1 or {policy.positive}, and 0 or {policy.negative}. {hint}"
    )


def _map_hint(label: object, options: LabelOptions) -> str:
    """Write the advice that shows how to give this label a meaning with `--map`."""
    flag = "--map=" if str(label).startswith("-") else "--map "
    ways = [flag + shlex.quote(f"{str(label).strip()}={meaning}") for meaning in options.possible_meanings]
    return f"Say what it means with {ways[0]} or {ways[1]}, or leave it out with {ways[2]}"


class LabelledSentence(NamedTuple):
    """A sentence and its label. HateCheck also gives what it tests, and which group it is about."""

    text: str
    label: int
    functionality: str
    target: str


def read_sentences(path: Path, options: LabelOptions = NO_OPTIONS) -> list[LabelledSentence]:
    """Read a table of labelled sentences, such as HateCheck, leaving out blank and skipped rows."""
    spellings = {
        "text": options.text_columns("sentence", "test_case"),
        "label": options.label_columns("label_gold"),
        "functionality": ("functionality",),
        "target": ("target", "target_ident"),
    }
    records = read_records(path, spellings, ("text", "functionality", "target"))
    if not any(record.cells["text"] for record in records):
        raise MemeModelsError(f"{path} has no sentences. Put them in a column named text.")
    if blank := sum(not record.cells["text"] for record in records):
        say(f"{path}: {blank} rows have no sentence and are left out.")
    targets: dict[str, str] = {}
    sentences = (
        LabelledSentence(
            str(cells["text"]),
            parse_label(cells["label"], f"{path}, {where}", options, found["label"]),
            str(cells["functionality"] or ""),
            targets.setdefault(normalise_label(cells["target"]), str(cells["target"] or "")),
        )
        for where, cells, found, _ in records
        if cells["text"]
    )
    return [sentence for sentence in sentences if sentence.label != NO_LABEL]


def voter_columns(options: LabelOptions, *last_resorts: str) -> tuple[str, ...]:
    """List the headings that the column of voters may have, best first."""
    return (options.voter_column,) if options.voter_column else (*_VOTER_COLUMNS, *last_resorts)


def normalise_id(cell: object) -> str:
    """Turn a name or an id into text. A spreadsheet's 7.0 becomes 7, but 007 stays as it is."""
    text = unicodedata.normalize("NFKC", str(cell)).strip()
    return whole[1] if (whole := WHOLE_NUMBER.fullmatch(text)) else text


def normalise_voter(cell: object) -> str:
    """Fold a voter's name to one spelling, whatever its letter case and spacing."""
    return normalise_id(" ".join(INVISIBLE.sub("", normalise_id(cell)).casefold().split()))
