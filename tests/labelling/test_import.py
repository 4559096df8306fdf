import io
import json
import multiprocessing
import os
import time
import zipfile

import pytest
from PIL import Image

from meme_models.labelling.consensus.results import read_results
from meme_models.labelling.importing import finds
from meme_models.labelling.importing.finds import FoundFile
from meme_models.labelling.importing.importer import CaptionsOnly, Importer
from meme_models.labelling.store.events import Import
from tests.labelling.support import Unread, all_events, column, managing, open_pool, rows, wait_until
from tests.support.pictures import encoded, meme, scenery, write


def add(pool, *contents, reader=CaptionsOnly):
    with Importer(pool, reader) as importer:
        importer.add(FoundFile("meme", io.BytesIO(content).read) for content in contents)
    return importer.outcome


def smaller(image, scale=0.5, quality=40):
    return encoded(
        image.resize((int(image.width * scale), int(image.height * scale))), "JPEG", quality=quality
    )


def everything(store):
    return read_results(store, store.memes.ids())


def test_a_gallery_dl_folder_keeps_its_facts_lists_its_junk_and_adds_nothing_twice(
    command, service, tmp_path
):
    board = tmp_path / "pinterest" / "someone" / "board"
    board.mkdir(parents=True)
    exif = Image.Exif()
    exif[0x010F] = "A camera's maker"
    meme("the cat is on the desk").save(board / "pinterest_12_ab.jpg", exif=exif)
    (board / "pinterest_12_ab.jpg.json").write_text(json.dumps({"id": "12", "description": "A cat"}))
    (board / "pinterest_13.mp4").write_bytes(b"film")
    (board / "pinterest_13.mp4.json").write_text("{}")
    scenery(1).save(board / "pinterest_14.jpg")
    (board / "pinterest_14.jpg.json").write_text(json.dumps({"id": "14", "videos": {"id": "1"}}))
    (board / "notes.txt").write_text("not a meme")

    status, out, _ = command("import", tmp_path / "pinterest", "--keyword", "Wholesome memes")
    assert status == 0
    assert "pinterest_13.mp4: not a clip" in out and "notes.txt: not a picture" in out
    assert "1 added, 0 merged as duplicates, 0 already in the pool, 3 skipped" in out
    (found,) = everything(service.store)
    assert found.caption.lower() == "the cat is on the desk"
    assert found.file_values("address") == ["https://www.pinterest.com/pin/12/"]
    assert (found.files[0].description, found.noisy_label) == ("A cat", "not-hateful")
    assert b"camera" not in service.pool.picture(found.meme)

    before = all_events(service.store)
    assert "0 added, 0 merged as duplicates, 1 already" in command("import", board)[1]
    assert all_events(service.store) == before
    command("import", board, "--keyword", "rude", "--noisy-label", "hateful")
    (found,) = everything(service.store)
    assert (found.file_values("keyword"), found.noisy_label) == (["Wholesome memes", "rude"], None)


def test_copies_merge_and_another_word_is_another_meme_of_the_same_family(service):
    cats, bats = (meme(f"nobody told me that {word} would be at the meeting") for word in ("cats", "bats"))
    outcome = add(service.pool, encoded(cats), smaller(cats), smaller(bats), encoded(bats, "WEBP"))
    assert (outcome.added, outcome.merged) == (2, 2)
    assert len(set(rows(service.store, "SELECT family, held_out FROM memes"))) == 1


def test_one_letter_in_small_print_tells_memes_apart_even_when_it_is_not_read(service):
    first, second = (
        write(scenery(1, (1000, 800)), (20, 20), f"we {word} been waiting", 18) for word in ("have", "hate")
    )
    outcome = add(service.pool, encoded(first), encoded(second), smaller(second, 0.8), reader=Unread)
    assert (outcome.added, outcome.merged) == (2, 1)


def test_a_thumbnail_merges_though_little_of_it_can_be_read(service):
    picture = write(
        meme("big words"), (20, 200), "a long aside in small print\nthat goes on for a while\n" * 2, 18
    )
    assert add(service.pool, encoded(picture), smaller(picture, 0.2, 70)).merged == 1


def test_plain_text_memes_merge_with_their_copies_only(service):
    pages = [write(Image.new("RGB", (600, 600), "white"), (40, 280), text, 24) for text in ("yes", "no")]
    outcome = add(service.pool, *map(encoded, pages), *map(smaller, pages), reader=Unread)
    assert (outcome.added, outcome.merged) == (2, 2)


def test_animations_that_only_start_alike_are_two_memes(service):
    films = [
        encoded(scenery(0), "WEBP", save_all=True, append_images=[scenery(ending)], quality=quality)
        for ending, quality in [(1, 90), (2, 90), (2, 60)]
    ]
    outcome = add(service.pool, *films, reader=Unread)
    assert (outcome.added, outcome.merged) == (2, 1)


def test_a_meme_that_was_taken_down_cannot_be_imported_again_nor_can_a_copy(service):
    picture = meme("this one has to go")
    add(service.pool, encoded(picture))
    managing(service).take_down(service.store.memes.ids()[0])
    outcome = add(service.pool, encoded(picture), smaller(picture))
    assert ["taken down" in skip.reason for skip in outcome.skipped] == [True, True]
    assert not rows(service.store, "SELECT * FROM pictures")


def _import_and_stall(home, folder):
    os.environ["OMP_NUM_THREADS"] = "1"  # Each core reads ahead.

    def stalling():
        yield from list(finds.find_files(folder))[:16]
        time.sleep(600)

    with Importer(open_pool(home), Unread) as importer:
        importer.add(stalling())


def test_a_killed_import_goes_on_where_it_stopped(service, tmp_path):
    folder = tmp_path / "memes"
    folder.mkdir()
    for seed in range(20):
        scenery(seed, (120, 90)).save(folder / f"{seed}.png")
    process = multiprocessing.get_context("spawn").Process(
        target=_import_and_stall, args=(tmp_path / "home", folder)
    )
    process.start()
    wait_until(lambda: len(service.store.memes.ids()) >= 3)
    process.kill()
    process.join()
    with Importer(service.pool, Unread) as importer:
        importer.add(finds.find_files(folder))
    assert 3 <= importer.outcome.known == 20 - importer.outcome.added <= 16
    assert len(service.store.log.of_kind(Import)) == 20
    assert column(service.store, "SELECT count(content) FROM pictures")[0] == 20


def test_a_zip_writes_nothing_wherever_its_names_point(command, tmp_path):
    (tmp_path / "inbox").mkdir()
    with zipfile.ZipFile(tmp_path / "inbox" / "memes.zip", "w") as archive:
        for seed, name in enumerate(["../escaped.png", str(tmp_path / "escaped.png"), "..\\escaped.png"]):
            archive.writestr(zipfile.ZipInfo(name), encoded(scenery(seed, (60, 60))))
        link = zipfile.ZipInfo("link.png")
        link.external_attr = 0o120777 << 16
        archive.writestr(link, str(tmp_path / "private.png"))
    scenery(9).save(tmp_path / "private.png")
    status, out, _ = command("import", tmp_path / "inbox" / "memes.zip")
    assert status == 0 and "3 added" in out and "link.png: not a picture" in out
    assert not list(tmp_path.parent.rglob("*escaped*"))


@pytest.mark.parametrize("limit", ["MAX_ZIP_BYTES", "MAX_ZIP_FILES"])
def test_a_zip_past_a_limit_is_refused_whole(command, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(finds, limit, 2)
    with zipfile.ZipFile(tmp_path / "memes.zip", "w") as archive:
        for seed in range(3):
            archive.writestr(f"{seed}.png", encoded(scenery(seed, (60, 60))))
    status, out, _ = command("import", tmp_path / "memes.zip")
    assert status == 1 and "over the limit" in out and "0 added" in out


def test_a_member_is_not_unpacked_past_its_limit_even_if_it_lies_about_its_size(command, tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("honest.png", bytes(26 * 2**20))
        archive.writestr("liar.png", bytes(26 * 2**20))
        archive.getinfo("liar.png").file_size = 100
    out = command("import", tmp_path / "bomb.zip")[1]
    assert "honest.png: the file is over the limit of 25 MB" in out
    assert "liar.png: the zip is damaged here" in out


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("https://pinterest.com.example/pin/1/", "not the address of a Pinterest"),
        ("https://pinterest.com@example.invalid/", "not the address of a Pinterest"),
        ("nowhere.zip", "no file or folder"),
        ("no/such", "no file or folder no/such. The dataset no/such does not exist"),
    ],
)
def test_a_wrong_source_is_named(command, pins, hub, source, message):
    status, _, error = command("import", source)
    assert status and message in error
