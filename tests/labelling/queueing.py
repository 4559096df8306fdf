"""A bot's entries, and the owners who decide them, without a server."""

import json
import secrets
from dataclasses import replace

from meme_models.labelling.actions.moderator import Choice, version_of
from meme_models.labelling.actions.owner import OwnerActions
from meme_models.labelling.actions.service import Account
from meme_models.labelling.importing.finds import GivenInfo
from meme_models.labelling.importing.placing import place_known_file
from meme_models.labelling.queue.decisions import decisions_after
from meme_models.labelling.store.events import FileInfo, Queued
from meme_models.policies import HATE
from meme_models.scoring.rows import make_row
from tests.labelling.support import imported, meme_id, picture_of

BOT = "key bot"


def entry(meme, ref, score=0.5, **fields):
    verdict = "hateful" if score >= 0.66 else "review"
    row = make_row(
        HATE, path=ref, score=score, verdict=verdict, reason="It may.", text="", targets=[], attacks=[]
    )
    given = {"caller": BOT, "name": ref, "row": json.dumps(row), "flagged": verdict == "hateful"} | fields
    return Queued(meme=meme, ref=ref, score=score, **given)


def queue_memes(store, scores, at=None, picture=picture_of, first=0):
    """Queue a made-up meme for each score, under the refs "post 0" and so on. Gives their ids."""
    numbers = range(first, first + len(scores))
    with store.transaction():
        start = at or store.reserve_time(len(scores))
        for number, score in zip(numbers, scores, strict=True):
            added = replace(imported(number, from_queue=True), at=start + number - first)
            store.merge([added, entry(added.meme, f"post {number}", score, at=added.at)])
            store.pictures.add(added.meme, picture(added.meme))
    return list(map(meme_id, numbers))


def post_again(store, meme, ref, **fields):
    place_known_file(
        store, FileInfo(sha256=meme, from_queue=True), GivenInfo(entry=entry(meme, ref, **fields))
    )


def feed(service, caller=BOT, cursor=0):
    """Each decision that a bot is given, with its refs."""
    page = decisions_after(service.pool, cursor, caller, lag_seconds=0)
    return [(one["decision"], *one["refs"]) for one in page.decisions]


class Owner:
    def __init__(self, service, name):
        self.store = service.store
        self.actions = OwnerActions(service, Account(f"id:{name}", name, owner=True, trusted=True))
        self.moderator = self.actions.moderator("a browser")

    def holds(self):
        return self.moderator.deal(True).holds

    def choice(self, meme, choice):
        """As a page that shows the meme now would send it."""
        (state,) = self.store.states_of([meme])
        seen = {"after": version_of(state), "through": state.queue.entries[-1].at}
        return Choice(id=secrets.token_hex(8), meme=meme, choice=choice, **seen)

    def send(self, choice):
        return self.moderator.decide(choice)["status"]

    def decide(self, meme, choice):
        assert self.send(self.choice(meme, choice)) != "refused"
