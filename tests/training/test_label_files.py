import datasets
import openpyxl
import pytest

from meme_models.cli import main
from meme_models.common.errors import MemeModelsError
from meme_models.datasets.labels import NO_LABEL, LabelOptions, read_sentences
from meme_models.datasets.layouts import is_labelled_set, read_layout
from tests.support.labelled import write_rows


def labels(data, *options, **more):
    layout = read_layout(data, *options, **more)
    return {split: [example.label for example in examples] for split, examples in layout.items()}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    return folder


@pytest.mark.parametrize("word", ["offensive", "harmful", "toxic", "misogynous"])
@pytest.mark.parametrize("place", ["cell", "column", "named column", "folder", "class name"])
def test_a_label_that_is_not_hate_waits_for_the_user_to_say(tmp_path, word, place):
    column = word if place == "named column" else None
    if place == "cell":
        write(tmp_path, {"a.csv": f"file,label\n0.png,not {word}\n1.png,{word}\n"})
    elif place == "folder":
        write(tmp_path, {"benign/0.png": "x", f"{word}/1.png": "x"})
    elif place == "class name":
        kinds = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["benign", word]))
        rows = {"image": [{"bytes": b"x", "path": "0.png"}] * 2, "label": [0, 1]}
        datasets.Dataset.from_dict(rows, kinds).to_parquet(tmp_path / "a.parquet")
    else:
        write(tmp_path, {"a.csv": f"file,{word}\n0.png,0\n1.png,1\n"})
    assert is_labelled_set(tmp_path)
    with pytest.raises(MemeModelsError, match=f"--map {word}=hateful"):
        read_layout(tmp_path, LabelOptions(column))
    for meaning, expected in {"hateful": [0, 1], "not-hateful": [0, 0], "skip": [0]}.items():
        assert list(labels(tmp_path, LabelOptions(column, None, {word: meaning})).values()) == [expected]


def test_a_column_where_yes_means_harmless_is_not_read_backwards(tmp_path):
    write(tmp_path, {"a.csv": "file,not_hateful\n0.png,1\n1.png,0\n"})
    with pytest.raises(MemeModelsError, match="--map 0=hateful"):
        read_layout(tmp_path, LabelOptions("not_hateful"))
    assert labels(tmp_path, LabelOptions("not_hateful", None, {"0": "hateful", "1": "not-hateful"})) == {
        "all": [0, 1]
    }


def test_named_columns_win_and_a_wrong_name_is_refused(tmp_path):
    write(tmp_path, {"a.csv": "file,label,Final,text,fixed\nimg/0.png,0,1,teh,the\n"})
    (one,) = read_layout(tmp_path, LabelOptions("final", "fixed"))["all"]
    assert (one.label, one.text, one.file_name) == (1, "the", "img/0.png")
    for options in (LabelOptions("last"), LabelOptions(None, "last")):
        with pytest.raises(MemeModelsError, match=r"no column 'last'\. Its columns are file, label, Final"):
            read_layout(tmp_path, options)


def test_tab_separated_text_in_a_csv_with_its_own_column_names(tmp_path):
    table = '\ufefffile_name\tmisogynous\tother\tText Transcription\n1.jpg\t1\t0\t"So" it goes\n'
    write(tmp_path, {"training.csv": table})
    (one,) = read_layout(tmp_path, LabelOptions(meanings={"misogynous": "hateful"}))["train"]
    assert (one.label, one.text) == (1, '"So" it goes')


@pytest.mark.parametrize("second", ["train.csv", "test.csv", "train_2.csv"])
def test_a_picture_with_two_labels_gets_neither(tmp_path, capsys, second):
    files = {"train.csv": "file,label\n0.png,0\n1.png,1\n1.png,1\n"}
    files[second] = files.get(second, "file,label\n") + "./0.png,1\n"
    assert labels(write(tmp_path, files)) == {"train": [1]}
    assert "0.png has two labels" in capsys.readouterr().err


def test_every_table_in_a_folder_is_read_or_named(tmp_path, capsys):
    names = ["train", "train_part2", "val_set", "test", "test_predictions"]
    write(tmp_path, {f"{name}.csv": f"file,label\n{name}.png,1\n" for name in names})
    assert labels(tmp_path) == {"train": [1, 1], "validation": [1], "test": [1]}
    assert "test_predictions.csv" in capsys.readouterr().err


def test_a_test_split_whose_labels_are_withheld_is_left_out_aloud(tmp_path, capsys):
    for name, label in {"train": {"label": 1}, "dev": {"label": 0}, "test": {}}.items():
        write_rows(tmp_path / f"{name}.jsonl", [{"id": 1, "img": f"img/{name}.png", "text": "hi", **label}])
    assert labels(tmp_path) == {"train": [1], "validation": [0]}
    assert "1 of the 1 test memes have no label" in capsys.readouterr().err
    assert labels(tmp_path, unlabelled=True)["test"] == [NO_LABEL]


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Memes")
    for row in (["Picture"], [], ["File", "Label", "Text"], ["0.png", False, 1999], [], ["1.png", 1.0]):
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    write(tmp_path, {"~$labels.xlsx": "Excel's lock"})
    assert [(one.label, one.text) for one in read_layout(tmp_path)["all"]] == [(0, "1999"), (1, None)]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "labels.xlsx")
    with pytest.raises(MemeModelsError, match="several sheets"):
        read_layout(tmp_path)


def test_a_folder_of_pictures_is_no_labelled_set(tmp_path):
    files = {"cats/0.png": "x", "train/1.png": "x", "0.png.json": "{}", "bills.csv": "day,sum\n1,2\n"}
    assert not is_labelled_set(write(tmp_path, files))


def test_sentences_need_their_text_and_a_label_about_hate(tmp_path):
    for table, cause in {"words,label\nhi,0\n": "no sentences", "text,toxic\nhi,1\n": "--map toxic="}.items():
        with pytest.raises(MemeModelsError, match=cause):
            read_sentences(write(tmp_path, {"a.csv": table}) / "a.csv")


def test_one_group_is_one_however_it_is_typed_and_a_lost_sentence_is_counted(tmp_path, capsys):
    rows = [
        {"text": text, "label": 0, "target": group}
        for text, group in zip("ab ", ["cats", " Cats.", ""], strict=True)
    ]
    assert [one.target for one in read_sentences(write_rows(tmp_path / "a.jsonl", rows))] == ["cats", "cats"]
    assert "1 rows have no sentence" in capsys.readouterr().err


def test_a_mapped_column_is_not_passed_over_for_another(tmp_path):
    write(tmp_path, {"a.csv": "file,hateful,offensive\n0.png,0,1\n"})
    with pytest.raises(MemeModelsError, match="Choose with --label-column"):
        read_layout(tmp_path, LabelOptions(meanings={"offensive": "hateful"}))


def test_one_label_cannot_be_given_two_meanings(tmp_path, capsys):
    assert main(["aggregate", str(tmp_path), "--map", "Rude=hateful", "--map", "rude=skip"]) == 2
    assert "two meanings" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cell", "targets", "named"),
    [
        ("Ethnicity or nationality", ["ethnicity"], None),
        ("sexual orientation", ["sexuality"], None),
        ("same-sex marriage", ["sexuality"], None),
        ("sex workers", [], "sex workers"),
        ("gender", [], "gender"),
        ("Religion/nationality", ["ethnicity", "religion"], None),
        ("race & caste", ["race", "other"], None),
        ("gender-identity sex", ["sex", "gender-identity"], None),
        ("Muslims; women", ["religion", "sex"], None),
        ("religion (not race)", ["religion"], "not race"),
        ("religion but not race or sex", ["religion"], "not race or sex"),
        ("Religion (Islam, Judaism)", ["religion"], None),
        ("other: immigrants", ["other"], "immigrants"),
        ("race: no, sex: yes", ["sex"], None),
        ("('race', 'sex')", ["race", "sex"], None),
        ("женщины", [], "женщины"),
        ("N/A", [], None),
    ],
)
def test_a_target_is_read_right_or_named(tmp_path, capsys, cell, targets, named):
    write(tmp_path, {"a.csv": f'file,label,targets\n0.png,1,"{cell}"\n'})
    assert list(read_layout(tmp_path)["all"][0].details.get("targets", ())) == targets
    said = capsys.readouterr().err
    assert repr(named) in said if named else not said


def test_an_attack_that_is_denied_is_none_and_a_report_keeps_the_sets_own_groups(tmp_path):
    rows = "0.png,1,Muslims,no slur\n1.png,1,race,Racial slurs + threats\n"
    denied, both = read_layout(write(tmp_path, {"a.csv": f"file,label,target,attack\n{rows}"}))["all"]
    assert (denied.details.get("attacks"), both.details["attacks"]) == (None, ("inciting-violence", "slur"))
    assert (denied.about, both.about) == (("muslims",), ("race",))


def test_columns_that_are_not_used_are_named(tmp_path, capsys):
    read_layout(write(tmp_path, {"a.csv": "file,label,Final label,,tagrets,\n0.png,0,1,1,race,\n"}))
    assert capsys.readouterr().err.endswith("not used: Final label, column 4, tagrets.\n")


def test_a_sheet_that_describes_the_columns_is_no_second_table(tmp_path, capsys):
    book = openpyxl.Workbook()
    book.active.title = "About"
    for row in (["Column", "Meaning"], ["file", "its name"], ["label", "1 or 0"]):
        book.active.append(row)
    sheet = book.create_sheet("Memes")
    for row in (["file", "label"], ["0.png", 1], ["1.png", 0]):
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert is_labelled_set(tmp_path) and labels(tmp_path) == {"all": [1, 0]}
    assert capsys.readouterr().err.count("sheets are not read: About") == 1


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["My memes"], ["file", "label"], [], ["0.png", 1], ["1.png"], [], ["2.png"], ["3.png"]):
        book.active.append(row)
    for cells in ("A1:B1", "A2:A3", "B2:B3", "B4:B7"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "labels.xlsx")
    assert labels(tmp_path, unlabelled=True) == {"all": [1, 1, 1, NO_LABEL]}
