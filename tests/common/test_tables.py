import csv
import io
import os
import random

import pytest

from meme_models.common import tables
from meme_models.common.tables import UnreadableTable, read_table, spreadsheet_text
from tests.support.damage import damaged

CASES = int(os.environ.get("FUZZ_CASES", 150)) * 10
COLUMNS = {"file": ["file_name", "img"], "label": [], "text": ["caption"]}
EXPECTED = [
    {"file": "a.png", "label": "1", "text": "Hi, there"},
    {"file": "b.png", "label": "0", "text": None},
]


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, COLUMNS, optional=["text"])


@pytest.mark.parametrize(
    "content",
    [
        'file,label,text\na.png,1,"Hi, there"\nb.png,0,\n',
        "\ufeffFile Name;LABEL;Caption\r\na.png;1;Hi, there\r\n;;\r\n\r\nb.png;0\r\n",
        "My memes, by file\n\nextra\timg\tlabel\ttext\n\ta.png\t1\tHi, there\n\tb.png\t0\t\n",
        'file, label, text\ra.png, 1, "Hi, there"\rfile, label, text\rb.png, 0,,\r',
        'file,label,text\n-,-,-\na.png,1,"Hi, there"\n=====\nb.png,0,\n',
        '```csv\nfile,label,text\na.png,1,"Hi, there"\nb.png,0,\n```\n',
        "| file | label | text |\n|---|:-:|---|\n| a.png | 1 | Hi, there |\n| b.png | 0 | |\n",
        '{"img": "a.png", "Label": "1", "text": "Hi, there"}\n\n{"label": "0", "file": "b.png"}',
        '[\n {"file": "a.png", "label": "1", "text": "Hi, there"},\n {"label": "0", "file": "b.png"}\n]',
    ],
)
def test_one_table_saved_in_many_ways_reads_the_same(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "it is empty"),
        ("hello", "no header row"),
        ("file,text\na.png,hi\n", "columns: label"),
        ("file,label\na.png,1\nb.png,\n", "line 3 has no label"),
        ("file,text,label\na.png,Hi, there,1\n", "line 2 has 4 cells"),
        ('file,label,text\na.png,1,"open\nb.png,0,x\n', "line 2: .*quotation"),
        ("file,label,Label\na.png,1,0\n", "two columns are named 'label'"),
        ("file,label\ncafé.png,1\n".encode("cp1252"), "line 2 is not UTF-8"),
        ('{"file": "a.png", "label": 0}\n{"file": ', "line 2 is not one JSON object"),
        ('[{"file": "a.png", "label": 0}, {"file": "b.png"}]', "record 2 has no label"),
        pytest.param('{"file": ' + "[" * 100_000, "line 1 is nested too deeply", id="nesting"),
    ],
)
def test_errors_name_the_line_and_the_cause(tmp_path, content, cause):
    with pytest.raises(UnreadableTable, match=cause):
        read(tmp_path, content)


def test_json_under_a_comment_is_not_taken_for_a_table_with_no_header(tmp_path):
    (tmp_path / "a.jsonl").write_text('// Mine\n{"file": "a.png", "label": 1}\n')
    with pytest.raises(UnreadableTable, match="line 1 is not one JSON object"):
        read_table(tmp_path / "a.jsonl", COLUMNS)


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 20)
    with pytest.raises(UnreadableTable, match="limit"):
        read(tmp_path, "file,label\n" + "a.png,1\n" * 5)


def test_formulas_become_text_and_the_rest_is_untouched():
    for formula in ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\tx"]:
        assert spreadsheet_text(formula) == f"'{formula}"
    assert [spreadsheet_text(value) for value in ["plain", "", -1, None]] == ["plain", "", -1, None]


def test_a_damaged_table_is_read_or_refused_in_words(tmp_path):
    samples = [
        b'file,label,text\r\na.png,1,"Hi,\n there"\r\nb.png,0,\r\n',
        b'{"file": "a.png", "label": 1, "text": "Hi"}\n{"file": "b.png", "label": 0}\n',
        b'[{"file": "a.png", "label": 1}, {"file": "b.png", "label": 0}]',
    ]
    pieces = [*(bytes([mark]) for mark in b'\0\r\n",;\t{['), b"\xef\xbb\xbf", b"9" * 5000, b"x" * 140_000]
    refused = 0
    for seed in range(CASES):
        draw = random.Random(seed)
        try:
            rows = read(tmp_path, damaged(draw.choice(samples), draw, pieces))
        except UnreadableTable:
            refused += 1
        else:
            assert all(row.keys() == COLUMNS.keys() and row["file"] is not None for row in rows)
    assert 0 < refused < CASES


def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path):
    for seed in range(CASES):
        draw, file = random.Random(seed), io.StringIO()
        texts = ["".join(["<", *draw.choices(',;|\t\n" aé{', k=draw.randrange(8)), ">"]) for _ in range(9)]
        rows = [dict(zip(COLUMNS, texts[start : start + 3], strict=True)) for start in (0, 3, 6)]
        writer = csv.DictWriter(file, draw.sample(list(COLUMNS), 3), delimiter=draw.choice(tables.SEPARATORS))
        writer.writeheader()
        writer.writerows(rows)
        assert read(tmp_path, file.getvalue()) == rows


def with_a_stray_quotation_mark(mark, last):
    return f'file,label,text\n0.png,0,"an open quote\n1.png,1,plain\n2.png,0,{last}\n'.replace(",", mark)


@pytest.mark.parametrize("last", ["the end", '"quoted"', 'a 6" nail'])
def test_a_stray_quotation_mark_in_tab_separated_text_is_the_captions(tmp_path, last):
    rows = read(tmp_path, with_a_stray_quotation_mark("\t", last))
    assert [row["text"] for row in rows] == ['"an open quote', "plain", last]


@pytest.mark.parametrize("last", ["the end", '"quoted"', 'a 6" nail'])
def test_a_stray_quotation_mark_that_breaks_the_quoting_is_refused(tmp_path, last):
    with pytest.raises(UnreadableTable, match=r"line 2.*quotation"):
        read(tmp_path, with_a_stray_quotation_mark(",", last))


@pytest.mark.parametrize("mark", ",\t")
def test_a_stray_quotation_mark_never_takes_in_rows_in_silence(tmp_path, capsys, mark):
    assert len(read(tmp_path, with_a_stray_quotation_mark(mark, 'six inches"'))) == 1
    assert "these lines are read as one row: 2 to 4. If they are several" in capsys.readouterr().err


def test_lines_of_a_caption_that_could_not_be_rows_are_read_without_a_warning(tmp_path, capsys):
    assert read(tmp_path, 'file,label,text\na.png,1,"Top\nWell, bottom"\n')[0]["text"] == "Top\nWell, bottom"
    assert not capsys.readouterr().err


@pytest.mark.parametrize("mark", ",\t")
def test_a_caption_of_several_lines_is_one_cell(tmp_path, mark):
    table = 'file,label,text\na.png,1,"Top\n1,000,000 of them"\n'.replace(",", mark)
    assert [row["text"] for row in read(tmp_path, table)] == ["Top\n1,000,000 of them".replace(",", mark)]
