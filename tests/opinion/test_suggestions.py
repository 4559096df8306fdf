"""Suggestions in the pool: how they come, where they count, and where they never do."""

import csv
import io
import json

import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import meme_models
from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.datasets.examples import Example
from meme_models.datasets.sets import pool_set
from meme_models.labelling.export.dataset import export
from meme_models.labelling.export.training_set import pool_examples
from meme_models.labelling.policy_changes import set_policy
from meme_models.labelling.splits import TRAIN, split_of
from meme_models.labelling.store.events import Report, Ruling, Suggestion, Vote
from meme_models.policies import HATE
from tests.labelling.browsing import PHONE
from tests.labelling.support import (
    KEY,
    Annotator,
    add_files,
    add_memes,
    managing,
    meme_id,
    sync,
    text_ever_in,
)
from tests.opinion.support import DOUBTFUL, FAILURES, FLAGGED, LOW, REVIEWED
from tests.policies.test_page import signed_in
from tests.support.chat_server import MODEL, gives
from tests.support.labelled import write_set
from tests.support.moderator import small_meme
from tests.support.policies import MARKUP, MISOGYNY, MISOGYNY_FILE
from tests.support.server import running_server


def suggestion(meme, chance=90, reason="A model's words.", **details):
    return Suggestion(meme=meme, question=HATE.id, model=MODEL, chance=chance, reason=reason, details=details)


def suggestions(service):
    states = service.store.states_of(service.store.memes.ids())
    return {state.facts.caption.lower(): state.suggestion for state in states if state.suggestion}


@pytest.fixture
def memes(tmp_path):
    (folder := tmp_path / "memes").mkdir()
    for at, caption in enumerate((LOW, DOUBTFUL, REVIEWED, FLAGGED)):
        (folder / f"{at}.jpg").write_bytes(small_meme(caption, at))
    return folder


def test_an_import_stores_answers_and_asks_again_only_for_what_it_lacks(
    command, service, chat, memes, keywords
):
    run = ("import", memes, "--model", keywords, "--second-opinion", MODEL)
    answered = gives(80, targets=["race"])
    chat.reply = lambda call: answered if "OUT" in call.evidence["words"].upper() else FAILURES["prose"][0]
    status, out, err = command(*run)
    assert status == 0 and "1 model-labelled suggestions" in out and "2 calls" in err
    stored = suggestions(service)[DOUBTFUL]
    assert (stored.model, stored.chance, stored.details) == (MODEL, 80, {"targets": ("race",)})
    chat.reply = answered
    assert "1 call " in command(*run)[2] and "0 calls" in command(*run)[2]
    assert suggestions(service).keys() == {DOUBTFUL, REVIEWED}


def test_only_a_named_opinion_goes_through_the_pool_and_it_skips_what_people_settled_or_reported(
    command, service, chat, memes, keywords, monkeypatch
):
    assert command("import", memes, "--policy", MISOGYNY_FILE, "--model", keywords)[0] == 0
    ruled, reported, *rest = service.store.memes.ids()
    service.store.record(Ruling(meme=ruled, label="misogynistic"))
    service.store.record(Report(meme=reported, annotator="someone", reason="illegal"))
    monkeypatch.setenv("MEME_MODELS_OPINION", MODEL)
    assert command("import", "--policy", MISOGYNY_FILE)[0] == 0 and not chat.calls
    assert command("import", "--second-opinion", MODEL, "--model", keywords)[0] == 0
    assert sorted(one.meme for one in suggestions(service).values()) == rest and len(chat.calls) == 2
    assert MISOGYNY.question in chat.calls[0].instructions


def test_an_answer_about_a_meme_that_was_taken_down_meanwhile_is_not_called_stored(
    command, service, chat, memes, keywords
):
    def takes_it_down(_):
        managing(service).take_down(*service.store.memes.ids())
        return gives(80)

    chat.reply = takes_it_down
    status, out, _ = command("import", memes / "1.jpg", "--model", keywords, "--second-opinion", MODEL)
    assert status == 0 and len(chat.calls) == 1 and "0 model-labelled suggestions stored" in out
    assert not service.store.log.of_kind(Suggestion)


def test_the_queue_takes_disagreements_first_and_no_model_orders_the_held_out_share(service):
    pairs = {"far apart": (0.1, 95), "apart": (0.7, 10), "unsure": (0.49, None), "agreed": (0.2, 5)}
    for number, (name, (score, chance)) in enumerate(reversed(pairs.items())):
        (meme,) = add_memes(service.store, [number], score=score, caption=name)
        if chance:
            service.store.record(suggestion(meme, chance))
    order = map(service.store.memes.caption, Annotator(service, "ann").vote_on_all())
    assert list(order) == list(pairs)
    (held_out,) = add_memes(service.store, [9], score=0.1, held_out=True)
    service.store.record(suggestion(held_out))
    assert service.store.states_of([held_out])[0].sureness == 0


def test_suggestions_are_no_votes_and_change_no_figure_or_export(service, command, tmp_path):
    memes = add_memes(service.store, range(6))
    for name, label in (("ann", "hateful"), ("bo", "hateful"), ("cy", "not-hateful"), ("di", "hateful")):
        for meme in memes[: 2 if name in ("cy", "di") else 4]:
            service.store.record(Vote(meme=meme, annotator=Annotator(service, name).id, label=label))
    service.store.record(Ruling(meme=memes[0], label="not-hateful"))

    def everything(when):
        overview = managing(service).overview()
        found = [
            json.loads(command("status", "--format", "json")[1]) | {"unsynced": 0},
            managing(service).votes_csv(),
        ]
        found += (overview[key] for key in ("agreement", "counts", "people"))
        for public in (False, True):
            export(service.pool, folder := tmp_path / f"{when}-{public}", public)
            found.append((folder / "README.md").read_text())
            tables = [pq.read_table(path).to_pylist() for path in sorted(folder.glob("data/*"))]
            # A release numbers its annotators at random.
            found.append(sorted(str(row | {"annotator": 0}) for rows in tables for row in rows))
        with pool_examples("pool") as examples:
            return found, examples.memes, [state.wanted for state in service.store.states_of(memes)]

    before = everything("before")
    for meme in memes:
        service.store.record(suggestion(meme, targets=("race",)))
    assert everything("after") == before


def test_annotators_see_them_only_if_the_owner_chooses_and_their_votes_record_it(instance, hub, tmp_path):
    service = instance()
    memes = add_memes(service.store, range(2)) + add_memes(service.store, [2], held_out=True)
    for meme in memes:
        service.store.record(suggestion(meme))
    owner, ann, bo = managing(service), Annotator(service, "ann"), Annotator(service, "bo")
    assert [one["suggestion"]["chance"] for one in owner.memes("suggested", "", 0)["memes"]] == [90] * 3
    assert not any("suggestion" in card for card in iter(ann.vote, None))
    owner.set_rules(open=False, votes_per_meme=3, shows_suggestions=True)
    assert {card["meme"] for card in iter(bo.vote, None) if "suggestion" in card} == set(memes[:2])
    sync(service)

    restored = instance()
    assert restored.store.log.of_kind(Suggestion) == service.store.log.of_kind(Suggestion)
    votes = csv.DictReader(io.StringIO(managing(restored).votes_csv()))
    assert {(row["name"], row["meme"]) for row in votes if row["saw_suggestion"]} == {
        ("bo", meme) for meme in memes[:2]
    }
    export(restored.pool, tmp_path / "release", public=True)
    assert (
        pq.read_table(tmp_path / "release/data/votes.parquet")["saw_suggestion"].to_pylist().count(True) == 2
    )
    for meme in memes:
        owner.take_down(meme)
    sync(service)
    assert "A model's words" not in text_ever_in(hub.repo("owner/pool"))


def test_a_suggestion_answers_one_question(service):
    (meme,) = add_memes(service.store, [0])
    service.store.record(suggestion(meme))
    set_policy(service.store, MISOGYNY)
    assert not suggestions(service) and "suggested" not in managing(service).memes("all", "", 0)["sizes"]


def test_only_firm_suggestions_on_unlabelled_training_memes_are_learnt_from(service, command):
    store, ann = service.store, Annotator(service, "ann").id
    command("status")
    train = [at for at in range(20) if split_of(meme_id(at), False) == TRAIN]
    validation = next(at for at in range(99) if split_of(meme_id(at), False) != TRAIN)
    ruled, voted, reported, torn, high, low = add_memes(store, train[:6])
    store.record(Ruling(meme=ruled, label="not-hateful"))
    with pytest.raises(MemeModelsError, match="no suggestion"), pool_examples("pool", True):
        pass
    store.record(Vote(meme=voted, annotator=ann, label="not-hateful"))
    store.record(Report(meme=reported, annotator=ann, reason="illegal"))
    (held_out,) = add_memes(store, train[6:7], held_out=True)
    others = add_memes(store, [validation]) + add_memes(store, train[7:8], family=held_out)
    for meme in (ruled, voted, reported, torn, high, low, held_out, *others):
        store.record(suggestion(meme, {torn: 40, low: 29}.get(meme, 50), targets=("race",)))
    with pool_examples("pool", True) as found:
        learnt = {one.name: (one.label, one.details) for one in found.suggested}
        assert learnt == {high: (1, {"targets": ("race",)}), low: (0, {})}
        assert [(one.name, one.label) for one in found.splits["train"]] == [(ruled, 0)]


def test_a_suggested_copy_of_a_meme_that_people_labelled_is_left_out():
    def example(name, seed, **more):
        return Example(name, lambda: small_meme(f"meme number {seed}", seed), seed % 2, **more)

    people = {"train": [example(str(at), at) for at in range(8)], "test": [example("8", 8)]}
    suggested = [example(f"suggested {at}", at, suggested_by=MODEL) for at in (1, 8, *range(20, 30))]
    plain, taught = pool_set("pool", people), pool_set("pool", people, suggested=suggested)
    assert taught.splits == plain.splits | {"train": plain.splits["train"] + suggested[2:]}
    assert set(taught.examples) == {*plain.examples, *suggested[2:]}


def test_a_model_learns_from_suggestions_and_is_measured_on_peoples_labels(service, command, tmp_path):
    """The suggestions say the opposite of people, and outnumber them, so it shows whose labels did what."""
    command("status")
    folder = write_set(tmp_path / "set", 60)
    for at in range(60):
        known = set(service.store.memes.ids())
        add_files(service.pool, (folder / f"{at}.jpg").read_bytes())
        (meme,) = set(service.store.memes.ids()) - known
        ruling = Ruling(meme=meme, label=HATE.classes[at % 2])
        service.store.record(ruling if at < 16 else suggestion(meme, 0 if at % 2 else 100))
    options = {"model": "clip-probe", "save_anyway": True}
    plain = meme_models.train("pool", tmp_path / "plain", **options)
    taught = meme_models.train("pool", tmp_path / "taught", with_suggestions=True, **options)
    with pool_examples("pool") as found:
        assert 0 < taught.training.held_out["memes"] <= len(found.memes) - len(found.splits["test"])
    unseen = write_set(tmp_path / "unseen", 2, start=100)
    for model, follows_people in ((plain, True), (taught, False)):
        sunny, rainy = (model.score(unseen / f"{at}.jpg")["score"] for at in (100, 101))
        assert (rainy > sunny) == follows_people
    assert (
        f"model-labelled by {MODEL}"
        in json.loads((tmp_path / "taught/config.json").read_text())["trained_on"]
    )
    with pytest.raises(UsageError, match="Only a pool"):
        meme_models.train(folder, tmp_path / "other", with_suggestions=True, **options)


def test_the_pages_show_a_suggestion_as_a_models_words(service, new_page, tmp_path):
    store = service.store
    add_files(service.pool, *(small_meme(LOW, at) for at in range(3)))
    for meme in store.memes.ids():
        store.record(suggestion(meme, 81, MARKUP + "a" * 200, targets=("religion",)))
    with running_server(tmp_path / "home", {"MEME_MODELS_KEY": KEY}) as server:
        owner = signed_in(new_page(**PHONE), server, "boss", "Manage")
        owner.click("Suggestions (3)")
        owner.sees("81% likely to be hateful (Religion).")
        owner.sees(MARKUP)
        owner.tab.get_by_label("Show annotators a model's suggestion").check()
        owner.click("Use these rules")
        owner.sees("The rules and guidelines are in use.")
        assert store.log.rules().shows_suggestions

        ann = signed_in(new_page(**PHONE), server, "ann")
        ann.agree()
        ann.click("Skip the practice")
        seen = []
        for _ in range(3):
            seen.append(ann.meme(seen))
            note, is_shown = ann.tab.locator(".suggestion"), not store.states_of(seen[-1:])[0].facts.held_out
            expect(note).to_be_hidden()
            ann.press("Space")
            expect(note).to_be_visible(visible=is_shown)
            ann.press("n")
        owner.sees("having seen the suggestion")
