"""A meme's state, worked out from its events alone. The queue, the Manage tab and exports all read it."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace

from meme_models.labelling.store import events
from meme_models.labelling.store.policy_history import PolicyVersion
from meme_models.labelling.store.queue_state import QueueState
from meme_models.labelling.vocabulary import ABSTENTIONS, SKIP
from meme_models.policies import Policy
from meme_models.policies.policy import names_in

STATES = ("fresh", "started", "finished", "skipped", "gold", "reported", "private")
FRESH, STARTED, FINISHED, SKIPPED, GOLD, REPORTED, PRIVATE = STATES
EXTRA_VOTES = 2

# What an annotator may ask not to see, under any policy. Their order is that of the bits of a stored mask.
TOPICS = {
    "race": "Race",
    "ethnicity": "Ethnicity or nationality",
    "religion": "Religion",
    "sex": "Sex",
    "gender-identity": "Gender identity",
    "sexuality": "Sexuality",
    "disability": "Disability",
}
_TOPIC_WORDS = {
    "race": r"races?|racis\w+|racial\w*|blacks?|whites?|asians?|africans?",
    "ethnicity": r"ethnic\w*|nationalit\w+|xenophob\w+|(?:im)?migra\w+|refugees?|foreigners?|mexicans?|arabs?"
    r"|chinese|indians?|latin[oa]s?|jews?|jewish",
    "religion": r"religio\w+|islam\w*|muslims?|jews?|jewish|antisemit\w+|christian\w*|catholics?|hindu\w*"
    r"|sikhs?|buddhis\w+|atheis\w+|jesus|allah",
    "sex": r"sexis\w+|misogyn\w+|misandr\w+|feminis\w+|wom[ae]n|men|girls?|wi(?:fe|ves)|females?|rape\w*",
    "gender-identity": r"trans|transgender\w*|transphob\w+|non-?binary|pronouns?|genders?|lgbt\w*",
    "sexuality": r"gays?|lesbians?|bisexuals?|homo(?:sexual|phob)\w+|homosexual|queer|lgbt\w*",
    "disability": r"disab\w+|ableis\w+|autis\w+|wheelchairs?|handicap\w*|deaf|blind|syndrome",
}
_PATTERN = re.compile("|".join(rf"\b(?:{words})\b" for words in _TOPIC_WORDS.values()))


@dataclass
class MemeState:
    """What is known of one meme. `votes` are each person's latest, unless the person is blocked."""

    meme: str
    policy: Policy
    quorum: int
    imports: list[events.Import]
    votes: list[events.Vote]
    blocked_votes: list[events.Vote]
    reports: list[events.Report]
    under_review: bool
    ruling: events.Ruling | None
    gold: str | None
    suggestion: events.Suggestion | None = None
    queue: QueueState = field(default_factory=QueueState)

    @property
    def is_private(self) -> bool:
        """Whether it came only through the shared queue, so that no volunteer or release may have it."""
        return all(event.file_info.from_queue for event in self.imports)

    @property
    def facts(self) -> events.Facts:
        """The latest revision of the facts. The meme is held out if any import said so."""
        facts = max(self.imports, key=lambda event: event.facts.revision or 0).facts
        if not facts.held_out and any(event.facts.held_out for event in self.imports):
            return replace(facts, held_out=True)
        return facts

    @property
    def files(self) -> list[events.FileInfo]:
        return [event.file_info for event in self.imports]

    @property
    def counts(self) -> Counter[str]:
        """The number of votes for each label."""
        return Counter(vote.label for vote in self.votes)

    @property
    def decided_votes(self) -> list[events.Vote]:
        """The votes for one of the two answers, without the unsure ones and the skips."""
        return [vote for vote in self.votes if vote.label not in ABSTENTIONS]

    @property
    def disputed(self) -> bool:
        return len({vote.label for vote in self.decided_votes}) > 1

    @property
    def owners_decision(self) -> events.Ruling | None:
        """The ruling or gold label that overrides the votes. Gold wins, whichever came last."""
        if self.gold:
            return events.Ruling(meme=self.meme, label=self.gold, source=events.Gold.kind)
        return self.ruling if self.ruling and self.ruling.label else None

    @property
    def wanted(self) -> int:
        """How many more votes the queue asks for."""
        return votes_wanted([vote.label for vote in self.votes if vote.label != SKIP], self.quorum)

    @property
    def sureness(self) -> float:
        """Its place among fresh memes, lowest first: where two models disagree, and then where one is unsure.

        The held-out share comes in the order of its ids, which no model chose.
        """
        facts, theirs = self.facts, self.suggestion and self.suggestion.chance / 100
        known = [score for score in (facts.score, theirs) if isinstance(score, float)]
        if facts.held_out or not known:
            return 0
        return min(known) - max(known) if min(known) < 0.5 <= max(known) else abs(known[0] - 0.5)

    @property
    def state(self) -> str:
        """Where the meme stands in the queue: one of `STATES`."""
        if self.under_review:
            return REPORTED
        if self.is_private:
            return PRIVATE
        if self.gold:
            return GOLD
        if self.owners_decision or not self.wanted:
            return FINISHED
        if self.counts[SKIP] >= self.quorum:
            return SKIPPED
        return STARTED if self.votes else FRESH

    @property
    def is_settled(self) -> bool:
        """Whether it has a label: the owner's, or that of enough untied votes once no more are wanted."""
        counts, (negative, positive) = self.counts, self.policy.classes
        enough = len(self.decided_votes) >= self.quorum and counts[positive] != counts[negative]
        return bool(self.owners_decision) or (enough and not self.wanted)

    @property
    def is_stuck(self) -> bool:
        """Whether it has left the queue with no label, so that only a ruling can give it one."""
        return self.state in (FINISHED, SKIPPED) and not self.is_settled

    @property
    def awaits_ruling(self) -> bool:
        """Whether an owner should decide it: it is stuck, or its votes differ and nobody has ruled."""
        return self.is_stuck or (self.disputed and not self.owners_decision and not self.under_review)

    @property
    def answers(self) -> dict[str, events.Vote | events.Report]:
        """Each person's latest vote, or else their report. They are not shown this meme again."""
        given: list[events.Vote | events.Report] = [*self.reports, *self.blocked_votes, *self.votes]
        return {answer.annotator: answer for answer in given}

    @property
    def topics(self) -> int:
        """A bit mask of the topics that the meme's words, keywords and votes suggest."""
        words = " ".join(
            text or ""
            for found in self.imports
            for text in (found.file_info.keyword, found.file_info.description, found.facts.caption)
        )
        answers = (answer for vote in self.votes + self.blocked_votes for answer in vote.details.values())
        return topic_mask(topics_in(words).union(*map(names_in, answers)))


def votes_wanted(labels: Sequence[str], quorum: int) -> int:
    """Count the further votes that a meme needs. A dissent or "unsure" allows two beyond `quorum`."""
    room = quorum + EXTRA_VOTES - len(labels)
    decided = Counter(label for label in labels if label not in ABSTENTIONS)
    if len(decided) > 1 and len(labels) >= quorum:
        return max(room, 0)
    missing = quorum - (decided.total() if len(labels) >= quorum else len(labels))
    return max(min(missing, room), 0)


def state_of(
    meme: str, history: Iterable[events.Event], quorum: int, blocked: Container[str], asked: PolicyVersion
) -> MemeState:
    """Work out a meme's state from all of its events, given oldest first.

    `asked` is the pool's policy, dated from when it took up that question. An earlier score is dropped.
    So is an answer to another question, which a second copy of the pool may have taken meanwhile.
    """
    labels = {None, *ABSTENTIONS, *asked.policy.classes}
    imports: list[events.Import] = []
    latest: dict[str, events.Vote] = {}
    reports: list[events.Report] = []
    entries: list[events.Queued] = []
    decisions: list[events.Decision] = []
    dismissed: set[str] = set()
    ruling, gold, suggestion = None, None, None
    for event in history:
        match event:
            case events.Queued():
                entries.append(event)
            case events.Decision():
                decisions.append(event)
            case events.Vote() | events.Ruling() | events.Gold() if event.label not in labels:
                pass
            case events.Vote():
                latest.pop(event.annotator, None)  # So that the votes stay in order of time.
                latest[event.annotator] = event
            case events.Import() if event.at < asked.at:
                imports.append(replace(event, facts=replace(event.facts, score=None, model=None)))
            case events.Import():
                imports.append(event)
            case events.Share() if imports:
                imports[0] = replace(imports[0], file_info=replace(imports[0].file_info, from_queue=None))
            case events.Undo():
                latest.pop(event.annotator, None)
            case events.Report():
                reports.append(event)
            case events.Dismiss():
                dismissed.update(event.reports)
            case events.Ruling():
                ruling = event
            case events.Gold():
                gold = event.label
            case events.Suggestion() if event.question == asked.policy.id:
                suggestion = event
    queue = QueueState(entries, decisions)
    if (decided := queue.ruling) and decided.label in labels and not (ruling and ruling.at > decided.at):
        ruling = decided
    return MemeState(
        meme=meme,
        policy=asked.policy,
        quorum=quorum,
        imports=imports,
        votes=[vote for person, vote in latest.items() if person not in blocked],
        blocked_votes=[vote for person, vote in latest.items() if person in blocked],
        reports=reports,
        under_review=any(report.id not in dismissed for report in reports),
        ruling=ruling,
        gold=gold,
        suggestion=suggestion,
        queue=queue,
    )


def topic_mask(topics: Iterable[str]) -> int:
    """Pack topic names into the bit mask that the pool stores."""
    chosen = set(topics)
    return sum(1 << bit for bit, name in enumerate(TOPICS) if name in chosen)


def topics_in(text: str) -> set[str]:
    """Guess from its words which groups a text is about, so that annotators can avoid a topic."""
    found = set(_PATTERN.findall(text.casefold()))
    return {topic for word in found for topic, words in _TOPIC_WORDS.items() if re.fullmatch(words, word)}
