"""Reposts in a pool: on import, after a takedown, between instances and in the held-out share."""

import io
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import pytest
from PIL import Image

from meme_models.labelling.export.dataset import by_split
from meme_models.labelling.importing.finds import FoundFile, GivenInfo
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.importing.placing import Arrival, make_file_info, place
from meme_models.labelling.memory import PoolMemory
from meme_models.labelling.reposts import look_up
from meme_models.labelling.store.events import Ruling, Takedown
from meme_models.labelling.sync import shards
from meme_models.labelling.sync.saver import sync_fully
from meme_models.matching.fingerprint import Fingerprint
from meme_models.policies import HATE
from meme_models.reading.draw import draw_caption
from meme_models.reading.media.decode import decode
from meme_models.reading.meme import read_meme
from tests.labelling.support import (
    DATASET,
    Unread,
    add_files,
    add_memes,
    column,
    imported,
    managing,
    meme_id,
    open_service,
    rows,
    sync,
)
from tests.support import additions, reposts
from tests.support.pictures import encoded, meme, scenery

CAPTION = "nobody told me that cats would be at the meeting"
MIRROR = Image.Transpose.FLIP_LEFT_RIGHT
IMAGE = meme(CAPTION)
ORIGINAL = encoded(IMAGE)
OTHER_CAPTION = encoded(meme("the printer has gone on holiday again"))
REMARKED = encoded(reposts.remark(IMAGE, random.Random(0)))
REPOSTS = [encoded(kind(IMAGE, random.Random(1)), "JPEG", quality=80) for kind in reposts.KINDS]


@cache
def reading_of(content):
    return read_meme(content).reading


def put(pool, content, **given):
    picture, given = decode(content), GivenInfo(**given)
    arrival = Arrival.of(picture, reading_of(content), make_file_info(picture.digest, given), given)
    return place(pool, arrival, lambda watermark: "vermin" not in watermark)


@pytest.mark.slow
def test_a_repost_joins_its_original_and_new_words_make_a_new_meme_of_the_family(service):
    original = put(service.pool, ORIGINAL, held_out=True).meme
    bars, _, watermark, crop = (put(service.pool, content).meme for content in REPOSTS)
    assert bars == watermark == crop == original
    assert [put(service.pool, content).how for content in (REMARKED, OTHER_CAPTION)] == ["added", "added"]
    assert set(rows(service.store, "SELECT family, held_out FROM memes")) == {(original, 1)}


@pytest.mark.parametrize(
    "addition",
    [*additions.KINDS, lambda image, rng: reposts.with_strip(image, rng, "@they_are_vermin", 0.035, False)],
)
def test_a_ruling_on_a_copy_that_adds_anything_leaves_the_original_alone(service, addition):
    original = put(service.pool, ORIGINAL, label="not-hateful").meme
    copy = put(service.pool, encoded(addition(IMAGE, random.Random(0))), label="hateful")
    assert copy.how == "added" and f"meme {original}, which is not-hateful" in copy.conflict
    labels = {state.meme: state.ruling.label for state in service.store.states_of([original, copy.meme])}
    assert labels == {original: "not-hateful", copy.meme: "hateful"}


@pytest.mark.parametrize("stored_by", ["this release", "0.1.0"])
def test_a_takedown_takes_its_reposts_and_refuses_new_ones_but_no_other_caption(service, stored_by):
    if stored_by == "0.1.0":
        old = Fingerprint.of(decode(ORIGINAL))
        (original,) = add_memes(service.store, [0], pdq=old.pdq, quality=old.quality, caption=CAPTION)
        service.store.pictures.add(original, ORIGINAL)
    else:
        original = put(service.pool, ORIGINAL).meme
    put(service.pool, REMARKED)
    other = put(service.pool, OTHER_CAPTION).meme
    managing(service).take_down(original)
    assert {put(service.pool, content).how for content in (ORIGINAL, REMARKED, *REPOSTS)} == {"taken down"}
    assert service.store.memes.ids() == column(service.store, "SELECT meme FROM pictures") == [other]


def turned(image, turn):
    return encoded(image.transpose(turn))


@pytest.mark.parametrize("stored_by", ["this release", "0.1.0"])
@pytest.mark.parametrize("image", [IMAGE, scenery(3)], ids=["a meme", "a wordless picture"])
@pytest.mark.slow
def test_no_mirrored_or_turned_copy_gets_past_a_takedown(service, image, stored_by):
    made = Fingerprint.of(decode(encoded(image)), reading_of(encoded(image)))
    facts = imported(0, pdq=made.pdq, quality=made.quality, caption=made.caption).facts
    if stored_by == "this release":
        facts = replace(facts, fingerprint=made.encode())
    service.store.record(Takedown.of(meme_id(0), facts, []))
    copies = [turned(image, turn) for turn in (MIRROR, Image.Transpose.ROTATE_90)]
    assert [put(service.pool, copy).how for copy in copies] == ["taken down"] * 2
    assert all(PoolMemory(service.pool).recall(decode(copy), reading_of(copy), None, HATE) for copy in copies)
    # These are not read, as if OCR had failed on them.
    assert len(add_files(service.pool, *(turned(image, turn) for turn in Image.Transpose)).skipped) == 7
    assert put(service.pool, turned(scenery(4), MIRROR)).how == "added"


def test_a_takedown_refuses_no_other_caption_on_its_turned_template(service):
    managing(service).take_down(put(service.pool, ORIGINAL).meme)
    on_the_mirrored_template = draw_caption(scenery().transpose(MIRROR), "the printer has gone on holiday")
    others = encoded(on_the_mirrored_template), turned(decode(OTHER_CAPTION).image, Image.Transpose.ROTATE_90)
    assert [put(service.pool, other).how for other in others] == ["added"] * 2


@pytest.mark.parametrize("has_pictures", [True, False])
@pytest.mark.parametrize("doomed", [0, 1])
@pytest.mark.parametrize("image", [IMAGE, scenery(3)], ids=["a meme", "a wordless picture"])
@pytest.mark.slow
def test_a_takedown_takes_the_turned_copies_that_are_in_the_pool(service, image, doomed, has_pictures):
    files = encoded(image), turned(image, Image.Transpose.ROTATE_90), turned(image, MIRROR)
    memes = [put(service.pool, content).meme for content in files]
    other = put(service.pool, turned(decode(OTHER_CAPTION).image, MIRROR)).meme
    for one in () if has_pictures else memes:
        service.store.pictures.erase(one)
    managing(service).take_down(memes[doomed])
    assert service.store.memes.ids() == [other]


def test_a_turned_copy_on_another_instance_is_buried(instance):
    here, there = instance(), instance()
    managing(here).take_down(put(here.pool, encoded(scenery(3))).meme)
    assert put(there.pool, turned(scenery(3), MIRROR)).how == "added"
    sync(here, there)
    assert not instance().store.memes.ids() and not there.store.memes.ids()


def test_taking_down_a_remark_on_a_meme_spares_the_meme(service):
    original = put(service.pool, ORIGINAL).meme
    managing(service).take_down(put(service.pool, REMARKED).meme)
    assert service.store.memes.ids() == [original]


@pytest.mark.parametrize("first_to_save", ["the takedown", "the repost"])
def test_a_repost_on_another_instance_is_buried(hub, tmp_path, first_to_save):
    here, there = (open_service(tmp_path / name, hub.url) for name in ("here", "there"))
    managing(here).take_down(put(here.pool, ORIGINAL).meme)
    assert put(there.pool, REPOSTS[0]).how == "added"
    other = put(there.pool, OTHER_CAPTION).meme
    for service in (here, there, here, there)[first_to_save == "the repost" :]:
        sync_fully(service.pool.mirror, waits=())
    restored = open_service(tmp_path / "restored", hub.url)
    assert [service.store.memes.ids() for service in (here, there, restored)] == [[other]] * 3


def test_a_sharper_copy_replaces_a_thumbnail_everywhere_and_a_takedown_erases_both(hub, tmp_path):
    def size_in(service):
        sync_fully(service.pool.mirror, waits=())
        return Image.open(io.BytesIO(service.pool.picture(meme))).size

    here, there = (open_service(tmp_path / name, hub.url) for name in ("here", "there"))
    thumbnail = IMAGE.resize((IMAGE.width // 4, IMAGE.height // 4))
    meme = put(here.pool, encoded(thumbnail, "JPEG")).meme
    assert put(here.pool, encoded(thumbnail.resize(IMAGE.size))).how == "merged"
    assert size_in(here) == size_in(there) == thumbnail.size
    assert put(here.pool, ORIGINAL) == (meme, "merged", None)
    assert size_in(here) == size_in(there) == IMAGE.size
    assert there.store.memes.caption(meme).lower() == CAPTION

    managing(there).take_down(meme)
    for service in (there, here):
        sync_fully(service.pool.mirror, waits=())
        assert not rows(service.store, "SELECT * FROM pictures")
    assert {shards.folder_of(path) for path, _ in hub.repo(DATASET).everything_ever()} == {
        shards.ACTIONS,
        None,
    }


@pytest.mark.parametrize("order", [1, -1])
def test_an_animation_never_merges_with_a_still_of_its_first_frame(service, order):
    files = [
        encoded(scenery(0), "GIF"),
        encoded(scenery(0), "GIF", save_all=True, append_images=[scenery(1)]),
    ]
    with Importer(service.pool, Unread) as importer:
        importer.add(FoundFile("meme", io.BytesIO(content).read) for content in files[::order])
    assert importer.outcome.added == 2


def test_a_repost_that_another_instance_did_not_hold_out_is_not_trained_on(service, tmp_path):
    put(service.pool, ORIGINAL, held_out=True, label="hateful")
    elsewhere = open_service(tmp_path / "elsewhere")
    (repost,) = elsewhere.store.states_of([put(elsewhere.pool, REPOSTS[0]).meme])
    service.store.merge([replace(repost.imports[0], facts=replace(repost.facts, held_out=False))])
    service.store.record(Ruling(meme=repost.meme, label="hateful"))
    assert {split: len(memes) for split, memes in by_split(service.pool).items()} == {"test": 2}


def test_threads_and_another_process_see_one_meme(service, tmp_path):
    def known(content):
        picture = decode(content)
        repost = look_up(service.pool, picture, Fingerprint.of(picture, reading_of(content))).repost
        return repost and repost.id

    assert known(ORIGINAL) is None
    beside = open_service(tmp_path / "home")
    with ThreadPoolExecutor(3) as threads:
        (meme,) = {
            one.meme for one in threads.map(lambda one: put(beside.pool, one), [ORIGINAL, REPOSTS[0]] * 2)
        }
        assert set(threads.map(known, [ORIGINAL, REPOSTS[0]] * 2)) == {meme}
    managing(beside).take_down(meme)
    assert known(ORIGINAL) is None
