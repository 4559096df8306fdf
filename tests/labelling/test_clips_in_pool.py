"""A clip is imported, shown and known as a whole, and never by one of its frames."""

from meme_models.labelling.export.dataset import contents
from meme_models.labelling.importing.finds import FoundFile
from meme_models.labelling.importing.importer import CaptionsOnly, Importer
from meme_models.labelling.memory import PoolMemory
from meme_models.labelling.sync import shards
from meme_models.policies import HATE
from meme_models.reading.media.decode import decode
from meme_models.reading.reader import read
from meme_models.sources.kinds import is_clip
from tests.labelling.support import DATASET, Annotator, managing, sync, text_ever_in
from tests.support.clips import encode, shots, silence
from tests.support.pictures import encoded, meme

STILL = meme("good morning").resize((480, 360))
ONE_FRAME = [(STILL, 1)]


def steady(stills, **options):
    return encode(shots(stills, noise=0, motion=0), **options)


def add(pool, content):
    with Importer(pool, CaptionsOnly) as importer:
        importer.add([FoundFile("meme", lambda: content)])
    (added,) = importer.memes
    return added


def known(pool, content):
    picture = decode(content)
    match = PoolMemory(pool).recall(picture, read(picture), None, HATE)
    return match and match.known and match.known["label"]


def test_a_clip_is_imported_labelled_and_exported_as_a_frame_with_all_its_words(command, service, tmp_path):
    (tmp_path / "film.webm").write_bytes(steady([(STILL, 1), (meme("time for tea", 1), 1)], form="webm"))
    status, out, _ = command("import", tmp_path / "film.webm")
    assert status == 0 and "1 added" in out
    voter = Annotator(service, "vi")
    (card,) = voter.cards()
    assert card["caption"] == "GOOD MORNING TIME FOR TEA"
    assert len(decode(voter.annotating.picture(voter.account, card["token"])).times) == 2
    assert voter.vote()
    name, table = next(contents(service.pool, public=False)[1])
    (row,) = shards.read(table, name)
    assert row["text"] == card["caption"] and not decode(row["image"]["bytes"]).clip


def test_a_ruling_on_a_clip_covers_only_that_file_and_no_ruling_clears_another_clip(service):
    pool, owner = service.pool, managing(service)
    film, dubbed, picture = steady(ONE_FRAME), steady(ONE_FRAME, sounds=[silence(1)]), encoded(STILL)
    for label in ("hateful", "not-hateful"):
        owner.rule(add(pool, film), label)
        assert [known(pool, one) for one in (film, dubbed, picture)] == [label, None, None]
    for label, covers in (("not-hateful", None), ("hateful", "hateful")):
        owner.rule(add(pool, picture), label)
        assert known(pool, dubbed) == covers
    assert len({add(pool, one) for one in (film, dubbed, picture)}) == 3


def test_a_clip_outlasts_a_wipe_leaves_the_dataset_loadable_and_goes_with_a_takedown(
    hub, instance, load_dataset
):
    server = instance()
    film, other = (
        add(server.pool, steady(ONE_FRAME)),
        add(server.pool, steady([(meme("time for tea", 1), 1)])),
    )
    sync(server)
    wiped = instance()
    assert is_clip(stored := managing(wiped).picture(film)) and stored == server.pool.clip_or_picture(film)
    assert [row["image"].size for row in load_dataset(DATASET, "pictures")["train"]] == [(480, 360)] * 2
    managing(wiped).take_down(film)
    sync(wiped)
    assert str(stored) not in text_ever_in(hub.repo(DATASET)) and is_clip(
        instance().pool.clip_or_picture(other)
    )
    assert len(load_dataset(DATASET, "pictures")["train"]) == 1
