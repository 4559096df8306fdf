"""Every form of a Label Studio export gives the same labelled memes."""

import json
from functools import partial

import pytest

from meme_models.cli import main
from meme_models.common.errors import MemeModelsError
from meme_models.datasets.labels import NO_LABEL, LabelOptions
from meme_models.datasets.layouts import is_labelled_set, read_layout
from meme_models.sources.files import UnreadableFile
from tests.support.label_studio import FORMS, annotation, task, write_export
from tests.support.labelled import write_set

YES, NO = partial(annotation, choice="Hateful"), partial(annotation, choice="Not hateful")


@pytest.fixture(params=FORMS)
def export(request, tmp_path):
    """Writes the tasks beside files that each hold their own name."""

    def write(files, *tasks):
        for name in files:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(name, encoding="utf-8")
        return write_export(tmp_path, request.param, tasks)

    return write


def examples(path, *options):
    return {one.content().decode(): one for one in read_layout(path, *options, unlabelled=True)["all"]}


def labels(path, *options):
    return {name: one.label for name, one in examples(path, *options).items()}


def test_each_kind_of_address_finds_its_picture(export):
    addresses = {
        "0a1b2c3d-kept.png": "/data/upload/1/0a1b2c3d-kept.png",
        "upload/1/1a1b2c3d-media.png": "upload/1/1a1b2c3d-media.png",
        "mine/original.png": "/data/upload/1/2a1b2c3d-original.png",
        "my café (1).png": "http://localhost:8080/data/upload/12/3a1b2c3d-my_caf%C3%A9_1.png",
        "proxied.png": "/storage-data/uploaded/?filepath=upload/1/4a1b2c3d-proxied.png",
        "cats/a b+c.png": "/data/local-files/?d=memes/cats/a%20b%2Bc.png",
        "dogs/a b+c.png": "/data/local-files/?d=memes%5Cdogs%5Ca b+c.png",
        "bucket.png": "s3://memes/2026/bucket.png",
        "signed.png": "https://memes.example/signed.png?expires=1",
    }
    path = export(addresses, *(task(address, YES(1)) for address in addresses.values()))
    assert is_labelled_set(path) and is_labelled_set(path.parent)
    assert labels(path) == labels(path.parent) == dict.fromkeys(addresses, 1)


def test_a_picture_is_never_guessed(export):
    names = ["aaaaaaaa-1.png", "bbbbbbbb-1.png", "cccccccc-2.png", "dddddddd-3.png"]
    path = export(["1.png", "a/2.png", "b/2.png"], *(task(f"/data/upload/1/{n}", YES(1)) for n in names))
    causes = ["another name in the table", "another name in the table", "2 files", "holds no pictures"]
    for one, cause in zip(read_layout(path)["all"], causes, strict=True):
        with pytest.raises(UnreadableFile, match=cause):
            one.content()


def test_annotators_decide_by_majority_and_nothing_else_counts(export, capsys):
    ann = {"id": 7, "email": "ann@memes.example"}
    path = export(
        [f"{name}.png" for name in ("most", "tied", "again", "skipped", "unsure", "guessed", "both")],
        task("most.png", NO(1), YES(2), YES(ann)),
        task("tied.png", YES(1), NO(2)),
        task("again.png", YES(1, day=1), NO(1, day=2)),
        task("skipped.png", NO(1), YES(2, cancelled=True), YES(3, cancelled=True)),
        task("unsure.png", annotation(1, choice="Not sure"), annotation(2), YES(3)),
        task("guessed.png", predictions=[YES(None)]),
        task("both.png", annotation(1, choice=["Hateful", "Not hateful"])),
    )
    assert list(labels(path).values()) == [1, NO_LABEL, 0, 0, 1, NO_LABEL, NO_LABEL]
    assert "disagree on 2 memes: 1 have a majority, and 1 are tied" in capsys.readouterr().err


def test_a_persons_latest_answer_counts_after_a_spreadsheet_has_sorted_the_rows(tmp_path):
    for name in ("a.png", "b.png"):
        (tmp_path / name).write_text(name)
    rows = ["3,1,Hateful,2026-05-03,1,a.png", "2,1,Hateful,2026-05-02,2,b.png", "1,1,No,2026-05-01,1,a.png"]
    header = "Annotation Id,Annotator,Choice,Created At,ID,Image,Lead Time"
    (tmp_path / "export.csv").write_text("\n".join([header, *rows]))
    assert labels(tmp_path) == {"a.png": 1, "b.png": 1}


def test_several_questions_and_several_choices(export, capsys):
    answers = {"sentiment": ["Slur", "Hateful"], "targets": ["Race", "Muslims"], "funny": "Yes"}
    path = export(["a.png"], task("a.png", annotation(1, text="Hi, there", **answers), key="ocr", batch=1))
    one = examples(path)["a.png"]
    assert (one.label, one.details) == (1, {"targets": ("race", "religion"), "attacks": ("slur",)})
    assert one.text == "Hi, there"
    said = capsys.readouterr().err.partition("not used")[2]
    assert "funny" in said and "batch" in said and "sentiment" not in said


def test_two_questions_about_hate_wait_for_the_user_to_choose(export):
    path = export(["a.png"], task("a.png", annotation(1, words="Not hateful", whole="Hateful")))
    with pytest.raises(MemeModelsError, match=r"(words, whole|whole, words).*--label-column"):
        read_layout(path)
    assert labels(path, LabelOptions("whole")) == {"a.png": 1}


def test_a_label_that_came_with_the_task_is_no_answer(tmp_path):
    (tmp_path / "a.png").write_text("a.png")
    tasks = [task("a.png", NO(1), label="hateful")]
    assert labels(write_export(tmp_path, "json", tasks)) == {"a.png": 0}
    with pytest.raises(MemeModelsError, match=r"choice, label.*--label-column"):
        read_layout(write_export(tmp_path, "csv", tasks))


@pytest.mark.parametrize(
    "annotations", [3, [3], [{"result": 3}], [{"result": [3]}], [{"result": [{"value": 3}]}], None]
)
def test_a_damaged_export_is_refused_in_words(tmp_path, annotations):
    path = tmp_path / "export.json"
    path.write_text(json.dumps([{"data": {"image": "a.png"}, "annotations": annotations}]))
    with pytest.raises(MemeModelsError, match=r"export\.json"):
        read_layout(path)


def test_class_folders_outrank_the_export_that_they_were_made_from(tmp_path):
    for name in ("train/hateful/a.png", "test/hateful/b.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    write_export(tmp_path, "json", [task("a.png", YES(1))])
    assert read_layout(tmp_path).keys() == {"train", "test"}


def test_train_and_evaluate_take_an_export(tmp_path, capsys):
    folder = write_set(tmp_path / "set", 12)
    (folder / "metadata.jsonl").unlink()
    tasks = [task(f"/data/upload/1/{at:08x}-{at}.jpg", (NO, YES)[at % 2](1)) for at in range(12)]
    model = str(tmp_path / "model")
    export = str(write_export(folder, "csv", tasks))
    assert main(["train", export, "--model", "clip-probe", "--output", model, "--save-anyway"]) == 0
    capsys.readouterr()
    export, rows = str(write_export(folder, "json", tasks)), tmp_path / "rows.jsonl"
    assert main(["evaluate", export, "--model", model, "--split", "all", "--predictions", str(rows)]) == 0
    assert sorted(json.loads(row)["label"] for row in rows.read_text().splitlines()) == [0] * 6 + [1] * 6
