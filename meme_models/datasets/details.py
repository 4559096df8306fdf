"""Read the answers to a policy's details from a table's cells, as people write them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from meme_models.common.tables import Columns, list_some
from meme_models.common.terminal import say
from meme_models.datasets.hate_words import HEADINGS, VOCABULARIES, Parsed, flatten, says_nothing
from meme_models.policies import Detail, Policy
from meme_models.policies.policy import squeezed

MAX_TEXT = 2000


class DetailReader:
    """Parses the details of many rows, and then reports once on the words that it ignored."""

    def __init__(self, policy: Policy, details: Sequence[Detail]) -> None:
        self._is_hate, self.details = policy.is_hate, details
        self._ignored: Counter[str] = Counter()
        self._unclear: dict[str, Detail] = {}

    @property
    def columns(self) -> Columns:
        """The headings that each detail's column may have."""
        usual = HEADINGS if self._is_hate else {}
        return {detail.id: usual.get(detail.id, (detail.id, detail.ask)) for detail in self.details}

    def read(self, cells: Mapping[str, object]) -> dict[str, tuple[str, ...] | str]:
        """Give a row's answers, as a vote holds them. A detail with no answer is left out."""
        answers: dict[str, tuple[str, ...] | str] = {}
        for detail in self.details:
            cell = cells.get(detail.id)
            if detail.text:
                answers[detail.id] = (
                    " ".join(flatten(cell)).encode(errors="replace").decode()[:MAX_TEXT].strip()
                )
                continue
            names, ignored = self.parse(detail, cell)
            if detail.one and len(names) > 1:
                names, ignored = (), (*ignored, " and ".join(names))
            if ignored:
                self._ignored.update(ignored)
                self._unclear[detail.id] = detail
            answers[detail.id] = names if detail.many else "".join(names)
        return {id_: answer for id_, answer in answers.items() if answer}

    def parse(self, detail: Detail, cell: object) -> Parsed:
        """Find the choices in a cell. Hate's details also go by the usual words for them."""
        if self._is_hate and detail.id in VOCABULARIES:
            return VOCABULARIES[detail.id].parse(cell)
        known = {_plain(words): name for name, shown in detail.choices.items() for words in (shown, name)}
        names: set[str] = set()
        ignored = []
        for text in flatten(cell):
            for phrase in [text] if _plain(text) in known else re.split(r"[,;|\n]", text):
                # Our own tables put spaces between names.
                parts = [phrase] if _plain(phrase) in known else re.split(r"[\s/&+]+", phrase.strip())
                if all(_plain(part) in known for part in parts):
                    names.update(known[_plain(part)] for part in parts)
                elif not says_nothing(phrase):
                    ignored.append(phrase.strip("[](){}'\" "))
        return Parsed(tuple(name for name in detail.choices if name in names), tuple(ignored))

    def report(self) -> None:
        """Tell the user which words were not understood, if any."""
        if self._ignored:
            words = list_some([repr(word) for word, _ in self._ignored.most_common()], 20)
            choices = (f"For {id_} they are {', '.join(one.choices)}." for id_, one in self._unclear.items())
            say(f"Passed over these words, which are not among the choices: {words}. {' '.join(choices)}")


def _plain(words: str) -> str:
    """Fold a choice to one spelling. A spreadsheet's 2.0 is 2."""
    return squeezed(re.sub(r"(?<=\d)[.,]0+$", "", words.strip()))
