import json
import random
from functools import cache

import pytest
from PIL import Image, ImageDraw

from meme_models.common.errors import MemeModelsError
from meme_models.matching import takedowns
from meme_models.matching.fingerprint import Fingerprint
from meme_models.matching.index import Index
from meme_models.reading.draw import draw_caption
from meme_models.reading.media.decode import decode
from meme_models.reading.reader import read
from tests.support import additions, reposts
from tests.support.pictures import animated, encoded, meme, scenery, write

CAPTION = "my teachers are the reason that we leave early on friday"
ORIGINALS = {
    "macro": encoded(meme(CAPTION)),
    "card": encoded(draw_caption(Image.new("RGB", (600, 500), "pink"), CAPTION, "card")),
    "wordless": encoded(scenery(3)),
}


@cache
def reading_of(file):
    return read(decode(file))


@cache
def fingerprint(file):
    return Fingerprint.of(decode(file), reading_of(file))


def look_up(new, old, with_pixels=True):
    index = Index([("old", fingerprint(old).encode())])
    frames, words = decode(new).frames, reading_of(new).lettering
    their_frames = decode(old).frames * with_pixels
    return index.look_up(
        fingerprint(new), frames, lambda _: their_frames, words, lambda _: reading_of(old).lettering
    )


def is_refused(new, old):
    stone = json.loads(json.dumps(takedowns.tombstone(fingerprint(old), [])))
    return takedowns.covers(stone, "new", Fingerprint.decode(fingerprint(new).encode()))


def reposted(file, kind):
    rng = random.Random(1)
    return reposts.saved_again(kind(decode(file).image, rng), rng)


@pytest.mark.parametrize("kind", reposts.KINDS)
@pytest.mark.parametrize("name", ORIGINALS)
def test_a_repost_is_known_and_is_refused_after_a_takedown(name, kind):
    original = ORIGINALS[name]
    repost = reposted(original, kind)
    for with_pixels in (True, False):
        found = look_up(repost, original, with_pixels)
        assert found.repost.is_whole and found.family == ("old",)
        assert found.repost.is_plain == (with_pixels and kind is not reposts.phone)
    assert is_refused(repost, original)
    assert look_up(original, repost).repost


@pytest.mark.parametrize(
    "other",
    [CAPTION.replace("are", "are not"), CAPTION.replace("teachers", "students"), "nobody reads my emails"],
)
def test_another_caption_is_another_meme_of_the_family(other):
    new, old = encoded(meme(other)), ORIGINALS["macro"]
    for pair in ((new, old), (old, new)):
        for with_pixels in (True, False):
            found = look_up(*pair, with_pixels)
            assert found.repost is None and found.family == ("old",)
        assert not is_refused(*pair)


def test_the_caption_on_another_picture_is_unrelated():
    new = encoded(meme(CAPTION, seed=8))
    assert look_up(new, ORIGINALS["macro"]).repost is None
    assert not is_refused(new, ORIGINALS["macro"])
    assert look_up(ORIGINALS["wordless"], ORIGINALS["macro"]).family == ()


@pytest.mark.parametrize("with_pixels", [True, False])
@pytest.mark.parametrize("name", ["macro", "wordless"])
def test_an_added_sentence_is_told(name, with_pixels):
    original = ORIGINALS[name]
    remarked = reposted(original, reposts.remark)
    added, dropped = (
        look_up(*pair, with_pixels).repost for pair in ((remarked, original), (original, remarked))
    )
    assert added.extra_words == dropped.lost_words == reposts.REMARKS[0]
    assert not added.is_plain and not dropped.is_plain
    assert is_refused(remarked, original)


def test_pixels_catch_an_edit_that_has_no_words():
    edited = meme(CAPTION)
    ImageDraw.Draw(edited).ellipse((280, 210, 310, 240), "black", "white", 5)
    repost = look_up(encoded(edited), ORIGINALS["macro"]).repost
    assert repost.is_whole and not repost.is_plain
    assert look_up(ORIGINALS["macro"], encoded(edited)).repost is None


@pytest.mark.parametrize("addition", additions.KINDS)
@pytest.mark.parametrize("name", ["macro", "wordless"])
def test_a_copy_with_an_addition_shows_the_meme_and_is_not_plain(name, addition):
    repost = look_up(reposted(ORIGINALS[name], addition), ORIGINALS[name]).repost
    assert repost.is_whole and not repost.is_plain


@pytest.mark.parametrize("addition", [*additions.AROUND, additions.sticker, additions.stamped_words])
def test_a_meme_does_not_show_the_whole_of_a_copy_with_an_addition(addition):
    found = look_up(ORIGINALS["macro"], reposted(ORIGINALS["macro"], addition))
    assert not any(repost.is_whole for repost in found.reposts)


@pytest.mark.parametrize(
    ("text", "is_plain"),
    [
        ("@daily.laughs", True),
        ("made with mematic", True),
        ("((( )))", False),
        ("in on", False),
        ("2041", False),
    ],
)
@pytest.mark.parametrize("where", ["in a strip", "on the picture"])
def test_only_a_handle_or_a_credit_is_a_watermark(text, is_plain, where):
    image = meme(CAPTION)
    if where == "in a strip":
        image = reposts.with_strip(image, random.Random(0), text, 0.035, on_top=False)
    else:
        write(image, (10, 220), text, 20, "white")
    repost = look_up(encoded(image), ORIGINALS["macro"]).repost
    assert (repost.is_plain, repost.changes.added_watermark) == (is_plain, text if is_plain else "")


def test_a_watermark_excuses_no_other_change_and_may_hide_no_word():
    original = write(scenery(2), (20, 200), "we do not want them to leave", 22)
    edited, hidden = original.copy(), original.copy()
    ImageDraw.Draw(edited).ellipse((400, 100, 412, 112), "black")
    ImageDraw.Draw(hidden).rectangle((84, 200, 176, 226), "white")
    for copy in (write(edited, (10, 420), "@daily.laughs", 20), write(hidden, (86, 202), "@laughs", 20)):
        assert not any(repost.is_plain for repost in look_up(encoded(copy), encoded(original)).reposts)


def test_an_enlarged_thumbnail_is_not_sharper():
    original, thumbnail = ORIGINALS["macro"], meme(CAPTION).resize((240, 180))
    for blurred in (encoded(thumbnail), encoded(thumbnail.resize((1200, 900)))):
        assert look_up(original, blurred).repost.is_sharper
        assert not look_up(blurred, original).repost.is_sharper


def test_an_animation_is_not_its_first_frame():
    still, moving = encoded(meme(CAPTION), "GIF"), animated([meme(CAPTION), meme("and then we all go home")])
    for pair in ((still, moving), (moving, still)):
        found = look_up(*pair, with_pixels=False)
        assert found.repost is None and found.family == ("old",)
        assert not is_refused(*pair)
    assert look_up(moving, moving).repost.is_plain


@pytest.mark.parametrize("kind", [lambda image, _: image, reposts.bars, reposts.watermark])
def test_what_the_first_release_stored_still_matches(kind):
    original = ORIGINALS["macro"]
    old = Fingerprint.of_hash(fingerprint(original).pdq, 100, CAPTION)
    repost, index = reposted(original, kind), Index([("old", old.encode())])
    found = index.look_up(fingerprint(repost), decode(repost).frames, lambda _: decode(original).frames)
    assert found.repost.is_whole and not found.repost.extra_words
    stone = takedowns.tombstone(old, ["spared"])
    assert takedowns.covers(stone, "new", fingerprint(repost))
    assert not takedowns.covers(stone, "spared", fingerprint(repost))
    assert takedowns.covers(takedowns.tombstone(fingerprint(original), []), "new", old)


def test_a_tombstone_knows_its_caption_with_a_word_misread_and_not_scattered_in_a_long_text():
    made = fingerprint(ORIGINALS["macro"])
    stone = takedowns.tombstone(made, ["spared"])
    misread, scattered = CAPTION.replace("are", "aren't"), CAPTION.replace(" ", " la la la la ")
    assert takedowns.has_its_caption(stone, "new", made.captioned(misread))
    assert not takedowns.has_its_caption(stone, "new", made.captioned(scattered))
    assert not takedowns.has_its_caption(stone, "spared", made)


def test_a_tombstone_is_small_and_holds_no_word():
    stone = json.dumps(takedowns.tombstone(fingerprint(ORIGINALS["macro"]), [])).casefold()
    assert len(stone) < 500 and "teachers" not in stone


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 2), (40, 40)])
def test_any_picture_has_a_fingerprint_that_survives_storing(size):
    picture = decode(scenery(0, size))
    made = Fingerprint.of(picture).captioned("two words")
    assert Fingerprint.decode(made.encode()) == made
    assert Index([("old", made.encode())]).look_up(made, picture.frames, lambda _: picture.frames).repost


def test_a_newer_format_is_refused():
    made = fingerprint(ORIGINALS["macro"])
    with pytest.raises(MemeModelsError, match="newer"):
        Index([("old", "Ag" + made.encode()[2:])])
    with pytest.raises(MemeModelsError, match="newer"):
        takedowns.covers({"version": 3}, None, made)


def test_the_index_holds_what_was_added_and_not_removed():
    made = {str(seed): Fingerprint.of(decode(scenery(seed, (120, 90)))) for seed in range(8)}
    index, held, rng = Index(), set(), random.Random(0)
    for name in rng.choices(list(made), k=40):
        if rng.random() < 0.6:
            index.add(name, made[name].encode())
            held.add(name)
        else:
            index.remove(name)
            held.discard(name)
        assert {name for name, one in made.items() if name in index.family(one)} == held
        assert len(index) == len(held)
