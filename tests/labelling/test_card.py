"""A card claims what happened in its pool, and nothing else."""

import re

import pytest

from meme_models.labelling.export.dataset import contents
from meme_models.labelling.splits import HELD_OUT_SHARE, is_sampled
from meme_models.labelling.store.events import Block, Gold, Guidelines, Rules, Ruling, Takedown, Vote
from tests.labelling.support import Annotator, add_memes, meme_id

CLAIMS = {
    "extra voters": "more people|two more",
    "doubt": "least sure",
    "Pinterest": "Pinterest|pin address",
    "Pinterest's search": "bans searches",
    "keywords": "keyword",
    "gold": "gold",
    "consent": "agreed to",
    "guidelines": "Guidelines",
    "imported votes": "made elsewhere",
    "imported labels": "came with",
    "rulings": "ruling",
    "consensus": "Dawid-Skene",
    "blocks": "blocked",
    "takedowns": "taken down",
    "test by hash": "`test`.* hash",
    "given test": "test split of",
    "notes": "annotators' notes",
}
ON_THE_PAGE = {"consent", "guidelines", "consensus"}


def card_of(service, public=True):
    return " ".join(dict(contents(service.pool, public)[1])["README.md"].decode().split())


def claims(service, public=True):
    card = card_of(service, public)
    return {claim for claim, words in CLAIMS.items() if re.search(words, card)}


def people(service, count):
    return [Annotator(service, f"person {number}") for number in range(count)]


@pytest.mark.parametrize("public", [True, False])
def test_a_pool_that_nobody_has_labelled_claims_nothing(service, public):
    add_memes(service.store, range(2))
    assert claims(service, public) == set()


def test_one_person_who_labelled_their_own_files(service):
    add_memes(service.store, range(3))
    service.store.record(Rules(votes_per_meme=1))
    Annotator(service, "ann").vote_on_all()
    assert claims(service) == ON_THE_PAGE
    assert "skips included: 1 (3 memes)." in card_of(service)


def test_a_release_claims_no_licence_for_votes_that_were_made_elsewhere(service):
    (meme,) = add_memes(service.store, [0])
    Annotator(service, "ann").vote()
    assert "license: cc-by-4.0" in card_of(service)
    service.store.merge([Vote(at=2, meme=meme, annotator="elsewhere", label="hateful")])
    assert "license: other" in card_of(service)


def test_extra_voters_are_those_whom_a_disagreement_called_in(service):
    add_memes(service.store, range(2))
    first, *others = people(service, 5)
    first.vote("hateful")
    for person in (first, *others):
        person.vote_on_all()
    assert claims(service) == ON_THE_PAGE | {"extra voters"}
    for quorum in (3, 1):
        service.store.record(Rules(votes_per_meme=quorum))
        assert "1 meme went to more people" in card_of(service)


def test_doubt_chose_the_memes_only_if_some_were_passed_over(service):
    service.store.record(Rules(votes_per_meme=1))
    add_memes(service.store, [0], score=0.5)
    add_memes(service.store, [1], score=0.99)
    Annotator(service, "ann").vote()
    assert claims(service) == ON_THE_PAGE | {"doubt"}
    Annotator(service, "ann").vote()
    assert claims(service) == ON_THE_PAGE


def test_memes_with_no_score_were_not_chosen_by_doubt(service):
    add_memes(service.store, range(3), score=None)
    Annotator(service, "ann").vote()
    assert "doubt" not in claims(service)


def test_imported_votes_had_no_consent_guidelines_or_queue(service):
    voted, _ = add_memes(service.store, range(2))
    for number, label in enumerate(["hateful", *["not-hateful"] * 4]):
        service.store.record(Vote(meme=voted, annotator=f"elsewhere {number}", label=label))
    assert claims(service) == {"imported votes", "consensus"}


@pytest.mark.parametrize(
    ("facts", "claimed"),
    [
        ({"keyword": "funny"}, {"keywords"}),
        ({"address": "https://www.pinterest.com/pin/1/"}, {"Pinterest"}),
        (
            {"address": "https://www.pinterest.com/pin/1/", "keyword": "funny"},
            {"Pinterest", "keywords", "Pinterest's search"},
        ),
    ],
)
def test_where_the_memes_came_from(service, facts, claimed):
    add_memes(service.store, [0], **facts)
    add_memes(service.store, [1])
    assert claims(service) == claimed
    assert "1 of the 2 memes" in card_of(service)


@pytest.mark.parametrize(
    ("event", "claim"),
    [
        (Ruling(meme=meme_id(0), label="hateful"), "rulings"),
        (Ruling(meme=meme_id(0), label="hateful", source="import", origin="secret"), "imported labels"),
        (Gold(meme=meme_id(0), label="hateful"), "gold"),
        (Takedown(meme=meme_id(0), spared=()), "takedowns"),
    ],
)
def test_each_decision_is_claimed_alone(service, event, claim):
    add_memes(service.store, range(2))
    service.store.record(event)
    assert claims(service) == {claim} and "secret" not in card_of(service)


@pytest.mark.parametrize("by_hash", [True, False])
def test_how_the_test_split_came_about(service, by_hash):
    number = next(n for n in range(99) if is_sampled("held-out", meme_id(n), HELD_OUT_SHARE) == by_hash)
    (meme,) = add_memes(service.store, [number], held_out=True)
    service.store.record(Ruling(meme=meme, label="hateful"))
    assert claims(service) == {"rulings", "test by hash" if by_hash else "given test"}


def test_the_guidelines_are_those_that_people_voted_under(service):
    add_memes(service.store, range(2), score=None)
    ann, bob = people(service, 2)
    ann.vote(note="hm")
    service.store.record(Guidelines(version=2, text="Second thoughts."))
    bob.vote()
    service.store.record(Guidelines(version=3, text="Unread rules."))
    card = card_of(service)
    assert "A meme is hateful when" in card and "Second thoughts." in card and "Unread" not in card
    service.store.record(Block(annotator=bob.id, blocked=True))
    assert claims(service, public=False) == {"consent", "guidelines", "blocks", "notes"}
