"""The shared queue in the pool: who gets what, what a decision settles, and what is erased."""

import csv
import io
import random
import time
from contextlib import closing

import pytest

from meme_models.common.errors import MemeModelsError
from meme_models.labelling.export.dataset import by_split, contents
from meme_models.labelling.queue import decisions
from meme_models.labelling.queue.decisions import DAY, decisions_after, erase_undecided
from meme_models.labelling.store import queue_index
from meme_models.labelling.store.queue_state import MAX_POSTS_SHOWN
from meme_models.labelling.store.store import Store
from meme_models.labelling.sync import shards
from tests.labelling.queueing import BOT, Owner, feed, post_again, queue_memes
from tests.labelling.support import (
    DATASET,
    Annotator,
    add_memes,
    all_events,
    open_service,
    rows,
    sync,
    text_ever_in,
)

LONG_AGO = time.time_ns() // 1000 - 31 * DAY


@pytest.fixture
def ana(service):
    return Owner(service, "ana")


@pytest.fixture
def ben(service):
    return Owner(service, "ben")


def label_of(service, meme):
    ruling = service.store.states_of([meme])[0].owners_decision
    return ruling and ruling.label


def test_the_worst_comes_first_nobody_shares_one_and_an_escalated_one_leads(service, ana, ben):
    mild, worst, bad, middling = queue_memes(service.store, [0.2, 0.9, 0.8, 0.5])
    assert (ana.holds(), ben.holds(), ana.holds()) == ([worst], [bad], [worst])
    assert ben.send(ben.choice(worst, "keep")) == "refused"
    ana.decide(worst, "violation")
    ben.decide(bad, "keep")
    assert ana.holds() == [middling] and ben.holds() == [mild]
    ben.decide(mild, "escalate")
    (later,) = queue_memes(service.store, [0.99], first=9)
    ana.decide(middling, "remove")
    assert ana.holds() == [mild] and ben.holds() == [later]
    assert set(ben.moderator.deal(True).others) == {mild, worst, bad, middling}


def test_a_claim_outlasts_a_restart_and_ends_when_it_is_given_up_or_not_renewed(
    tmp_path, service, ana, monkeypatch
):
    (meme,) = queue_memes(service.store, [0.5])
    assert ana.holds() == [meme]
    ben = Owner(open_service(tmp_path / "home"), "ben")
    assert ben.holds() == []
    ana.moderator.deal(False)
    monkeypatch.setattr(queue_index, "CLAIM_SECONDS", -1)
    assert ben.holds() == ana.holds() == [meme]


def test_only_keep_and_a_violation_are_rulings_and_undoing_one_takes_it_back(service, ana):
    memes = queue_memes(service.store, [0.5] * 4)
    for meme, choice in zip(memes, ("keep", "violation", "remove", "escalate"), strict=True):
        ana.decide(meme, choice)
    assert [label_of(service, meme) for meme in memes] == ["not-hateful", "hateful", None, None]
    ana.decide(memes[0], "remove")
    ana.decide(memes[1], "undo")
    assert [label_of(service, meme) for meme in memes] == [None] * 4 and ana.holds() == [memes[1]]
    assert feed(service) == [
        *(("keep", "post 0"), ("remove", "post 1"), ("remove", "post 2")),
        *(("remove", "post 0"), ("reopen", "post 1")),
    ]


def test_a_decision_counts_once_and_never_over_one_that_its_maker_did_not_see(service, ana, ben):
    (meme,) = queue_memes(service.store, [0.5])
    hers, his = ana.choice(meme, "keep"), ben.choice(meme, "violation")
    assert [ana.send(hers), ana.send(hers), ben.send(his)] == ["saved", "saved", "refused"]
    ben.decide(meme, "violation")
    assert ana.send(hers) == "saved" and feed(service) == [("keep", "post 0"), ("remove", "post 0")]
    steps = [(one["by"], one["action"], one["reversed"]) for one in ana.actions.history(meme)]
    assert steps == [
        (BOT, "Queued", False),
        ("ana", "Kept", True),
        ("ben", "Removed: breaks the policy", False),
    ]


def test_a_decision_settles_every_ref_but_no_post_that_was_not_on_screen(service, ana):
    (meme,) = queue_memes(service.store, [0.5])
    post_again(service.store, meme, "seen", post="look")
    choice = ana.choice(meme, "keep")
    for ref, post in (("seen", "look"), ("same words", "look"), ("no words", None), ("new words", "vermin")):
        post_again(service.store, meme, ref, post=post)
    post_again(service.store, meme, "another bot's", caller="key other")
    assert ana.send(choice) == "saved"
    assert feed(service) == [("keep", "post 0", "seen", "same words", "no words")]
    assert feed(service, "key other") == [("keep", "another bot's")] and feed(service, "key third") == []
    assert ana.holds() == [meme]
    for number in range(MAX_POSTS_SHOWN):
        post_again(service.store, meme, f"flood {number}", post=f"words {number}")
    ana.decide(meme, "remove")
    assert len(feed(service)[1]) == 1 + MAX_POSTS_SHOWN and ana.holds() == [meme]
    assert label_of(service, meme) == "not-hateful"


def test_removing_a_harmless_picture_for_its_post_is_no_ruling_on_it(service, ana):
    (meme,) = add_memes(service.store, [0])
    post_again(service.store, meme, "a post", post="vermin", post_alone=True)
    ana.decide(meme, "violation")
    assert label_of(service, meme) is None
    assert decisions_after(service.pool, 0, BOT, 0).decisions[0]["breaks_policy"]


def test_a_repost_follows_a_violation_and_a_ruling_on_manage_reaches_the_bot(service, ana, ben):
    (meme,) = queue_memes(service.store, [0.5])
    ana.decide(meme, "violation")
    post_again(service.store, meme, "repost")
    assert ana.holds() == [] and feed(service) == [("remove", "post 0"), ("remove", "repost")]
    ben.actions.rule(meme, "not-hateful")
    assert feed(service)[2:] == [("reopen", "post 0", "repost")] and ana.holds() == [meme]
    ben.actions.rule(meme, "hateful")
    assert feed(service)[3:] == [("remove", "post 0", "repost")] and ana.holds() == []
    rulings = [
        (one["by"], one["ruling"], one["reversed"]) for one in ana.actions.history(meme) if one["ruling"]
    ]
    assert rulings == [("ana", "hateful", True), ("ben", "not-hateful", True), ("ben", "hateful", False)]


def test_a_takedown_tells_the_bot_and_keeps_no_post(service, ana):
    (meme,) = queue_memes(service.store, [0.5])
    post_again(service.store, meme, "repost", post="a secret")
    ana.actions.take_down(meme)
    assert feed(service) == [("remove", "post 0", "repost")] and ana.holds() == []
    assert b"a secret" not in service.store.path.read_bytes()


def test_the_history_downloads_with_users_text_as_text(service, ana):
    meme, _ = queue_memes(service.store, [0.5, 0.5])
    post_again(service.store, meme, "=1+1", post='@a, "b"')
    ana.decide(meme, "keep")
    sheet = list(csv.DictReader(io.StringIO(ana.actions.history_csv(meme))))
    assert [(row["refs"], row["post"]) for row in sheet[1:]] == [("'=1+1", '\'@a, "b"'), ("post 0 =1+1", "")]
    assert len(ana.actions.history_csv(None).splitlines()) == 5


def test_a_bot_gets_each_decision_once_from_any_cursor(service, ana, monkeypatch):
    monkeypatch.setattr(decisions, "PAGE_SIZE", 3)
    for meme in queue_memes(service.store, [0.5] * 7):
        ana.decide(meme, "keep")
    got, cursor, more = [], 0, True
    while more:
        listed, cursor, more = decisions_after(service.pool, cursor, BOT, 0)
        got += listed
    assert [one["refs"] for one in got] == [[f"post {number}"] for number in range(7)]
    assert feed(service, cursor=int(got[5]["cursor"])) == [("keep", "post 6")] and not feed(
        service, cursor=cursor
    )


def test_queued_memes_reach_no_volunteer_or_release_until_an_owner_shares_them(service, ana):
    kept, waiting = queue_memes(service.store, [0.5, 0.5])
    post_again(service.store, kept, "a secret ref", post="a secret post")
    ana.decide(kept, "keep")
    volunteer = Annotator(service, "vi")
    assert volunteer.memes() == []
    assert [one.meme for split in by_split(service.pool).values() for one in split] == [kept]
    with pytest.raises(MemeModelsError, match="only the shared queue's"):
        contents(service.pool, public=True)
    for meme in (kept, waiting):
        ana.actions.share(meme)
    assert volunteer.memes() == [waiting]
    sizes, files = contents(service.pool, public=True)
    text = str([shards.read(file, name) if name.endswith("parquet") else file for name, file in files])
    assert sum(sizes.values()) == 2 and kept in text and "a secret" not in text


def test_what_nobody_decides_is_erased_everywhere_and_may_come_again(hub, instance):
    server, laptop = instance(), instance()
    stale, decided, reposted = queue_memes(server.store, [0.5] * 3, at=LONG_AGO)
    (public,) = add_memes(server.store, [7])
    ana = Owner(server, "ana")
    ana.decide(decided, "remove")
    ana.decide(stale, "escalate")
    post_again(server.store, reposted, "today")
    post_again(server.store, public, "today too")
    sync(server, laptop)
    assert laptop.pool.picture(stale) and erase_undecided(server.store, 32) == 0
    assert erase_undecided(server.store, 30) == 2
    sync(server, laptop)
    for copy in (server, laptop, instance()):
        assert (
            set(copy.store.memes.ids()) == {decided, reposted, public}
            and copy.store.queue.count_waiting() == 2
        )
        assert not copy.store.log.is_taken_down(stale) and copy.store.pictures.get(stale) is None
    ever = text_ever_in(hub.repo(DATASET)) + server.store.path.read_bytes().decode("latin-1")
    assert not [
        text for text in ("post 0", "post 2", f"caption of {stale}", f"picture of {stale}") if text in ever
    ]
    assert queue_memes(server.store, [0.5]) == [stale]
    sync(server, laptop)
    assert laptop.pool.picture(stale) == instance().pool.picture(stale)


def test_with_a_dataset_a_bot_gets_only_what_a_wipe_cannot_take(instance):
    server = instance()
    (meme,) = queue_memes(server.store, [0.5])
    sync(server)
    choice = Owner(server, "ana").choice(meme, "violation")
    assert Owner(server, "ana").send(choice) == "pending" and feed(server) == []
    wiped = instance()
    assert Owner(wiped, "ana").send(choice) == "pending"
    sync(wiped)
    assert Owner(wiped, "ana").send(choice) == "saved"
    assert feed(wiped) == feed(instance()) == [("remove", "post 0")]
    assert decisions_after(wiped.pool, 0, BOT, lag_seconds=120) == ([], 0, False)


def test_manage_counts_the_stream_by_day_and_the_flags_that_people_kept(service, ana):
    for meme, choice in zip(
        queue_memes(service.store, [0.9, 0.9, 0.3, 0.3]), ("keep", "violation", "keep"), strict=False
    ):
        ana.decide(meme, choice)
    for is_stopped in (True, False, False):
        service.upkeep.count(is_stopped)
        if is_stopped:
            service.upkeep.store_counts()
    figures = service.upkeep.figures()
    assert [(day["scored"], day["stopped"]) for day in figures["days"]] == [(3, 1)] and figures[
        "waiting"
    ] == 1
    assert (figures["flagged"], figures["review"]) == ({"decided": 2, "kept": 1}, {"decided": 1, "kept": 1})


@pytest.mark.parametrize("seed", range(5))
def test_after_any_steps_the_bot_agrees_with_the_pool_and_any_order_gives_the_same_queue(
    service, tmp_path, seed
):
    draw, owners = random.Random(seed), [Owner(service, name) for name in "ab"]
    memes = queue_memes(service.store, [draw.random() for _ in range(4)])
    for step in range(60):
        meme, owner = draw.choice(memes), draw.choice(owners)
        match draw.randrange(6):
            case 0:
                post_again(service.store, meme, f"ref {step}", post=draw.choice([None, "a", "b"]))
            case 1:
                owner.actions.rule(meme, draw.choice([None, "hateful", "not-hateful"]))
            case 2:
                assert not set(owners[0].holds()) & set(owners[1].holds())
            case _:
                owner.send(
                    owner.choice(meme, draw.choice(["keep", "violation", "remove", "escalate", "undo"]))
                )
    told = {ref: decision for decision, *refs in feed(service) for ref in refs}
    words = {"keep": "keep", "violation": "remove", "remove": "remove", None: "reopen"}
    for state in service.store.states_of(memes):
        assert all(
            told.get(one.ref, "reopen") == words[state.queue.choice_on(one)] for one in state.queue.entries
        )
    with closing(Store(tmp_path / "shuffled.sqlite")) as shuffled:
        for event in draw.sample(events := all_events(service.store), len(events)):
            shuffled.merge([event])
        for query in ("SELECT * FROM stopped", "SELECT * FROM outcomes WHERE memes", "SELECT * FROM memes"):
            assert set(rows(shuffled, query)) == set(rows(service.store, query))


def test_the_next_meme_is_found_without_a_scan_or_a_sort(service, ana):
    def steps():
        counted = []
        service.store._database._connection.set_progress_handler(lambda: counted.append(1), 10)
        ana.moderator.deal(False)
        assert ana.holds() and service.store.queue.count_waiting() and service.store.queue.seconds_waited()
        return len(counted)

    queue_memes(service.store, [0.5] * 20)
    few = max(steps(), steps())
    queue_memes(service.store, [0.5] * 600, first=20)
    assert steps() <= 1.2 * few
