import shutil
from dataclasses import replace

import datasets
import pytest
from PIL import Image

from meme_models.common.errors import MemeModelsError
from meme_models.datasets.layouts import read_layout
from meme_models.datasets.sets import load_set, pool_set
from tests.support.labelled import write_rows, write_set
from tests.support.pictures import meme, scenery


def labels(layout):
    return {split: [example.label for example in examples] for split, examples in layout.items()}


@pytest.fixture
def pictures(tmp_path):
    for at in range(4):
        scenery(at, (32, 32)).save(tmp_path / f"{at}.png")
    return tmp_path


@pytest.mark.parametrize(
    "table",
    [
        "file_name,label\n0.png,0\n1.png,1\n",
        "\ufeffMy memes\r\n\r\nFile;Label\r\n0.png;Not Hateful\r\n;\r\n1.png;HATEFUL\r\n",
        "path,label\n0.png,0.00E+00\n1.png,1.00E+00\n",
        "image\tis_hateful\n0.png\tFALSE\n1.png\t1.0\n",
        '{"img": "0.png", "label": false}\n\n{"img": "1.png", "label": "yes"}\n',
    ],
)
def test_a_table_as_people_save_it(pictures, table):
    (pictures / "labels.csv").write_text(table, encoding="utf-8")
    for data in (pictures, pictures / "labels.csv"):
        layout = read_layout(data)
        assert labels(layout) == {"all": [0, 1]}
        assert layout["all"][1].content() == (pictures / "1.png").read_bytes()


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,label\n0.png,maybe\n", "0.png: 'maybe' is no label"),
        ("file,label\n0.png,2\n", "'2' is no label"),
        ("file,label,split\n0.png,1,later\n", "'later' is not train"),
        ("file,score\n0.png,1\n", "label"),
    ],
)
def test_an_unclear_table_names_the_cause(pictures, table, cause):
    (pictures / "labels.csv").write_text(table)
    with pytest.raises(MemeModelsError, match=cause):
        read_layout(pictures)


def test_a_folder_per_class_within_splits(pictures):
    for at, folder in enumerate(["Train/Hateful", "Train/not_hateful", "val/hateful", "test/non-hateful"]):
        (pictures / "set" / folder).mkdir(parents=True)
        shutil.copy(pictures / f"{at}.png", pictures / "set" / folder)
    assert labels(read_layout(pictures / "set")) == {"train": [1, 0], "validation": [1], "test": [0]}


def test_the_hateful_memes_layout_counts_a_shared_meme_once(pictures):
    files = {"train": [0], "dev_seen": [1], "dev_unseen": [1, 2], "test_seen": [3], "test_unseen": [3]}
    for name, memes in files.items():
        write_rows(
            pictures / f"{name}.jsonl",
            [{"id": at, "img": f"{at}.png", "text": "hi", "label": at % 2} for at in memes],
        )
    assert labels(read_layout(pictures)) == {"train": [0], "validation": [1, 0], "test": [1]}


def test_class_names_decide_in_a_parquet_dataset(pictures):
    columns = datasets.Features(
        image=datasets.Image(), label=datasets.ClassLabel(names=["hateful", "not hateful"])
    )
    rows = {"image": [{"bytes": (pictures / f"{at}.png").read_bytes()} for at in range(2)], "label": [0, 1]}
    datasets.Dataset.from_dict(rows, columns).to_parquet(pictures / "set" / "train.parquet")
    layout = read_layout(pictures / "set")
    assert labels(layout) == {"train": [1, 0]}
    assert layout["train"][1].picture().size == (32, 32)


def test_splits_are_stratified_keep_copies_together_and_ignore_row_order(tmp_path):
    folder = write_set(tmp_path / "set", 20)
    lines = (folder / "metadata.jsonl").read_text().splitlines()
    for at in range(20):
        Image.open(folder / f"{at}.jpg").resize((360, 264)).save(folder / f"copy-{at}.jpg")
    lines += [line.replace('"file_name": "', '"file_name": "copy-') for line in lines]

    def splits(rows):
        (folder / "metadata.jsonl").write_text("\n".join(rows))
        return {name: {(one.name, one.label) for one in got} for name, got in load_set(folder).splits.items()}

    divided = splits(lines)
    assert divided == splits(lines[::-1])
    assert [len(memes) for memes in divided.values()] == [24, 8, 8]
    for memes in divided.values():
        assert (
            2 * sum(label for _, label in memes)
            == len(memes)
            == 2 * len({name.replace("copy-", "") for name, _ in memes})
        )


def test_a_copy_leaks_but_another_caption_on_the_template_does_not(tmp_path, capsys):
    meme("the early bird gets the worm").save(tmp_path / "first.png")
    meme("the early bird gets the worm").resize((450, 338)).save(tmp_path / "copy.jpg")
    meme("nobody reads my long emails").save(tmp_path / "other.png")
    meme("checked on", seed=5).save(tmp_path / "checked.png")
    (tmp_path / "junk.png").write_text("junk")
    names = {
        "first.png": "train",
        "junk.png": "train",
        "checked.png": "val",
        "copy.jpg": "test",
        "other.png": "test",
    }
    data = load_set(
        write_rows(
            tmp_path / "rows.jsonl", [{"file": name, "label": 0, "split": names[name]} for name in names]
        )
    )
    assert (data.leaked("test"), data.unreadable) == ([True, False], 1)
    assert "junk.png" in capsys.readouterr().err


def test_a_pools_copy_of_a_held_out_meme_is_not_trained_on(tmp_path):
    folder = write_set(tmp_path / "set", 2)
    Image.open(folder / "0.jpg").resize((360, 264)).save(folder / "copy.jpg")
    first, other = read_layout(folder)["all"]
    copy = replace(first, name="copy", content=(folder / "copy.jpg").read_bytes)
    splits = pool_set("pool", {"train": [copy, other], "test": [first]}).splits
    assert splits["train"] == [other] and set(splits["test"]) == {first, copy}
