import json
import time
from types import SimpleNamespace

import pytest
from huggingface_hub import DatasetCard

from meme_models.common.errors import MemeModelsError
from meme_models.common.rates import Rate
from meme_models.common.refusals import Closed, Forbidden
from meme_models.labelling.actions.annotator import AnnotatorActions
from meme_models.labelling.actions.service import LabellingService
from meme_models.labelling.consensus.results import read_results
from meme_models.labelling.sync import outgoing, saver, shards
from meme_models.labelling.sync import repository as repositories
from meme_models.labelling.sync.repository import HubError
from meme_models.labelling.sync.saver import SaveSchedule, sync_fully
from tests.labelling.faults import KINDS, run_faults
from tests.labelling.support import (
    DATASET,
    NO_LIMITS,
    OWNER,
    Annotator,
    add_memes,
    all_events,
    entry,
    imported,
    managing,
    open_pool,
    open_service,
    picture_of,
    report,
    sync,
    text_ever_in,
    wait_until,
)


def with_memes(service, count=3):
    memes = add_memes(service.store, range(count))
    sync(service)
    return memes


def rows_in(hub, table):
    files = hub.repo(DATASET).files
    return [
        row for path in files if shards.folder_of(path) == table for row in shards.read(files[path], path)
    ]


def vote_count(service):
    return sum(len(result.votes) for result in read_results(service.store))


def test_a_wiped_instance_restores_every_event_and_fetches_pictures_on_demand(hub, instance):
    first = instance()
    memes = with_memes(first)
    Annotator(first, "Zoë").vote_on_all("hateful", note="ünïcode\0", caption="")
    sync(first)
    hub.requests.clear()
    second = instance()
    assert all_events(second.store) == all_events(first.store)
    assert not any("/pictures/" in path for _, path in hub.requests)
    assert second.pool.picture(memes[0]) == picture_of(memes[0])
    assert managing(second).overview()["people"][0]["name"] == "Zoë"
    assert "Zoë" not in text_ever_in(hub.repo(DATASET))
    assert hub.repo(DATASET).private


def test_a_vote_is_pending_until_the_hub_has_it_and_is_resent_after_a_wipe(instance):
    first = instance()
    with_memes(first)
    ann = Annotator(first, "ann")
    vote = entry(ann.cards()[0])
    assert ann.send(vote) == ["pending"]
    second = instance()
    ann = Annotator(second, "ann")
    assert ann.send(vote) == ["pending"]
    sync(second, first, second)
    assert ann.send(vote) == ["saved"]
    assert vote_count(instance()) == 1


def test_an_early_save_takes_the_memes_that_were_answered_and_no_others(instance):
    first = instance()
    add_memes(first.store, range(6))
    ann = Annotator(first, "ann")
    cards = [ann.vote() for _ in range(3)]
    ann.send(report(ann.cards()[0]))
    first.pool.mirror.sync(quick=True)
    assert ann.send(*map(entry, cards)) == ["saved"] * 3
    wiped = instance()
    assert (vote_count(wiped), len(wiped.store.memes.ids())) == (3, 4)
    assert all(wiped.pool.picture(card["meme"]) for card in cards)


def test_a_vote_is_pending_while_its_picture_is_and_stopping_sends_every_picture(instance, monkeypatch):
    monkeypatch.setattr(outgoing, "PICTURE_SHARD_BYTES", 1)
    monkeypatch.setattr(outgoing, "PICTURE_SHARDS_PER_COMMIT", 1)
    service = instance(limits=NO_LIMITS._replace(schedule=SaveSchedule(interval=3600, flush=120)))
    add_memes(service.store, range(6))
    ann = Annotator(service, "ann")
    votes = [entry(ann.vote()) for _ in range(2)]
    service.pool.mirror.sync()
    assert sorted(ann.send(*votes)) == ["pending", "saved"]
    service.start()
    service.stop()
    assert len(instance().store.memes.ids()) == 6


def test_a_vote_whose_meme_and_consent_were_wiped_is_stranded_until_the_meme_is_back(instance):
    first = instance()
    add_memes(first.store, [0])
    ann = Annotator(first, "ann")
    ann.annotating.set_preferences(ann.account, avoid=["race"])
    vote = entry(ann.vote())
    wiped = instance()
    ann.annotating = AnnotatorActions(wiped)
    assert ann.send(vote) == ["stranded"]
    sync(wiped)
    assert (ann.send(vote), managing(wiped).saving()["lost"]) == (["stranded"], 1)
    add_memes(wiped.store, [0])
    assert (ann.send(vote), managing(wiped).saving()["lost"]) == (["pending"], 0)
    sync(wiped)
    assert ann.send(vote) == ["saved"]
    last = instance()
    me = AnnotatorActions(last).me(ann.account)
    assert (vote_count(last), me["stage"], me["preferences"]["avoid"]) == (1, "ready", ("race",))


def test_an_owners_decisions_are_resent_after_a_wipe_and_never_override_a_later_one(instance):
    first = instance()
    ruled, gold, down = with_memes(first)
    ann, owner = Annotator(first, "ann"), managing(first)
    card = next(card for card in ann.cards() if card["meme"] != down)
    ann.send(report(card))
    sync(first)
    before = all_events(first.store)
    outbox = [
        *(owner.rule(ruled, "hateful"), owner.set_gold(gold, "hateful"), owner.dismiss_reports(card["meme"])),
        *(owner.admit(ann.id), owner.invite("bob"), owner.block(ann.id, True), owner.take_down(down)),
        *(owner.set_rules(True, 2), owner.set_guidelines("é" * 10_000)),
    ]
    wiped = instance()
    managing(wiped).rule(ruled, "not-hateful")

    def resend(account=OWNER):
        return {receipt["status"] for receipt in AnnotatorActions(wiped).submit(account, outbox)}

    assert resend(ann.account) == {"refused"}
    assert resend() == {"pending"}
    sync(wiped)
    assert resend() == {"saved"}
    last = instance()
    decisions = set(all_events(first.store)) - set(before)
    assert len(decisions) == len(outbox) and decisions <= set(all_events(last.store))
    assert read_results(last.store, [ruled])[0].label == "not-hateful"


def test_overlapping_instances_keep_surplus_votes_and_count_the_latest(hub, instance):
    one = instance()
    with_memes(one, 1)
    other = instance()
    for name in "abc":
        Annotator(one, name).vote()
    for name in "cde":
        Annotator(other, name).vote("unsure")
    hub.fail("/commit/", 200, before=lambda: sync(other))
    sync(one)
    assert len(rows_in(hub, "votes")) == 6
    assert read_results(instance().store)[0].counts == {"not-hateful": 2, "unsure": 3}


def test_a_commit_that_timed_out_and_landed_is_not_doubled(hub, instance, monkeypatch):
    service = instance()
    with_memes(service)
    Annotator(service, "ann").vote_on_all()
    with monkeypatch.context() as patch:
        hub.fail("/validate-yaml", 200, before=lambda: patch.setattr(repositories, "TIMEOUT_SECONDS", 3))
        hub.fail("/commit/", 200, stall=60)
        with pytest.raises(HubError, match="Timeout"):
            sync(service)
    wait_until(lambda: rows_in(hub, "votes"))
    sync(service)
    assert len(rows_in(hub, "votes")) == 3
    assert service.pool.count_unsynced() == 0


def test_a_takedown_is_erased_from_history_and_beats_a_stale_instance(hub, instance):
    live = instance()
    doomed, kept = with_memes(live, 2)
    Annotator(live, "ann").vote_on_all()
    sync(live)
    stale = instance()
    Annotator(stale, "bob").vote_on_all()
    (copy,) = add_memes(stale.store, [7], pdq=imported(0).facts.pdq)

    owner = instance()
    managing(owner).take_down(doomed)
    sync(owner, stale, live)
    history = text_ever_in(hub.repo(DATASET))
    assert f" of {doomed}" not in history and f" of {copy}" not in history
    assert {row["meme"] for row in rows_in(hub, "votes")} == {kept}
    assert instance().pool.picture(kept) == picture_of(kept)
    assert stale.store.pictures.get(doomed) is None


def test_another_instance_finishes_an_interrupted_erasure(hub, instance):
    first = instance()
    with_memes(first)
    ann = Annotator(first, "ann")
    ann.vote_on_all(note="forget me")
    sync(first)
    withdrawal = {"action": "withdraw", "token": ann.annotating.withdraw(ann.account)}
    hub.fail("/super-squash/")
    with pytest.raises(HubError):
        sync(first)
    assert "forget me" in text_ever_in(hub.repo(DATASET))
    assert ann.send(withdrawal) == ["pending"]
    sync(instance(), first)
    assert "forget me" not in text_ever_in(hub.repo(DATASET))
    assert ann.send(withdrawal) == ["saved"]


def test_a_withdrawal_also_erases_what_a_stale_instance_took_under_the_old_consent(instance):
    first = instance()
    with_memes(first)
    ann = Annotator(first, "ann")
    sync(first)
    elsewhere = Annotator(instance(), "ann")
    withdrawal = {"action": "withdraw", "token": ann.annotating.withdraw(ann.account)}
    card = elsewhere.vote()
    assert elsewhere.send(withdrawal, entry(card)) == ["pending", "erased"]
    with pytest.raises(Forbidden, match="content warning"):
        elsewhere.cards()


def test_a_running_instance_picks_up_a_laptops_import(hub, instance):
    running = instance(limits=NO_LIMITS._replace(schedule=SaveSchedule(interval=0.05)))
    ann = Annotator(running, "ann")
    running.start()
    (meme,) = with_memes(instance(key=None), 1)
    (card,) = wait_until(ann.cards)
    assert ann.annotating.picture(ann.account, card["token"]) == picture_of(meme)
    running.stop()


def test_compaction_deletes_only_what_it_read(hub, instance, monkeypatch):
    monkeypatch.setattr(outgoing, "SMALL_SHARDS", 4)
    one = instance()
    with_memes(one, 10)
    ann = Annotator(one, "ann")
    for _ in range(4):
        ann.vote()
        one.pool.mirror.sync()
    other = instance()
    Annotator(other, "bob").vote()
    hub.fail("/commit/", 200, before=lambda: other.pool.mirror.sync(quick=True))
    sync(one)
    assert len(rows_in(hub, "votes")) == 5
    assert sum(path.startswith("votes/") for path in hub.repo(DATASET).files) == 1


def test_rows_that_vanish_from_the_hub_are_sent_again(hub, instance):
    service = instance()
    with_memes(service)
    before = hub.repo(DATASET).files
    Annotator(service, "ann").vote()
    sync(service)
    hub.repo(DATASET).commit(before)
    sync(service)
    assert len(rows_in(hub, "votes")) == 1


def test_nothing_goes_to_a_public_dataset(hub, instance):
    service = instance()
    with_memes(service)
    ann = Annotator(service, "ann")
    ann.vote()
    hub.repo(DATASET).private = False
    with pytest.raises(MemeModelsError, match="is public"):
        sync(service)
    assert not rows_in(hub, "votes")
    with pytest.raises(Closed, match="public"):
        ann.cards()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.csv": b"mine"}, "holds other data"),
        ({"pool.json": json.dumps({"format": 99}).encode()}, "format 99.*upgrade"),
        ({"pool.json": b'{"format": 1}', "votes/a.parquet": b"junk"}, "damaged"),
        (
            {
                "pool.json": b'{"format": 1}',
                "votes/a.parquet": shards.write([{"id": "a"}], {"id": shards.TEXT}),
            },
            "damaged",
        ),
    ],
)
def test_a_foreign_newer_or_damaged_dataset_is_left_alone(hub, tmp_path, files, message):
    repo = hub.create(DATASET, files=files)
    pool = open_pool(tmp_path, hub.url)
    add_memes(pool.store, [0])
    with pytest.raises(MemeModelsError, match=message):
        pool.mirror.sync()
    assert repo.commits == 0 and not pool.mirror.restored


@pytest.mark.parametrize(
    ("key", "message"),
    [(None, "is not set"), ("short", "at least"), ("another key, long enough", "not the key")],
)
def test_a_missing_or_different_key_refuses_votes_but_not_imports(instance, key, message):
    first = instance()
    Annotator(first, "ann")
    sync(first)
    laptop = instance(key=key)
    with pytest.raises(Closed, match=message):
        Annotator(laptop, "bob")
    (meme,) = with_memes(laptop, 1)
    sync(first)
    assert Annotator(first, "ann").memes() == [meme]


def test_votes_made_under_another_key_stay_on_their_computer(hub, instance, tmp_path):
    first = instance()
    Annotator(first, "ann")
    sync(first)
    trial = open_service(tmp_path / "laptop", key=None)
    add_memes(trial.store, [0])
    Annotator(trial, "me").vote()
    laptop = open_service(tmp_path / "laptop", hub.url, key=None)
    sync(laptop)
    assert len(rows_in(hub, "memes")) == 1 and not rows_in(hub, "votes")
    assert laptop.pool.count_unsynced() == 3


def test_no_vote_is_taken_until_the_restore_is_complete(hub, instance, tmp_path):
    with_memes(instance())
    hub.fail("/tree/", 403, times=10_000)
    service = LabellingService(
        open_pool(tmp_path / "new", hub.url),
        NO_LIMITS._replace(schedule=SaveSchedule(first_retry=0.01, last_retry=0.05)),
    )
    service.start()
    wait_until(lambda: service.saving()["problem"])
    with pytest.raises(Closed, match=r"being restored.*403"):
        Annotator(service, "ann")
    hub.faults.clear()
    wait_until(lambda: not service.why_closed())
    assert Annotator(service, "ann").vote()
    service.stop()


def test_a_block_goes_at_once_a_vote_waits_and_stopping_saves_it(hub, instance):
    service = instance(
        limits=NO_LIMITS._replace(schedule=SaveSchedule(interval=3600, first_retry=0.01, flush=120))
    )
    add_memes(service.store, range(3))
    ann, bob = Annotator(service, "ann"), Annotator(service, "bob")
    service.start()
    wait_until(lambda: not service.pool.count_unsynced())
    hub.fail("/commit/", 429, headers={"Retry-After": "1"})
    began = time.monotonic()
    managing(service).block(bob.id, True)
    wait_until(lambda: not service.pool.count_unsynced())
    assert time.monotonic() - began >= 1
    ann.vote()
    time.sleep(0.2)
    assert not rows_in(hub, "votes")
    hub.fail("/commit/", 500)
    service.stop()
    assert len(rows_in(hub, "votes")) == 1


@pytest.mark.parametrize(("left", "expected"), [(0, [240] * 5), (400, [1, 4, 15])])
def test_sync_waits_out_a_rate_limit_that_is_spent(hub, instance, monkeypatch, left, expected):
    """Every reply has the header, so one with requests left is not the reason."""
    service, slept = instance(), []
    add_memes(service.store, [0])
    monkeypatch.setattr(saver, "time", SimpleNamespace(sleep=slept.append))
    hub.fail("/commit/", 429, times=len(expected), headers={"RateLimit": f'"api";r={left};t=240'})
    sync_fully(service.pool.mirror)
    assert slept == expected and not service.pool.count_unsynced()


@pytest.mark.parametrize(
    ("status", "reason", "blames_token"),
    [
        (403, "Private repository storage limit reached", False),
        (403, "Forbidden: pass create_pr=1", True),
        (401, "Invalid credentials in Authorization header", True),
    ],
)
def test_a_refusal_gives_the_hubs_own_reason(hub, instance, status, reason, blames_token):
    service = instance()
    add_memes(service.store, [0])
    hub.fail("/commit/", status, headers={"X-Error-Message": reason})
    with pytest.raises(HubError, match=reason) as refusal:
        sync(service)
    assert ("HF_TOKEN" in str(refusal.value)) == blames_token


def test_a_run_of_takedowns_keeps_to_the_pace_of_commits(hub, instance):
    schedule = SaveSchedule(interval=2, early=Rate(burst=3, per_minute=0.001), flush=120)
    service = instance(limits=NO_LIMITS._replace(schedule=schedule))
    memes = with_memes(service, 16)
    hub.requests.clear()
    began = time.monotonic()
    service.start()
    for meme in memes:
        managing(service).take_down(meme)
        time.sleep(0.4)
    writes = sum("/commit/" in path or "/super-squash/" in path for _, path in hub.requests)
    allowed = schedule.early.burst + (time.monotonic() - began) / schedule.interval + 3
    service.stop()
    assert writes <= allowed
    assert "picture of" not in text_ever_in(hub.repo(DATASET))


def test_the_pools_viewer_is_off(hub, instance):
    with_memes(instance())
    assert DatasetCard(hub.repo(DATASET).files["README.md"].decode()).data.get("viewer") is False


def test_seeded_faults_lose_double_and_revive_nothing(tmp_path):
    outcome = run_faults(tmp_path, faults=len(KINDS), seed=0)
    assert outcome.problems == []
    assert len(outcome.acts) == 5 and outcome.saved > 20 and outcome.erased > 1
