"""A pool under a policy of its own: setting and changing it, voting, importing and releasing."""

import csv
import io
import json
from dataclasses import replace

import pytest
import yaml

from meme_models.common.refusals import Forbidden, Refused
from meme_models.labelling.consensus.results import add_verdicts, read_results
from meme_models.labelling.export.dataset import export
from meme_models.labelling.export.release import read_release
from meme_models.labelling.memory import PoolMemory
from meme_models.labelling.store.events import Vote
from meme_models.labelling.sync import shards
from meme_models.policies import HATE, load_policy
from meme_models.policies.files import policy_text
from meme_models.reading.media.decode import decode
from meme_models.reading.words import Reading
from tests.labelling.support import (
    DATASET,
    OWNER,
    Annotator,
    add_files,
    add_memes,
    all_events,
    entry,
    managing,
    open_pool,
    sync,
)
from tests.support.pictures import encoded, scenery
from tests.support.policies import (
    HATE_WORDING,
    MARKUP,
    MISOGYNY,
    MISOGYNY_FILE,
    MISOGYNY_TEXT,
    NO,
    YES,
    edited,
)

ANSWERS = {"kind": ["shaming", "stereotype"], "strength": "mild"}
ONE_MORE = edited("practice:", "  - {id: aim, ask: At whom?, many: [one, all]}\npractice:")
PUBLISHED = edited("text: true", "text: true, publish: true")


@pytest.fixture
def owner(service):
    managing(service).set_policy(MISOGYNY_TEXT)
    managing(service).set_rules(open=False, votes_per_meme=1)
    add_memes(service.store, range(6))
    return managing(service)


def table(folder, name):
    return [
        row
        for file in sorted(folder.glob(f"data/{name}.parquet"))
        for row in shards.read(file.read_bytes(), "")
    ]


def test_a_vote_must_answer_the_policy(service, owner):
    ann = Annotator(service, "ann")
    card = ann.cards()[0]
    wrong = [
        entry(card, "hateful"),
        entry(card, "not-hateful"),
        entry(card, YES, kind=["shaming"]),
        entry(card, YES, **ANSWERS | {"kind": ["mocking"]}),
        entry(card, YES, **ANSWERS | {"kind": "shaming"}),
        entry(card, YES, **ANSWERS | {"strength": ["mild", "strong"]}),
        entry(card, YES, **ANSWERS, why=["a list"]),
        entry(card, YES, **ANSWERS, why="x" * 2001),
        entry(card, YES, **ANSWERS, targets=["sex"]),
        entry(card, NO, why="only after a positive answer"),
    ]
    assert ann.send(*wrong) == ["refused"] * len(wrong)
    assert ann.send(entry(card, YES, **ANSWERS, why=" =1+1 ")) == ["saved"]
    (row,) = csv.DictReader(io.StringIO(owner.votes_csv()))
    assert [row[name] for name in ("label", "kind", "strength", "why")] == [
        YES,
        "shaming stereotype",
        "mild",
        "'=1+1",
    ]
    for act in (owner.rule, owner.set_gold):
        with pytest.raises(Refused, match="labels are misogynistic and not-misogynistic"):
            act(card["meme"], "hateful")


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("Is this meme misogynistic?", "Is it sexist?", "question changes"),
        ("positive: misogynistic", "positive: sexist", "positive changes"),
        ("  - {id: why, ask: Why?, text: true}\n", "", "why is gone"),
        ("How strong?", "How funny?", "strength asks something else"),
        ("[mild, strong]", "[mild, strong, vile]", "strength has other choices"),
        ("one: [mild", "many: [mild", "strength has other choices"),
    ],
)
def test_a_change_of_meaning_is_refused_once_there_is_an_answer(service, owner, before, after, cause):
    assert owner.preview_policy(edited(before, after))["version"]
    Annotator(service, "ann").vote(NO)
    for act in (owner.preview_policy, owner.set_policy):
        with pytest.raises(Refused, match=cause):
            act(edited(before, after))
    assert service.store.policy() == MISOGYNY


def test_guidelines_and_added_details_make_versions_and_lose_no_vote(service, owner, tmp_path):
    ann = Annotator(service, "ann")
    first, second = ann.cards()
    assert ann.send(entry(first, YES, **ANSWERS)) == ["saved"]
    assert owner.set_policy(MISOGYNY_TEXT) is None
    owner.set_policy(ONE_MORE)
    owner.set_guidelines("Be fair.")
    # One is resent, and the other was on the page when the detail was added.
    assert ann.send(entry(first, YES, **ANSWERS), entry(second, YES, **ANSWERS)) == ["saved"] * 2
    ann.vote(YES, **ANSWERS, aim=["all"])
    export(service.pool, tmp_path / "out", public=False)
    votes = sorted((row["guidelines"], row["aim"] or []) for row in table(tmp_path / "out", "votes"))
    assert votes == [(1, []), (1, []), (3, ["all"])]
    kept = load_policy(tmp_path / "out" / "policy.yaml")
    assert (kept.guidelines, kept.details[-1].id) == ("Be fair.", "aim")


def test_a_new_question_drops_what_was_said_of_the_old_one(service):
    add_memes(service.store, range(3), noisy_label="hateful")
    ann = Annotator(service, "ann")
    ann.annotating.set_preferences(ann.account, practised=True)
    card = ann.cards()[0]
    managing(service).set_policy(MISOGYNY_TEXT)
    assert ann.send(entry(card, "unsure")) == ["refused"]
    assert not ann.annotating.choices(ann.account)["preferences"]["practised"]
    results = read_results(service.store, service.store.memes.ids())
    assert {(result.facts.score, result.noisy_label) for result in results} == {(None, None)}


def test_votes_wait_for_a_policy_that_a_wipe_took_and_then_count(instance, hub, load_dataset):
    first = instance()
    add_memes(first.store, range(2))
    sync(first)
    decision = managing(first).set_policy(MISOGYNY_TEXT)
    vote = entry(Annotator(first, "ann").cards()[0], YES, **ANSWERS, why="because")

    wiped = instance()
    ann = Annotator(wiped, "ann")
    assert ann.send(vote) == ["pending"] and not wiped.store.log.of_kind(Vote)
    ann.annotating.submit(OWNER, [decision])
    assert ann.send(vote) == ["pending"]
    sync(wiped)
    assert ann.send(vote) == ["saved"]

    restored = instance()
    assert restored.store.policy() == MISOGYNY and all_events(restored.store) == all_events(wiped.store)
    assert all(replace(event).id == event.id for event in all_events(restored.store))
    (stored,) = load_dataset(DATASET, "votes")["train"]
    assert (stored["kind"], json.loads(stored["details"])) == ("vote", ANSWERS | {"why": "because"})
    assert not HATE_WORDING.search(hub.repo(DATASET).files["README.md"].decode())


def test_a_vote_on_hate_from_another_copy_of_the_pool_never_answers_the_new_question(instance):
    space = instance()
    add_memes(space.store, [0])
    sync(space)
    laptop = instance()
    Annotator(space, "ann").vote("hateful")
    managing(laptop).set_policy(MISOGYNY_TEXT)
    sync(laptop, space, laptop)
    for service in (space, laptop):
        assert service.store.log.of_kind(Vote) and managing(service).overview()["status"]["votes"] == 0
        assert Annotator(service, "ann").cards()


def test_a_written_answer_is_published_only_if_its_author_was_told_beforehand(service, owner, tmp_path):
    ann = Annotator(service, "ann")
    early = ann.cards()[1]
    ann.vote(YES, **ANSWERS, why="before")
    export(service.pool, tmp_path / "release", public=True)
    assert "why" not in table(tmp_path / "release", "votes")[0]

    assert owner.preview_policy(PUBLISHED)["asks_consent"]
    owner.set_policy(PUBLISHED)
    with pytest.raises(Forbidden, match="agree to it first"):
        ann.cards()
    with pytest.raises(Refused, match="read it again"):
        ann.annotating.consent(ann.account)
    ann.annotating.consent(ann.account, ["why"])
    assert ann.send(entry(early, YES, **ANSWERS, why="on a page from before")) == ["saved"]
    ann.vote(YES, **ANSWERS, why="after")
    owner.set_policy(MISOGYNY_TEXT)
    ann.vote(YES, **ANSWERS, why="while it was private again")
    owner.set_policy(PUBLISHED)
    for public, count in ((True, 1), (False, 4)):
        export(service.pool, tmp_path / "out", public)
        written = [row["why"] for row in table(tmp_path / "out", "votes") if row["why"]]
        assert len(written) == count and "after" in written


def test_a_release_can_be_cited_and_joined(command, service, owner, tmp_path, hub, load_dataset):
    owner.set_rules(open=False, votes_per_meme=2)
    add_memes(service.store, [9], file_name="set/9.png")
    for name in ("ann", "bob"):
        person = Annotator(service, name)
        while cards := person.cards():
            person.vote(YES, **ANSWERS) if cards[0]["meme"] < "8" else person.vote(NO)
    assert command("export", tmp_path / "plain", "--public")[0] == 0
    assert "file_names" not in table(tmp_path / "plain", "*-0*")[0]

    assert command("publish", "lab/release", "--file-names", "--author", "R&D {Lab}")[0] == 0
    files = hub.repo("lab/release").files
    card = files["README.md"].decode()
    assert yaml.safe_load(card.split("---")[1])["license"] == "cc-by-4.0" and not HATE_WORDING.search(card)
    assert "| Is this meme misogynistic? | 7 | 1.00 (" in card and "| How strong? |" in card
    assert "@misc{memes_misogyny_" in card and f"url = {{{hub.url}/datasets/lab/release}}" in card
    assert r"author = {R\&D \textbraceleft{}Lab\textbraceright{}}" in card
    # Earlier versions would read format 1 as labels for hate.
    assert json.loads(files["meme-models.json"])["format"] == 2
    splits = load_dataset("lab/release")
    memes = [row for split in splits.values() for row in split]
    assert splits["train"].features["label"].names == [NO, YES]
    assert ["set/9.png"] in [row["file_names"] for row in memes]
    assert {(row["votes_misogynistic"], *row["kind"], row["strength"]) for row in memes} == {
        (2, "shaming", "stereotype", "mild"),
        (0, None),
    }
    policy, read = read_release("lab/release")
    assert policy == MISOGYNY and {"kind": ("shaming", "stereotype"), "strength": ("mild",)} in [
        one.details for one in read
    ]


def test_a_policys_words_stay_text_in_the_card(service, tmp_path):
    policy = MISOGYNY.model_copy(update={"name": "a}b <i>", "question": MARKUP, "positive": "<b>x|y"})
    managing(service).set_policy(policy_text(policy))
    add_memes(service.store, [0])
    Annotator(service, "ann").vote(NO)
    export(service.pool, tmp_path / "out", public=True)
    lines = (tmp_path / "out" / "README.md").read_text().splitlines()
    prose = "\n".join(line for line in lines if not line.startswith(("    ", "<!--", "The licence")))
    assert "<" not in prose.replace("\\<", "") and "x|y" not in prose and "[b](c)" not in prose


def test_an_export_replaces_neither_an_edited_policy_nor_another_questions(command, service, tmp_path):
    add_memes(service.store, [0])
    assert command("export", tmp_path / "out")[0] == 0
    assert command("import", "--policy", MISOGYNY_FILE)[1] == "The pool's policy is misogyny, version 1.\n"
    assert "export of another policy, hate" in command("export", tmp_path / "out")[2]
    assert command("export", tmp_path / "new")[0] == command("export", tmp_path / "new")[0] == 0
    with (tmp_path / "new" / "policy.yaml").open("a") as file:
        file.write("# mine\n")
    assert "ones that you changed, such as policy.yaml" in command("export", tmp_path / "new")[2]


def test_sets_votes_and_exports_are_imported_by_the_policy(command, service, tmp_path, monkeypatch):
    folder = tmp_path / "set"
    folder.mkdir()
    for number in range(4):
        scenery(number, (200, 150)).save(folder / f"{number}.png")
    (folder / "metadata.csv").write_text(
        "file,label,Kind,strength\n0.png,Misogynistic,Shaming; violence,STRONG\n"
        "1.png,non-misogynistic,,\n2.png,,,\n"
    )
    assert "'Misogynistic' is not the same as hateful" in command("import", folder)[2]
    assert (
        "labels are misogynistic and"
        in command("import", folder, "--policy", MISOGYNY_FILE, "--label", "hateful")[2]
    )
    status, out, err = command("import", folder, "--policy", MISOGYNY_FILE, "--keyword", "sexist")
    assert status == 0 and "3 added" in out and "nothing is scored" in err
    (tmp_path / "votes.csv").write_text(
        "file,annotator,label,kind,strength,why\n2.png,a,yes,gossip|shaming,mild,So.\n"
    )
    status, out, err = command("import", "--votes", tmp_path / "votes.csv")
    assert "1 votes added" in out and "'gossip'" in err
    assert "0 votes added" in command("import", "--votes", tmp_path / "votes.csv")[1]
    (vote,) = service.store.log.of_kind(Vote)
    assert (vote.label, vote.details) == (YES, {"kind": ("shaming",), "strength": "mild", "why": "So."})
    assert command("export", tmp_path / "out")[0] == 0

    monkeypatch.setenv("MEME_MODELS_HOME", str(tmp_path / "new"))
    assert "policy is misogyny" in command("import", tmp_path / "out")[2]
    results = add_verdicts(read_results(open_pool(tmp_path / "new").store))
    chosen = {
        (one.label, one.noisy_label, *map(tuple, map(one.agreed_choices, MISOGYNY.choice_details)))
        for one in results
    }
    assert chosen == {(YES, None, ("shaming", "violence"), ("strong",)), (NO, None, (), ())}

    monkeypatch.setenv("MEME_MODELS_HOME", str(tmp_path / "hate"))
    assert command("import", folder / "3.png", "--label", "hateful")[0] == 0
    assert "labelled under another policy" in command("import", tmp_path / "out")[2]
    assert "would alter" in command("import", "--policy", MISOGYNY_FILE)[2]


def test_a_ruling_is_nothing_to_a_model_of_another_question(command, service, keywords, tmp_path):
    managing(service).set_policy(MISOGYNY_TEXT)
    add_files(service.pool, content := encoded(scenery(0, (200, 150))))
    managing(service).rule(service.store.memes.ids()[0], NO)
    memory, seen = PoolMemory(service.pool), (decode(content), Reading(()), None)
    assert memory.recall(*seen, MISOGYNY).known["label"] == NO and memory.recall(*seen, HATE) is None
    (tmp_path / "a.png").write_bytes(content)
    assert "another question" in command("score", tmp_path / "a.png", "--known", "--model", keywords)[2]


def test_deploy_sets_the_policy_and_a_refused_one_changes_nothing(command, hub, instance, tmp_path):
    deploy = ("deploy", "owner/memes", "--dataset", DATASET, "--policy")
    assert "policy is misogyny, version 1" in command(*deploy, MISOGYNY_FILE)[2]
    space = instance()
    add_memes(space.store, [0])
    assert Annotator(space, "ann").vote(NO)
    sync(space)
    commits = hub.repo("owner/memes", "space").commits, hub.repo(DATASET).commits
    status, _, err = command(*deploy, "hate")
    assert status == 1 and "would alter" in err
    assert (hub.repo("owner/memes", "space").commits, hub.repo(DATASET).commits) == commits
