import json
from html.parser import HTMLParser

import pytest

from meme_models.cli import main
from tests.support import pictures
from tests.support.rows import COLUMNS

MARKUP = '<script>alert(1)</script> "><img/src=x> {{7*7}} \x1b[2J'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def a_meme_and_junk(folder):
    pictures.meme("good morning").save(folder / "a.png")
    (folder / "b.jpg").write_text("junk")
    return str(folder)


def rows_of(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_ocr_gives_words_and_goes_on_after_a_bad_file(tmp_path, capsys):
    assert main(["ocr", a_meme_and_junk(tmp_path), "--filter", "fb", "--format", "jsonl"]) == 1
    good, bad = rows_of(capsys)
    assert good["text"] == "GOOD MORNING"
    assert [list(word) for word in good["words"]] == [["word", "box", "confidence"]] * 2
    assert "b.jpg: not a picture" in bad["error"]


def test_explain_gives_a_score_row_and_more(tmp_path, capsys):
    assert main(["explain", a_meme_and_junk(tmp_path), "--format", "jsonl"]) == 1
    good, bad = rows_of(capsys)
    assert list(good) == list(bad) == [*COLUMNS, "logit", "base", "shares", "words"]
    assert list(good["shares"]) == ["picture", "text", "pairing"]
    assert [word["word"] for word in good["words"]] == ["GOOD", "MORNING"]
    assert bad["score"] is bad["logit"] is None
    assert "b.jpg" in bad["error"]


@pytest.mark.parametrize("command", ["ocr", "explain"])
def test_a_folder_without_pictures_is_bad_usage(command, tmp_path, capsys):
    assert main([command, str(tmp_path)]) == 2
    assert "Found no pictures" in capsys.readouterr().err


def test_reports_stand_alone_keep_markup_as_text_and_overwrite_nothing(tmp_path, capsys):
    meme, reports = tmp_path / "<b>old.png", tmp_path / "reports"
    pictures.meme("good morning").save(meme)
    reports.mkdir()
    (reports / "<b>old.html").write_text("mine")

    assert main(["explain", str(meme), "--text", MARKUP, "--report", str(reports)]) == 0

    table = capsys.readouterr().out
    assert "<script>" in table
    assert "\x1b" not in table
    assert (reports / "<b>old.html").read_text() == "mine"
    page = Page((reports / "<b>old-2.html").read_text(encoding="utf-8"))
    assert MARKUP in page.text
    assert not page.tags & {"script", "b", "link"}
    assert len(page.sources) == 3
    assert all(source.startswith("data:image/jpeg") for source in page.sources)
