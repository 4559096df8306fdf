"""The real gallery-dl, against a stand-in for Pinterest."""

import re
from pathlib import Path

import pytest

from meme_models.labelling.consensus.results import read_results
from meme_models.labelling.importing.importer import CaptionsOnly
from tests.labelling.support import Unread
from tests.support.pictures import scenery
from tests.support.pinterest import BOARD

PIN = "https://www.pinterest.com/pin/{}/".format
SEARCH = "https://www.pinterest.co.uk/search/pins/?q=sexist%20memes"


@pytest.fixture(autouse=True)
def no_ocr(monkeypatch):
    """These pictures have no words, and looking for them would take most of the time."""
    monkeypatch.setattr(CaptionsOnly, "read_batch", Unread.read_batch)


def add_pins(pinterest, count):
    for number in range(count):
        scenery(number, (90, 90)).save(pinterest.folder / f"{number}.jpg")


def everything(service):
    return read_results(service.store, service.store.memes.ids())


def addresses(service):
    return sorted(address for found in everything(service) for address in found.file_values("address"))


def pictures_asked(pinterest):
    return [address.rpartition("/")[2] for address in pinterest.asked if "pinimg.com" in address]


@pytest.fixture
def release(command, pinterest, tmp_path, monkeypatch):
    """Of twelve pins. The pool is then a new one."""
    add_pins(pinterest, 12)
    assert command("import", BOARD)[0] == command("export", tmp_path / "release", "--public")[0] == 0
    monkeypatch.setenv("MEME_MODELS_HOME", str(tmp_path / "reader"))
    pinterest.asked.clear()
    return tmp_path / "release"


def test_a_search_gives_its_keyword_and_a_dead_pin_is_listed(command, service, pinterest):
    add_pins(pinterest, 3)
    status, out, _ = command("import", PIN(7), SEARCH, "--limit", 2)
    assert status == 1 and "2 added" in out and f"Failed {PIN(7)}: the pin is dead" in out
    facts = {(found.files[0].keyword, found.noisy_label) for found in everything(service)}
    assert facts == {("sexist memes", "hateful")}
    assert not any((service.store.path.parent / "downloads").iterdir())


def test_the_preset_searches_for_each_of_the_papers_keywords(command, service, pinterest):
    add_pins(pinterest, 1)
    assert command("import", "--preset", "memes-in-the-wild")[0] == 0
    (found,) = everything(service)
    labels = {file_info.keyword: file_info.noisy_label for file_info in found.files}
    assert len(labels) == 12 and (labels["sexist"], labels["funny"]) == ("hateful", "not-hateful")


def test_an_empty_search_says_so(command, pinterest):
    status, out, _ = command("import", SEARCH)
    assert status == 0 and f"Skipped {SEARCH}: Pinterest gave no pins" in out


def test_videos_are_named_and_never_fetched_and_a_story_gives_its_pictures(command, service, pinterest):
    add_pins(pinterest, 1)
    pinterest.add_story("1")
    pinterest.add_video("2")
    pinterest.add_story("3", "0")
    status, out, _ = command("import", BOARD)
    assert status == 0 and addresses(service) == [PIN(0), PIN(3)]
    assert re.findall(r"Skipped (\S+): it has no picture", out) == [PIN(1), PIN(2)]
    assert pictures_asked(pinterest) == ["0.jpg", "0.jpg"]


@pytest.mark.parametrize("address", [BOARD, "https://www.pinterest.com/someone/"])
def test_the_limit_holds_across_sections(command, service, pinterest, address):
    add_pins(pinterest, 8)
    pinterest.sections = {"1": ["2", "3", "4"], "2": ["5", "6", "7"]}
    assert command("import", address, "--limit", 3)[0] == 0
    assert addresses(service) == [PIN(0), PIN(1), PIN(2)]
    assert pictures_asked(pinterest) == ["0.jpg", "1.jpg", "2.jpg"]


@pytest.mark.parametrize(
    ("pattern", "after", "status", "words"),
    [
        ("BoardFeed", 1, 429, "too many requests"),
        ("pinimg", 2, 429, "too many requests"),
        ("BoardFeed", 1, 403, "blocking"),
        ("BoardFeed", 1, 200, "blocking"),
    ],
)
def test_a_refusal_stops_the_import_and_the_same_command_goes_on(
    command, service, pinterest, pattern, after, status, words
):
    add_pins(pinterest, 4)
    pinterest.refuse(pattern, status, after)
    exit_status, out, error = command("import", BOARD, PIN(3))
    assert exit_status == 1 and words in error and "again" in error and "dead" not in out + error
    assert addresses(service) == [PIN(0), PIN(1)]
    assert sum(pattern in address for address in pinterest.asked) == after + 1
    assert pattern in pinterest.asked[-1]

    pinterest.refusals.clear()
    pinterest.asked.clear()
    assert command("import", BOARD)[0] == 0
    assert len(addresses(service)) == 4 and pictures_asked(pinterest) == ["2.jpg", "3.jpg"]


def test_a_rate_limit_is_said_before_the_model_loads(command, pinterest, monkeypatch, capsys):
    add_pins(pinterest, 3)
    pinterest.refuse("BoardFeed", 429, after=1)
    said = []
    monkeypatch.setattr("meme_models.load", lambda *_: said.append(capsys.readouterr().err) or CaptionsOnly())
    command("import", BOARD)
    assert "too many requests" in said[0]


@pytest.mark.parametrize(("pattern", "status"), [("PinResource", 403), ("PinResource", 429), ("pinimg", 403)])
def test_a_blocked_rebuild_calls_no_pin_dead(command, pinterest, release, pattern, status):
    pinterest.refuse(pattern, status, after=2)
    exit_status, out, error = command("import", release)
    assert exit_status == 1 and "2 added" in out and "dead" not in out + error and "again" in error
    assert out.count("Failed") <= 5
    pinterest.refusals.clear()
    exit_status, out, _ = command("import", release)
    assert exit_status == 0 and "10 added, 0 merged as duplicates, 2 already" in out


def test_one_refused_pin_does_not_hold_up_a_rebuild(command, pinterest, release):
    pinterest.refuse('"id":"4"', 403)
    pinterest.refuse("/5.jpg", 403)
    (pinterest.folder / "6.jpg").unlink()
    status, out, _ = command("import", release)
    assert status == 1 and "9 added" in out and out.count("dead") == 1
    assert f"{PIN(4)}: Pinterest refused" in out and f"{PIN(6)}: the pin is dead" in out
    assert f"{PIN(5)}: its picture could not be fetched: '403 Forbidden'" in out


def test_an_outage_is_neither_a_block_nor_a_dead_pin(command, pinterest):
    pinterest.configure({"sleep-retries": 0.01})
    pinterest.refuse("PinResource", 503)
    status, out, error = command("import", PIN(1))
    assert status == 1 and "503 Service Unavailable" in error and not re.search("dead|block", out + error)


def test_a_picture_over_the_limit_is_named(command, pinterest):
    (pinterest.folder / "1.jpg").write_bytes(bytes(26 * 2**20))
    status, out, _ = command("import", "https://pin.it/1")
    assert status == 0 and f"Skipped {PIN(1)}: the file is over the limit of 25 MB" in out


def test_the_users_archive_does_not_empty_a_fetch(command, pinterest, tmp_path):
    add_pins(pinterest, 2)
    pinterest.configure({"extractor": {"archive": str(tmp_path / "archive")}})
    command("import", BOARD)
    assert "2 already in the pool" in command("import", BOARD)[1]
    assert not (tmp_path / "archive").exists()


def test_the_users_config_gives_its_cookies_and_changes_nothing_else(command, service, pinterest, tmp_path):
    add_pins(pinterest, 4)
    pinterest.sections = {"1": ["2", "3"]}
    theirs = tmp_path / "theirs"
    own = {
        "base-directory": str(theirs),
        "filename": "same.{extension}",
        "directory": ["{board[name]}"],
        "postprocessors": [{"name": "metadata", "base-directory": str(theirs)}],
        "postprocessor-options": {"include": ["url"]},
        "keywords": {"id": "99"},
        "image-filter": "False",
        "post-filter": "False",
        "chapter-filter": "False",
        "image-range": "2",
        "post-range": "2",
        "date-before": "2001-01-01",
        "download": False,
        "postprocess": False,
        "sections": False,
        "skip": "abort",
        "actions": {"*": "exit"},
    }
    pinterest.configure(
        {
            "extractor": own
            | {"pinterest": own | {"cookies": {"_pinterest_sess": "mine"}, "board": own, "section": own}},
            "downloader": {"filesize-min": "1M", "part-directory": str(theirs)},
            "output": {"log": {"level": "critical"}, "logfile": str(theirs / "log")},
            "input-files": [str(theirs / "queue.txt")],
        }
    )
    assert command("import", BOARD)[0] == 0
    assert addresses(service) == [PIN(number) for number in range(4)]
    assert all(found.files[0].description.startswith("About pin") for found in everything(service))
    assert all("_pinterest_sess=mine" in cookies for cookies in pinterest.cookies)
    assert not theirs.exists()


def test_cookies_that_cannot_be_read_are_mentioned(command, pinterest):
    add_pins(pinterest, 1)
    pinterest.configure({"cookies": str(Path(pinterest.home, "moved.txt"))})
    status, _, error = command("import", BOARD)
    assert status == 0 and "moved.txt" in error
