"""Votes that were made elsewhere, matched to the pool's memes by file name."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from meme_models.common.errors import MemeModelsError
from meme_models.datasets.details import DetailReader
from meme_models.datasets.file_names import FileNames, Match
from meme_models.datasets.labels import LabelOptions, normalise_id, normalise_voter, parse_label
from meme_models.labelling.consensus.vote_files import TableVote, read_votes_on_memes
from meme_models.labelling.keys import Key
from meme_models.labelling.pool import Pool
from meme_models.labelling.store.events import Undo, Vote, vote_details
from meme_models.labelling.store.store import Store
from meme_models.runtime.threads import batches

_BATCH_SIZE = 200
_VotesByMemeAndVoter = Mapping[tuple[str, str], list[tuple[TableVote, Vote]]]


@dataclass
class VotesOutcome:
    """The totals of a vote import. `left_out` is by cause. `doubles` were under a name's second spelling."""

    added: int = 0
    known: int = 0
    doubles: int = 0
    left_out: dict[str, int] = field(default_factory=lambda: defaultdict(int))

    def __str__(self) -> str:
        left_out = sum(self.left_out.values())
        doubles = f"; {self.doubles} that counted a voter twice were taken back" * bool(self.doubles)
        return f"{self.added} votes added, {self.known} already in the pool, {left_out} left out{doubles}"


def import_votes(pool: Pool, path: Path, options: LabelOptions) -> VotesOutcome:
    """Add a table of votes to the pool, or none if a label cannot be read. One name is always one voter."""
    if (problem := pool.key_problem()) or not pool.key:
        raise MemeModelsError(f"Votes cannot be added. {problem}")
    store, key, outcome, policy = pool.store, pool.key, VotesOutcome(), pool.store.policy()
    options, details = replace(options, policy=policy), DetailReader(policy, policy.details)
    rows, spellings = read_votes_on_memes(path, options, details.columns)
    matches = FileNames(store.memes.file_names()).match(str(read.task) for read in rows)
    pseudonyms = {voter: _pseudonyms(store, key, voter, typed) for voter, typed in spellings.items()}
    cast: _VotesByMemeAndVoter = defaultdict(list)
    for read in rows:
        task, cells = str(read.task), read.row.cells
        where = f"{path}, the vote on {task}"
        label = policy.classes[parse_label(read.label, where, options, read.row.found["label"])]
        memes, contested = Match({task}) if store.memes.state(task) else matches[task]
        if read.voter.startswith(f"{key.fingerprint}-"):
            outcome.left_out["they were made in this pool"] += 1
        elif len(memes) > 1:
            outcome.left_out[f"{task} names {len(memes)} memes; put its folder before it"] += 1
        elif not memes:
            outcome.left_out[f"no meme in the pool is named {task}"] += 1
        elif contested:
            outcome.left_out[f"the meme that {task} may name fits another name in the table too"] += 1
        else:
            answers = vote_details(policy.is_hate, details.read(cells) if label == policy.classes[1] else {})
            vote = Vote(meme=min(memes), annotator=pseudonyms[read.voter][0], label=label, details=answers)
            cast[vote.meme, read.voter].append((read, vote))
    details.report()
    if not options.voter_column:
        _check_user_column(store, key, path, cast)

    for batch in batches(cast.items(), _BATCH_SIZE):
        with store.transaction():
            for (_, voter), votes in batch:
                if len({vote.label for _, vote in votes}) > 1:
                    tasks = " and ".join(str(read.task) for read, _ in votes)
                    outcome.left_out[f"{tasks} are one meme, and one voter gave it both labels"] += len(votes)
                    continue
                is_new, doubles = _record_vote(store, votes[-1][1], pseudonyms[voter])
                if is_new:
                    store.notes.set("key", key.fingerprint)
                outcome.added += is_new
                outcome.doubles += doubles
                outcome.known += len(votes) - is_new
    return outcome


def _legacy_pseudonym(key: Key, name: str) -> str:
    """Return the pseudonym of a name taken letter for letter, as older pools hold it."""
    return key.pseudonym(f"elsewhere:{name}")


def _pseudonyms(store: Store, key: Key, voter: str, spellings: Iterable[str]) -> list[str]:
    """List the pseudonyms that the pool knows a voter by, blocked ones first, or else a new one.

    A pseudonym cannot be turned back into its name, so the likely spellings are tried.
    """
    typed = sorted({*spellings, voter, voter.upper(), voter.title(), voter.capitalize()})
    own, blocked = key.pseudonym(f"voter:{voter}"), store.log.blocked()
    known = filter(store.log.has_annotator, [own, *(_legacy_pseudonym(key, name) for name in typed)])
    return sorted(known, key=lambda who: who not in blocked) or [own]


def _current_vote(store: Store, meme: str, who: str) -> Vote | None:
    """Return an annotator's vote on a meme, unless a later undo or report has replaced it."""
    answers = store.log.answers_to(meme, who)
    return answers[-1] if answers and isinstance(answers[-1], Vote) else None


def _record_vote(store: Store, vote: Vote, pseudonyms: list[str]) -> tuple[bool, int]:
    """Make this the voter's one vote on its meme. Return whether it is new, and how many doubles went."""
    standing = [found for who in pseudonyms if (found := _current_vote(store, vote.meme, who))]
    for double in standing[1:]:
        store.record(Undo(meme=vote.meme, annotator=double.annotator))
    if is_new := not standing or standing[0].to_data() != vote.to_data():
        store.record(replace(vote, annotator=standing[0].annotator) if standing else vote)
    return is_new, len(standing[1:])


def _check_user_column(store: Store, key: Key, path: Path, cast: _VotesByMemeAndVoter) -> None:
    """Refuse to add a file again whose votes the pool holds under the names in its `user` column.

    That column once outranked `annotator_name` and the like. Only the owner knows who those users are.
    """
    held, voters, blocked = set(), "", store.log.blocked()
    for (meme, _), votes in cast.items():
        for read, _ in votes:
            user = read.row.cells["user"]
            if user is None or (meme, normalise_voter(user)) in cast:
                continue
            who, voters = _legacy_pseudonym(key, normalise_id(user)), read.row.found.get("worker", "")
            if who not in blocked and _current_vote(store, meme, who):
                held.add(f"{user} as No name ({who[-6:]})")
    if held:
        raise MemeModelsError(
            f"{path}: the voters are in the column {voters!r}, but the pool has votes on these memes by "
            f"the names in its column 'user': {', '.join(sorted(held)[:20])}. If those are the same votes, "
            f"use --voter-column user. If they only posted the memes, block them on the Manage tab and "
            f"import again. If they are other voters, use --voter-column {shlex.quote(voters)}."
        )
