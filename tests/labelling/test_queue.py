import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from meme_models.common.rates import Rate
from meme_models.common.refusals import Forbidden, NotFound, Refused
from meme_models.labelling.actions.service import Account
from meme_models.labelling.consensus import stats
from meme_models.labelling.consensus.results import read_results
from meme_models.labelling.queue.assignment import LEASE_SECONDS
from tests.labelling.crowd import filled_service, run_crowd
from tests.labelling.support import (
    NO_LIMITS,
    Annotator,
    add_memes,
    entry,
    managing,
    open_service,
    report,
    undo,
)


def people(service, count):
    return [Annotator(service, f"person {number}") for number in range(count)]


@pytest.mark.parametrize(
    ("labels", "asked", "state"),
    [
        (["hateful"] * 7, 3, "finished"),
        (["hateful", "not-hateful"] + ["hateful"] * 5, 5, "finished"),
        (["hateful", "unsure"] + ["hateful"] * 5, 4, "finished"),
        (["unsure"] * 7, 5, "finished"),
        (["skip"] + ["hateful"] * 6, 4, "finished"),
        (["skip"] * 7, 3, "skipped"),
    ],
)
def test_three_people_see_a_meme_and_five_where_they_disagree(service, labels, asked, state):
    (meme,) = add_memes(service.store, [0])
    cards = [person.vote(label) for person, label in zip(people(service, 7), labels, strict=True)]
    assert sum(card is not None for card in cards) == asked
    assert service.store.memes.state(meme) == state


def test_a_meme_is_wanted_or_settled_or_in_disputes_and_never_the_first_two_at_once(service):
    draw, owner = random.Random(0), managing(service)
    add_memes(service.store, range(60))
    for person in people(service, 8):
        while person.vote(draw.choice(["hateful", "hateful", "not-hateful", "unsure", "skip"])):
            pass
        disputes = service.stats.fresh()["disputes"]
        for result in read_results(service.store):
            wanted = result.state in ("fresh", "started")
            assert not (wanted and result.is_settled)
            assert wanted or result.is_settled or result.meme in disputes
    assert owner.memes("disputes", "", 0)["memes"][0]["stuck"]


def disputes(service):
    return {card["meme"]: card["no_voters"] for card in managing(service).memes("disputes", "", 0)["memes"]}


def test_a_meme_is_in_disputes_while_no_admitted_person_can_vote_on_it(service):
    (plain,) = add_memes(service.store, [0])
    (avoided,) = add_memes(service.store, [1], caption="a religious joke")
    assert not disputes(service)
    ann, bob = people(service, 2)
    for person in (ann, bob):
        person.annotating.set_preferences(person.account, avoid=["religion"])
    assert disputes(service) == {avoided: True}
    ann.vote_on_all()
    assert plain not in disputes(service)
    bob.vote_on_all()
    assert disputes(service) == {plain: True, avoided: True}
    assert managing(service).overview()["status"]["disputes"] == 2

    cat = Annotator(service, "cat")
    assert not disputes(service)
    managing(service).block(cat.id, True)
    managing(service).rule(avoided, "not-hateful")
    assert disputes(service) == {plain: True}
    managing(service).block(cat.id, False)
    cat.annotating.withdraw(cat.account)
    assert disputes(service) == {plain: True}


def test_someone_whom_closing_the_pool_shut_out_is_not_waited_for(service):
    (meme,) = add_memes(service.store, [0])
    ann, owner, visitor = Annotator(service, "ann"), managing(service), Account("id:visitor", "visitor")
    ann.vote()
    owner.set_rules(open=True, votes_per_meme=3)
    ann.annotating.consent(visitor)
    assert not disputes(service)
    owner.set_rules(open=False, votes_per_meme=3)
    assert disputes(service) == {meme: True}
    owner.admit(service.pseudonym(visitor))
    assert not disputes(service)


def test_an_answer_from_an_older_window_is_refused_and_not_ignored(service):
    (meme,) = add_memes(service.store, [0])
    ann = Annotator(service, "ann")
    (older,), (newer,) = ann.cards(), ann.cards()
    assert ann.send(entry(newer)) == ["saved"]
    assert "another window" in ann.annotating.recalled_cards(ann.account, [older["token"]])[meme]
    assert not ann.annotating.recalled_cards(ann.account, [newer["token"]])
    assert ann.send(entry(older, "hateful"), undo(older)) == ["refused"] * 2
    assert read_results(service.store)[0].counts == {"not-hateful": 1}


def test_a_meme_that_is_taken_out_is_recalled_and_an_answer_to_it_is_told_so(service):
    add_memes(service.store, range(2))
    ann, bob = people(service, 2)
    down, reported = ann.cards()
    ann.send(entry(reported))
    bob.send(*(report(card) for card in bob.cards() if card["meme"] == reported["meme"]))
    managing(service).take_down(down["meme"])
    assert len(ann.annotating.recalled_cards(ann.account, [down["token"], reported["token"]])) == 2
    voted, undone = ann.annotating.submit(ann.account, [entry(down), undo(reported)])
    assert "taken down" in voted["reason"] and "earlier answer stands" in undone["reason"]
    assert reported["meme"] not in managing(service).votes_csv()
    managing(service).dismiss_reports(reported["meme"])
    assert reported["meme"] in managing(service).votes_csv()


def test_a_ruling_that_gold_would_outrank_is_refused(service):
    (meme,) = add_memes(service.store, [0])
    managing(service).set_gold(meme, "hateful")
    with pytest.raises(Refused, match="outranks"):
        managing(service).rule(meme, "not-hateful")


def test_a_caption_is_replaced_only_when_two_people_agree(service):
    (meme,) = add_memes(service.store, [0], caption="as read")
    for person, expected in zip(people(service, 2), ["as read", "corrected"], strict=True):
        person.vote(caption="corrected")
        (card,) = managing(service).memes("all", meme, 0)["memes"]
        assert (card["caption"], card["as_read"]) == (expected, "as read")


@pytest.mark.slow
def test_a_large_pools_figures_are_the_same_from_another_process_and_follow_a_ruling(service, monkeypatch):
    first, _ = add_memes(service.store, range(2))
    for person, label in zip(people(service, 2), ["hateful", "not-hateful"], strict=True):
        person.vote_on_all(label)
    owner = managing(service)
    here = owner.overview()
    monkeypatch.setattr(stats, "LARGE_POOL", 0)
    monkeypatch.setattr(stats, "read_results", None)
    assert owner.overview() == here
    assert owner.memes("disputes", "", 0)["total"] == 2
    owner.rule(first, "hateful")
    assert owner.memes("disputes", "", 0)["total"] == 1


def test_a_vote_is_taken_while_another_thread_reads_a_snapshot(service):
    add_memes(service.store, [0])
    ann = Annotator(service, "ann")
    with ThreadPoolExecutor(1) as other, service.store.snapshot():
        assert not read_results(service.store)
        assert other.submit(ann.vote).result(timeout=30)
        assert not read_results(service.store)
    assert read_results(service.store)


def test_an_abandoned_meme_returns_and_a_late_vote_is_kept(service, monkeypatch):
    now = [0]
    monkeypatch.setattr("meme_models.labelling.queue.assignment.monotonic", lambda: now[0])
    add_memes(service.store, [0])
    *holders, fourth = people(service, 4)
    late = holders[0].cards()[0]
    assert all(holder.cards() for holder in holders)
    assert not fourth.cards()
    now[0] += LEASE_SECONDS
    assert fourth.vote()
    assert holders[0].send(entry(late)) == ["saved"]
    assert len(read_results(service.store)[0].votes) == 2


def test_started_memes_come_first_then_the_least_sure(service):
    by_doubt = [
        add_memes(service.store, [n], score=score)[0] for n, score in enumerate([0.5, 0.4, 0.7, 0.1, 0.99])
    ]
    ann, bob = people(service, 2)
    assert ann.vote_on_all() == by_doubt
    add_memes(service.store, [9], score=0.5)
    assert set(bob.vote_on_all()[:5]) == set(by_doubt)


def test_held_out_and_gold_memes_are_mixed_in_unmarked(service):
    add_memes(service.store, range(400), keyword="sexist", noisy_label="hateful")
    held_out = set(add_memes(service.store, range(400, 600), held_out=True, score=1.0))
    gold = set(add_memes(service.store, range(600, 700)))
    for meme in gold:
        managing(service).set_gold(meme, "hateful")
    service.queue._random.seed(0)
    ann = Annotator(service, "ann")
    cards = [ann.vote() for _ in range(300)]
    assert 35 < sum(card["meme"] in held_out for card in cards) < 75
    assert 15 < sum(card["meme"] in gold for card in cards) < 45
    assert {frozenset(card) for card in cards} == {frozenset({"meme", "caption", "token"})}
    (measured,) = managing(service).overview()["people"]
    assert measured["quality"]["gold"] == sum(card["meme"] in gold for card in cards)
    assert measured["quality"]["gold_right"] == 0


def test_undo_gives_the_meme_back_and_the_latest_answer_counts(service):
    add_memes(service.store, [0])
    ann, bob, cat, dan = people(service, 4)
    assert bob.vote() and cat.vote()
    card = ann.vote()
    assert ann.send(undo(card)) == ["saved"]
    assert not dan.cards()
    assert ann.send(entry(card, "unsure", revision=2), undo(card), entry(card)) == ["saved"] * 3
    assert read_results(service.store)[0].counts == {"not-hateful": 2, "unsure": 1}
    assert ann.send(entry(card, "hateful", revision=2)) == ["refused"]


def test_topics_are_avoided_by_keyword_and_by_earlier_votes(service):
    add_memes(service.store, [0])
    ann, bob = people(service, 2)
    ann.vote("hateful", targets=["religion"])
    add_memes(service.store, [1], keyword="sexist memes")
    plain = add_memes(service.store, [2], keyword="food")
    bob.cards()
    bob.annotating.set_preferences(bob.account, avoid=["sex", "religion"])
    assert bob.vote_on_all() == plain


def test_a_report_hides_a_meme_until_the_owner_decides_and_is_capped(tmp_path):
    service = open_service(tmp_path, limits=NO_LIMITS._replace(reports=1))
    add_memes(service.store, range(2))
    ann, bob = people(service, 2)
    first, second = ann.cards()
    held = next(card for card in bob.cards() if card["meme"] == first["meme"])
    assert ann.send(report(first), report(second)) == ["saved", "refused"]
    assert bob.memes() == [second["meme"]]
    with pytest.raises(NotFound):
        bob.annotating.picture(bob.account, held["token"])
    managing(service).dismiss_reports(first["meme"])
    assert first["meme"] in bob.memes()
    assert ann.memes() == [second["meme"]]
    assert bob.send(report(held)) == ["saved"]
    assert service.store.memes.state(first["meme"]) == "reported"


def test_a_block_discounts_votes_and_outlives_a_withdrawal(service):
    (meme,) = add_memes(service.store, range(1))
    ann, bob, cat, dan = people(service, 4)
    card = ann.vote()
    assert bob.vote() and cat.vote()
    managing(service).block(ann.id, True)
    assert dan.memes() == [meme]
    assert ann.send(entry(card, revision=1)) == ["refused"]
    ann.annotating.withdraw(ann.account)
    with pytest.raises(Forbidden, match="stopped"):
        ann.annotating.consent(ann.account)


def test_a_withdrawn_vote_cannot_be_resent_but_the_person_can_start_again(service):
    add_memes(service.store, [0])
    ann = Annotator(service, "ann")
    card = ann.vote()
    ann.annotating.withdraw(ann.account)
    assert ann.send(entry(card)) == ["erased"]
    assert managing(service).overview()["people"] == []
    assert Annotator(service, "ann").vote("unsure")
    assert read_results(service.store)[0].counts == {"unsure": 1}


def test_a_vote_needs_its_own_lease_and_a_whole_answer(service, tmp_path):
    add_memes(service.store, [0])
    ann, bob = people(service, 2)
    card = ann.cards()[0]
    elsewhere = open_service(tmp_path / "elsewhere", key="another key, long enough")
    add_memes(elsewhere.store, [0])
    bad = [
        entry(bob.cards()[0]),
        entry(Annotator(elsewhere, ann.account.name).cards()[0]),
        entry({"token": card["token"][1:]}),
        {"action": "withdraw", "token": card["token"]},
        entry(card, "hateful", targets=[]),
        entry(card, targets=["race"]),
        entry(card, "brilliant"),
        entry(card, note="x" * 2001),
        entry(card, note="\ud800"),
        entry(card, revision=10**20),
        None,
    ]
    assert ann.send(*bad, entry(card)) == ["refused"] * len(bad) + ["saved"]


def test_an_annotator_is_slowed_without_losing_a_vote(tmp_path):
    service = open_service(tmp_path, limits=NO_LIMITS._replace(memes=Rate(burst=4, per_minute=0)))
    add_memes(service.store, range(10))
    ann, bob = people(service, 2)
    assert len(ann.vote_on_all()) == 4
    assert ann.annotating.next_cards(ann.account)["too_fast"]
    assert bob.vote()


def test_a_simultaneous_crowd_gets_no_repeat_or_surplus_and_loses_nothing(tmp_path):
    outcome = run_crowd(filled_service(tmp_path, 1000), annotators=12, votes_each=30)
    assert outcome == {"cast": 360, "repeats": 0, "over_assigned": 0, "lost": 0}
