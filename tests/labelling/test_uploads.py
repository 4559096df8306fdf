"""Uploads on the Manage tab, across restarts."""

import io
from zipfile import ZipFile

from meme_models.common.errors import MemeModelsError
from meme_models.labelling.importing.uploads import MAX_TRIES, Upload, Uploads
from meme_models.labelling.sync import outgoing
from meme_models.labelling.sync.saver import sync_fully
from tests.labelling.support import Unread, open_pool, open_service, upload, wait_until
from tests.support.pictures import encoded, scenery

NAMES = ["0.png", "1.png", "2.png"]


def send_pictures(uploads):
    for number, name in enumerate(NAMES):
        upload(uploads, name, encoded(scenery(number, (90, 90))))


def at_rest(uploads):
    wait_until(lambda: (state := uploads.state())["problem"] or not state["waiting"])
    return uploads.state(sent=NAMES)


def no_model():
    raise MemeModelsError("The server is stopping")


def test_a_restart_carries_on_and_leaves_nothing_in_the_spool(tmp_path):
    uploads = Uploads(open_pool(tmp_path), no_model)
    send_pictures(uploads)
    cut_off = uploads.receiving(Upload("cut off.png"))
    cut_off.__enter__().close()
    state = at_rest(uploads)
    assert (state["waiting"], state["saved"], state["missing"]) == (3, [], [])
    assert "stopped at 0.png" in state["problem"]

    pool = open_pool(tmp_path)
    assert at_rest(Uploads(pool, Unread))["saved"] == NAMES
    assert len(pool.store.memes.ids()) == 3
    assert not list(pool.store.path.with_name("uploads").iterdir())


def test_a_file_that_always_fails_is_given_up_by_name(tmp_path):
    uploads = Uploads(open_pool(tmp_path), no_model)
    upload(uploads, "bad.png", encoded(scenery(0, (90, 90))))
    for _ in range(MAX_TRIES):
        assert at_rest(uploads)["problem"]
        uploads.state(afresh=True)
    state = at_rest(uploads)
    assert not state["waiting"] and state["skipped"][0]["name"] == "bad.png"


def test_after_a_wipe_each_file_is_in_the_pool_or_is_named_as_missing(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(outgoing, "PICTURE_SHARD_BYTES", 1)
    monkeypatch.setattr(outgoing, "PICTURE_SHARDS_PER_COMMIT", 2)
    pool = open_service(tmp_path / "first", hub.url).pool
    uploads = Uploads(pool, Unread)
    send_pictures(uploads)
    assert not at_rest(uploads)["saved"]
    pool.mirror.sync()
    wiped = open_service(tmp_path / "wiped", hub.url).pool
    state = at_rest(Uploads(wiped, Unread))
    assert len(state["saved"]) <= len(wiped.store.memes.ids()) == 2
    assert state["saved"] + state["missing"] == NAMES
    sync_fully(pool.mirror)
    wiped.refresh()
    assert at_rest(Uploads(wiped, Unread))["saved"] == NAMES


def test_an_empty_zip_gets_a_message(service):
    ZipFile(empty := io.BytesIO(), "w").close()
    uploads = Uploads(service.pool, Unread)
    upload(uploads, "empty.zip", empty.getvalue())
    assert [skip["name"] for skip in at_rest(uploads)["skipped"]] == ["empty.zip"]


def test_an_uploaded_export_says_that_its_labels_were_not_read(tmp_path):
    with ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("0.png", encoded(scenery(0, (90, 90))))
        archive.writestr("export.json", '[{"data": {"image": "0.png"}, "annotations": []}]')
    uploads = Uploads(open_pool(tmp_path), Unread)
    upload(uploads, "project.zip", content.getvalue())
    (skipped,) = at_rest(uploads)["skipped"]
    assert skipped["name"].endswith("export.json") and "labels were not read" in skipped["reason"]
