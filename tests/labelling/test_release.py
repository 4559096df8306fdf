import json

import pytest

from meme_models.common.errors import MemeModelsError
from meme_models.labelling.consensus.results import add_verdicts, read_results
from meme_models.labelling.export.training_set import pool_examples
from meme_models.labelling.sync.saver import sync_fully
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.policies import HATE
from tests.labelling.support import (
    DATASET,
    Annotator,
    add_memes,
    column,
    entry,
    imported,
    managing,
    open_pool,
    open_service,
    picture_of,
    text_ever_in,
)
from tests.support.pictures import meme, scenery

BOARD = "https://www.pinterest.com/someone/a-board/"
RELEASE = "owner/release"
NAMES = ("Annabel", "Bartholomew", "Clementine")


@pytest.fixture
def labelled(command, service, pins):
    """Three pins: one that all found hateful, one that is disputed, and one with too few answers."""
    for number, picture in enumerate([meme("private words"), scenery(1, (90, 90)), scenery(2, (90, 90))]):
        picture.save(pins / f"{number}.jpg")
    command("import", BOARD, "--keyword", "funny")
    results = read_results(service.store, service.store.memes.ids())
    memes = [found.meme for found in sorted(results, key=lambda found: found.file_values("address"))]
    for name, labels in zip(NAMES, ["hhh", "hnu", "hns"], strict=True):
        person = Annotator(service, name)
        while cards := person.cards():
            label = {"h": "hateful", "n": "not-hateful", "u": "unsure", "s": "skip"}[
                labels[memes.index(cards[0]["meme"])]
            ]
            person.send(entry(cards[0], label, note="a private note", caption="a private correction"))
    return memes


def rows_of(dataset):
    return {row["meme"]: row | {"split": split} for split in dataset for row in dataset[split]}


def test_an_export_opens_with_every_picture_vote_and_dispute(command, labelled, load_dataset, tmp_path):
    assert command("export", tmp_path / "out")[0] == 0
    agreed, disputed, open_ = map(rows_of(load_dataset(tmp_path / "out")).get, labelled)
    assert (agreed["label"], agreed["targets"], agreed["image"].width) == (1, ["religion"], 600)
    assert (disputed["label"], disputed["disputed"], disputed["split"]) == (None, True, "unsettled")
    assert (open_["label"], open_["split"], open_["votes_unsure"]) == (None, "unsettled", 1)
    assert list(load_dataset(tmp_path / "out", "votes")["train"]["note"]) == ["a private note"] * 9
    figures = json.loads(command("status", "--format", "json")[1])
    assert [figures[name] for name in ("memes", "votes", "finished", "disputes")] == [3, 8, 1, 2]
    assert 0 < figures["alpha"] < 1


def test_an_export_replaces_only_an_export(command, labelled, tmp_path):
    assert command("export", tmp_path / "out")[0] == command("export", tmp_path / "out", "--public")[0] == 0
    (tmp_path / "out" / "thesis.txt").write_text("mine")
    status, _, error = command("export", tmp_path / "out")
    assert status == 2 and "holds other files" in error


def test_a_release_holds_no_picture_note_or_name(command, service, labelled, hub, load_dataset):
    assert command("publish", RELEASE)[0] == 0
    repo = hub.repo(RELEASE)
    everything = text_ever_in(repo)
    pseudonyms = column(service.store, "SELECT DISTINCT annotator FROM answers")
    for secret in ("private", "PRIVATE", "About pin", "JFIF", "'image'", *NAMES, *pseudonyms):
        assert secret not in everything
    assert all(path.endswith((".parquet", ".md", ".json", ".yaml", ".gitattributes")) for path in repo.files)
    for promised in ("cc-by-4.0", "A meme is hateful when", "Krippendorff"):
        assert promised in repo.files["README.md"].decode()

    first = rows_of(load_dataset(RELEASE))[labelled[0]]
    assert (first["addresses"], first["keywords"]) == (["https://www.pinterest.com/pin/0/"], ["funny"])
    votes = load_dataset(RELEASE, "votes")["train"]
    assert len(votes) == 9 and set(votes["annotator"]) == {"annotator-1", "annotator-2", "annotator-3"}

    managing(service).take_down(labelled[0])
    assert command("publish", RELEASE)[0] == 0
    assert labelled[0] not in text_ever_in(repo)


def test_publishing_leaves_other_datasets_alone(command, labelled, hub, monkeypatch):
    other = hub.create("owner/thesis", files={"data/results.parquet": b"mine"})
    assert "something other than a release" in command("publish", "owner/thesis")[2]
    assert other.commits == 0
    monkeypatch.setenv("MEME_MODELS_DATASET", DATASET)
    assert command("sync")[0] == 0
    assert "pool's own dataset" in command("publish", DATASET)[2]


def test_import_rebuilds_a_release_and_lists_dead_and_changed_pins(
    command, labelled, hub, pins, tmp_path, monkeypatch
):
    command("publish", RELEASE)
    meme("private words").reduce(2).save(pins / "0.jpg")
    (pins / "1.jpg").unlink()
    scenery(7).save(pins / "2.jpg")
    monkeypatch.setenv("MEME_MODELS_HOME", str(tmp_path / "reader"))
    status, out, _ = command("import", RELEASE)
    assert status == 1 and "1 added" in out
    assert "pin/1/: the pin is dead" in out and "pin/2/: the pin now shows another picture" in out
    (rebuilt,) = add_verdicts(read_results(open_pool(tmp_path / "reader").store))
    assert (rebuilt.meme, rebuilt.label, rebuilt.agreed_choices(HATE.detail("targets"))) == (
        labelled[0],
        "hateful",
        ["religion"],
    )
    assert "0 added, 0 merged as duplicates, 1 already" in command("import", RELEASE)[1]


@pytest.mark.parametrize("name", ["hf://datasets/{name}", "{name}@{sha}"])
def test_import_takes_a_release_by_its_full_address_or_at_a_revision(
    command, labelled, hub, tmp_path, monkeypatch, name
):
    command("publish", RELEASE)
    monkeypatch.setenv("MEME_MODELS_HOME", str(tmp_path / "reader"))
    status, out, error = command("import", name.format(name=RELEASE, sha=hub.repo(RELEASE).sha))
    assert status == 0 and "3 added" in out, error
    assert "Could not list" in command("import", f"{RELEASE}@absent")[2]


def test_status_and_sync_count_what_the_dataset_lacks(command, service, hub, monkeypatch):
    add_memes(service.store, range(2))
    assert "Set MEME_MODELS_DATASET" in command("sync")[2]
    monkeypatch.setenv("MEME_MODELS_DATASET", DATASET)
    assert json.loads(command("status", "--format", "json")[1])["unsynced"] == 2
    assert "the same 2 memes" in command("sync")[1]
    assert json.loads(command("status", "--format", "json")[1])["unsynced"] == 0


def test_training_never_sees_the_held_out_share_or_its_look_alikes(hub, tmp_path):
    service = open_service(tmp_path, hub.url)
    (held_out,) = add_memes(service.store, [0], held_out=True)
    (look_alike,) = add_memes(service.store, [1], pdq=imported(0).facts.pdq)
    *ordinary, unsettled = add_memes(service.store, range(2, 30))
    sync_fully(service.pool.mirror)
    with pytest.raises(MemeModelsError, match="No meme is settled"), pool_examples(DATASET):
        pass
    for number, id_ in enumerate([held_out, look_alike, *ordinary]):
        managing(service).rule(id_, "hateful" if number % 2 else "not-hateful")
    sync_fully(service.pool.mirror)
    for name in (DATASET, str(tmp_path)):
        with pool_examples(name) as (divided, _, _):
            memes = {one.name: one.content() for examples in divided.values() for one in examples}
        assert {one.name for one in divided["test"]} == {held_out, look_alike}
        assert memes == {id_: picture_of(id_) for id_ in (held_out, look_alike, *ordinary)}
        assert unsettled not in memes
    with pool_examples(str(tmp_path.parent)) as divided:
        assert divided is None


@pytest.fixture(scope="module")
def encoders():
    """Loaded before the client is sent to the stand-in, which has none."""
    return load_model(DEFAULT_MODEL).encoders


def test_another_computer_trains_from_the_dataset(encoders, command, service, hub, tmp_path, monkeypatch):
    (tmp_path / "memes").mkdir()
    for number in range(16):
        scenery(number, (90, 90)).save(tmp_path / "memes" / f"{number}.png")
    command("import", tmp_path / "memes")
    for number, id_ in enumerate(column(service.store, "SELECT id FROM memes ORDER BY held_out, id")):
        managing(service).rule(id_, "hateful" if number % 2 else "not-hateful")
    monkeypatch.setenv("MEME_MODELS_DATASET", DATASET)
    assert "the same 16 memes" in command("sync")[1]

    monkeypatch.delenv("MEME_MODELS_DATASET")
    monkeypatch.setenv("MEME_MODELS_HOME", str(tmp_path / "trainer"))
    status, out, error = command("train", DATASET, "--output", tmp_path / "model", "--save-anyway")
    assert status == 0, error
    assert "New, on test" in out and "memes of pool" in load_model(tmp_path / "model").config.trained_on

    monkeypatch.setenv("MEME_MODELS_DATASET", DATASET)
    assert command("export", tmp_path / "out")[0] == 0
    status, _, error = command("train", tmp_path / "out", "--output", tmp_path / "again", "--save-anyway")
    assert status == 0, error
    digests = {load_model(tmp_path / name).config.training_set_digest for name in ("model", "again")}
    assert len(digests) == 1
