"""Labelled sets, and votes made elsewhere, come into the pool whole."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from meme_models.labelling.consensus.results import add_verdicts, read_results
from meme_models.labelling.export.dataset import by_split
from meme_models.labelling.importing import named_sources
from meme_models.labelling.store.events import Vote, vote_details
from meme_models.policies import HATE
from tests.labelling.support import Annotator, Unread, all_events, managing
from tests.support.label_studio import FORMS, annotation, task, write_export
from tests.support.pictures import scenery

TABLE = """file_name,label,text,targets,attacks,split
0.png,hateful,first words,religion,mocking,train
1.png,not hateful,second words,,,train
2.png,1,third words,,,test
3.png,,,,,test
"""


@pytest.fixture
def data(command, tmp_path, monkeypatch):
    monkeypatch.setattr("meme_models.load", lambda model, ocr: Unread())
    (folder := tmp_path / "set").mkdir()
    for seed in range(4):
        scenery(seed, (120, 90)).save(folder / f"{seed}.png")
    return folder


def memes(service):
    results = add_verdicts(read_results(service.store, service.store.memes.ids()))
    return {Path(result.files[0].file_name).name: result for result in results}


@pytest.mark.parametrize("form", ["folder", "table", "zip", "hub"])
def test_a_set_keeps_its_labels_captions_names_harms_and_test_split(command, service, data, form, request):
    (data / "metadata.csv").write_text(TABLE)
    source = {"folder": data, "table": data / "metadata.csv", "hub": "someone/set"}.get(form)
    if form == "zip":
        source = shutil.make_archive(str(data), "zip", data.parent, "set")
    if form == "hub":
        request.getfixturevalue("load_dataset")
        table = "".join(line.rpartition(",")[0] + "\n" for line in TABLE.splitlines()).splitlines(True)
        files = {
            f"{'train' if n < 2 else 'test'}/{n}.png": (data / f"{n}.png").read_bytes() for n in range(4)
        }
        files["train/metadata.csv"] = "".join(table[:3]).encode()
        files["test/metadata.csv"] = f"{table[0]}2.png,hateful,third words,race,mocking\n{table[4]}".encode()
        request.getfixturevalue("hub").create(source, files=files)
    status, out, error = command("import", source)
    assert (status, out.splitlines()[-1]) == (
        0,
        "4 added, 0 merged as duplicates, 0 already in the pool, 0 skipped",
    )
    assert "1 of the 4 memes have no label" in error
    found = memes(service)
    assert {name: (one.label, one.caption) for name, one in found.items()} == {
        "0.png": ("hateful", "first words"),
        "1.png": ("not-hateful", "second words"),
        "2.png": ("hateful", "third words"),
        "3.png": (None, ""),
    }
    first = found["0.png"]
    assert (first.agreed_choices(HATE.detail("targets")), first.agreed_choices(HATE.detail("attacks"))) == (
        ["religion"],
        ["mocking"],
    )
    assert first.decided_by == "import" and str(source).endswith(first.ruling.origin)
    assert found["2.png"].facts.held_out and found["3.png"].facts.held_out
    before = all_events(service.store)
    assert "4 already" in command("import", source)[1] and all_events(service.store) == before
    assert not (service.store.path.parent / "unpacked").exists()


def test_an_export_comes_back_with_its_labels_and_held_out_share(command, service, data):
    assert "6 added" in command("import", Path(__file__).with_name("format_1") / "export")[1]
    divided = by_split(service.pool)
    labels = {result.caption: result.label for results in divided.values() for result in results}
    assert (labels["agreed"], labels["gold"], len(divided["unsettled"])) == ("hateful", "not-hateful", 1)
    assert divided["test"]


def test_a_test_split_holds_out_a_meme_that_is_already_there(command, service, data):
    command("import", data)
    name = next(name for name, one in memes(service).items() if not one.facts.held_out)
    (data / "test.csv").write_text(f"file_name,label,split\n{name},0,test\n")
    out = command("import", data)[1]
    assert out.count("the set does not list it") == 3
    assert [result.meme for result in by_split(service.pool)["test"]] == [memes(service)[name].meme]


def test_labels_that_conflict_are_said_and_override_nobody(command, service, data):
    command("import", data / "0.png")
    Annotator(service, "ann").vote("not-hateful")
    command("import", data / "1.png")
    managing(service).rule(memes(service)["1.png"].meme, "not-hateful")
    command("import", data / "2.png", "--label", "not-hateful")
    for _ in range(2):
        out = command("import", data, "--label", "hateful")[1]
        assert "votes decide" in out and "which stands" in out and "gets neither" in out
        assert "3 with a label that conflicts" in out
        assert {name: one.ruling and one.ruling.label for name, one in memes(service).items()} == {
            "0.png": None,
            "1.png": "not-hateful",
            "2.png": None,
            "3.png": "hateful",
        }


def test_a_label_is_never_guessed_or_overridden(command, service, data):
    (data / "metadata.csv").write_text("file_name,label\n0.png,offensive\n")
    assert "--map offensive=hateful" in command("import", data)[2]
    status, _, error = command("import", data, "--map", "offensive=hateful", "--label", "not-hateful")
    assert status == 2 and "Leave out --label" in error and not service.store.memes.ids()
    command("import", data, "--map", "offensive=hateful")
    assert memes(service)["0.png"].label == "hateful"


def test_a_zips_table_reaches_no_file_outside_it(command, service, data, tmp_path):
    scenery(9).save(tmp_path / "private.png")
    (data / "metadata.csv").write_text(f"file_name,label\n0.png,1\n{tmp_path / 'private.png'},1\n")
    out = command("import", shutil.make_archive(str(data), "zip", data))[1]
    assert "outside the zip" in out and list(memes(service)) == ["0.png"]


def test_votes_are_matched_by_file_name_and_added_once(command, service, data, tmp_path):
    (data / "more").mkdir()
    scenery(7, (120, 90)).save(data / "more" / "3.png")
    (votes := tmp_path / "votes.csv").write_text(
        "file,annotator,label,targets\n0.png,Ann Example,hateful,race\nC:\\set\\0.png,bob,yes,\n0,cy,1,\n"
        "3.png,bob,0,\nmore/3.png,bob,0,\ngone.png,bob,0,\n"
    )
    out = command("import", data, "--votes", votes)[1]
    assert "3.png names 2 memes" in out and "no meme in the pool is named gone.png" in out
    assert "4 votes added, 0 already in the pool, 2 left out" in out
    first = memes(service)["0.png"]
    assert (first.label, first.is_settled, first.agreed_choices(HATE.detail("targets"))) == (
        "hateful",
        True,
        ["race"],
    )
    before = all_events(service.store)
    assert "Ann Example" not in str(before)
    assert "0 votes added, 4 already" in command("import", "--votes", votes)[1]
    votes.write_text("file,annotator,label\n1.png,bob,0\n2.png,bob,offensive\n")
    status, _, error = command("import", "--votes", votes)
    assert status == 1 and "--map offensive=hateful" in error and all_events(service.store) == before


def test_a_picture_is_opened_once_and_progress_knows_the_total(command, data, monkeypatch):
    opened, totals, real_open = [], [], Image.open
    monkeypatch.setattr(
        Image, "open", lambda *given, **more: opened.append(real_open(*given, **more)) or opened[-1]
    )
    monkeypatch.setattr(named_sources, "progress", lambda finds, _, total: totals.append(total) or finds)
    assert "4 added" in command("import", data)[1]
    assert [image.format for image in opened].count("PNG") == 4 and totals == [4]


def votes_on(service, name):
    return sorted(vote.label for vote in memes(service)[name].votes)


def stored_earlier(service, name, voter, label):
    """As votes were stored while a voter's name was taken letter for letter."""
    who = service.pool.key.pseudonym(f"elsewhere:{voter}")
    return service.store.record(
        Vote(meme=memes(service)[name].meme, annotator=who, label=label, details=vote_details(True, {}))
    )


def test_a_votes_targets_are_mapped_or_named(command, service, data, tmp_path):
    rows = "0.png,a,1,gender,threat\n1.png,a,1,Muslims,stereotype\n"
    (votes := tmp_path / "votes.csv").write_text(f"file,annotator,label,targets,attacks\n{rows}")
    error = command("import", data, "--votes", votes)[2]
    found = memes(service)
    assert found["0.png"].agreed_choices(HATE.detail("attacks")) == ["inciting-violence"]
    assert found["1.png"].agreed_choices(HATE.detail("targets")) == ["religion"]
    assert "'gender', 'stereotype'" in error


def test_a_tasks_number_is_not_taken_for_its_file(command, service, data, tmp_path):
    (votes := tmp_path / "votes.csv").write_text("task_id,file_name,annotator,label\n1,2.png,ann,1\n")
    command("import", data, "--votes", votes)
    assert (votes_on(service, "1.png"), votes_on(service, "2.png")) == ([], ["hateful"])


def test_a_voter_is_one_across_files_and_keeps_an_earlier_pseudonym(command, service, data, tmp_path):
    command("import", data)
    earlier = stored_earlier(service, "0.png", "McKay", "hateful")
    stored_earlier(service, "0.png", "Ann", "hateful")
    (votes := tmp_path / "votes.csv").write_text(
        "file,annotator,label\n0.png,McKay,1\n1.png,mckay,1\n0.png,ANN,1\n2.png,Bob,0\n"
    )
    assert "2 votes added, 2 already" in command("import", "--votes", votes)[1]
    assert [vote.annotator for vote in memes(service)["1.png"].votes] == [earlier.annotator]
    votes.write_text("file,annotator,label\n2.png,bOb,1\n")
    command("import", "--votes", votes)
    assert (votes_on(service, "0.png"), votes_on(service, "2.png")) == (["hateful"] * 2, ["hateful"])


@pytest.mark.parametrize(
    ("table", "stored", "right"),
    [
        ("annotator,label\n0,Ann,1\n0,ann,0\n0,ANN ,0", {"Ann": 1, "ann": 0, "ANN": 0}, [0]),
        ("user,annotator_name,label\n0,bob,Ann,1\n0,bob,Bob,0", {"bob": 0}, [1, 0]),
    ],
)
def test_a_file_that_was_misread_is_put_right_by_importing_it_again(
    command, service, data, tmp_path, table, stored, right
):
    classes = ("not-hateful", "hateful")
    command("import", data)
    for voter, label in stored.items():
        stored_earlier(service, "0.png", voter, classes[label])
    (votes := tmp_path / "votes.csv").write_text(f"file,{table}\n")
    out = command("import", "--votes", votes)[1]
    assert ("2 that counted a voter twice" in out) == (len(stored) == 3)
    assert votes_on(service, "0.png") == [classes[label] for label in right]
    before = all_events(service.store)
    assert "0 votes added" in command("import", "--votes", votes)[1] and all_events(service.store) == before


def test_votes_that_were_stored_under_the_poster_are_not_added_again(command, service, data, tmp_path):
    command("import", data)
    poster = stored_earlier(service, "0.png", "poster", "not-hateful").annotator
    (votes := tmp_path / "votes.csv").write_text(
        "file,user,rater_name,label\n0,poster,Ann,1\n0,poster,Bob,0\n"
    )
    status, _, error = command("import", "--votes", votes)
    assert status == 1 and f"({poster[-6:]})" in error and "'rater_name'" in error
    assert "0 votes added, 1 already" in command("import", "--votes", votes, "--voter-column", "user")[1]
    managing(service).block(poster, True)
    assert "2 votes added" in command("import", "--votes", votes)[1]
    assert votes_on(service, "0.png") == ["hateful", "not-hateful"]


@pytest.mark.parametrize("form", [*FORMS, "zip"])
def test_a_label_studio_export_brings_its_labels_and_its_votes(command, service, data, form):
    choices = [["Hateful"] * 2, ["Not hateful"], ["Hateful", "Hateful", "Not hateful"], []]
    tasks = [
        task(f"/data/upload/1/{at:08x}-{at}.png", *(annotation(n, choice=c) for n, c in enumerate(made)))
        for at, made in enumerate(choices)
    ]
    export = write_export(data, form.replace("zip", "json"), tasks)
    status, out, error = command(
        "import", shutil.make_archive(str(data), "zip", data) if form == "zip" else export
    )
    assert status == 0 and "4 added" in out and "--votes" in error
    assert [one.label for _, one in sorted(memes(service).items())] == ["hateful", "not-hateful", None, None]
    assert "6 votes added, 0 already in the pool, 0 left out" in command("import", "--votes", export)[1]
    assert memes(service)["2.png"].disputed
    assert "0 votes added, 6 already" in command("import", "--votes", write_export(data, "tsv", tasks))[1]
