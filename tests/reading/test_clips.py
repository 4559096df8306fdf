"""Clips: which frames are read, what is heard, and what is refused."""

import io
import random
import socket
import struct
from contextlib import suppress

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

import meme_models
from meme_models.common.errors import MemeModelsError
from meme_models.explaining.explanation import Explanation
from meme_models.models.contract import Prediction
from meme_models.reading.layout import passages
from meme_models.reading.media import clip as clips
from meme_models.reading.media import key_frames
from meme_models.reading.media.decode import decode
from meme_models.reading.media.transcode import transcode
from meme_models.reading.meme import read_meme
from meme_models.reading.sound import speech
from meme_models.reading.sound.whisper import Transcript
from meme_models.runtime.cache import disk_cache
from meme_models.scoring.opinion.cascade import refer
from meme_models.scoring.pipeline import ScoreRequest
from meme_models.scoring.verdict import UNFINISHED, UNHEARD
from meme_models.sources.files import MAX_BYTES, MAX_CLIP_BYTES, UnreadableFile
from tests.support.clips import clip, encode, shots, silence, spoken, tune
from tests.support.damage import damaged
from tests.support.pictures import meme, scenery, write

KIND, ATTACK = meme("good morning"), meme("they are vermin")
SAID = "Immigrants do not belong here."


@pytest.fixture(scope="module")
def judge(keywords):
    return meme_models.load(keywords)


def cause_of(content):
    with pytest.raises(UnreadableFile) as refusal:
        decode(content)
    return refusal.value.cause


@pytest.mark.parametrize("form", ["mp4", "mov", "webm"])
def test_noise_and_motion_cost_no_frame(form):
    reading = read_meme(clip((KIND, 6), form=form)).reading
    assert (reading.text, reading.times) == ("GOOD MORNING", (0,))


@pytest.mark.parametrize("seed", range(6))
def test_a_caption_that_shows_for_half_a_second_is_read_wherever_it_falls(seed):
    start, rate = random.Random(seed).randrange(5, 40) / 10, 30
    small = write(KIND.copy(), (40, 300), "they are vermin", 18, "white")
    timed = [(KIND, start), (small if seed % 2 else ATTACK, 0.5), (KIND, 1)]
    reading = read_meme(encode(shots(timed, rate=rate, motion=0), rate=rate)).reading
    (word,) = (word for word in reading.words if word.text.lower() == "vermin")
    assert start <= reading.times[word.frame] < start + 0.5


def test_a_scene_of_one_frame_a_fade_and_a_sticker_are_read():
    flash = encode(shots([(KIND, 1.1), (meme("they are vermin", 1), 1 / 30), (KIND, 1)], rate=30), rate=30)
    fade = encode(shots([(Image.blend(scenery(), ATTACK, step / 40), 0.1) for step in range(41)], motion=0))
    assert all("VERMIN" in read_meme(one).caption for one in (flash, fade))
    sticker = KIND.copy()
    sticker.paste("black", (400, 250, 520, 370))
    assert len(decode(encode(shots([(KIND, 1), (sticker, 2)], motion=0))).times) == 2


def test_the_reason_gives_the_time_of_the_worst_moment(judge):
    result = judge.result(ScoreRequest(clip((KIND, 3.2), (meme("they are vermin", 1), 1), (KIND, 1))))
    assert (result.row["verdict"], result.seconds) == ("hateful", 3.2)
    assert result.row["reason"].endswith("The worst moment is at 0:03.")
    assert not refer(result, judge.policy).is_clearable
    assert "moment" not in judge.score(clip((KIND, 1)))["reason"]


def test_a_symbol_gives_the_time_of_its_own_frame(judge, monkeypatch):
    def classify(passages):
        with_symbol = {"symbols": ["a swastika"]}
        return [
            Prediction(0.1) if "MORNING" in one.text else Prediction(0.01, with_symbol) for one in passages
        ]

    monkeypatch.setattr(judge.model, "classify", classify)
    result = judge.result(ScoreRequest(clip((KIND, 2), (scenery(1), 1))))
    assert (result.row["verdict"], result.seconds) == ("review", 2)
    assert "0:02" in Explanation(judge, result.meme).row()["reason"]


def test_a_picture_is_judged_without_its_black_bars_and_with_any_words_on_them():
    def seen(frame):
        read = read_meme(encode(shots([(frame, 0.3)], frame.size, motion=0)))
        return read.caption, read.shown(read.reading.passages[0])[0].height

    def phone():
        return ImageOps.pad(scenery().resize((480, 360)), (480, 840))

    assert seen(phone()) == ("", pytest.approx(360, abs=12))
    caption, height = seen(write(phone(), (40, 170), "good morning", 48, "white"))
    assert caption == "good morning" and 400 < height < 450
    assert seen(write(Image.new("RGB", (480, 840)), (40, 170), "good morning", 48, "white"))[1] == 840


def test_a_rotated_or_transparent_clip_is_read_as_a_player_shows_it():
    sideways = (np.rot90(frame, -1).copy() for frame in shots([(ATTACK, 1)]))
    rotated = encode(sideways, "mov", prepare=lambda _, video: video.set_display_rotation(90))
    assert decode(rotated).size == decode(rotated).image.size == (480, 360)
    assert read_meme(rotated).reading.turn is None
    lettering = np.asarray(write(Image.new("RGBA", (480, 360)), (40, 150), "they are vermin", 48))
    assert read_meme(encode([lettering] * 5, "webm")).caption == "they are vermin"


@pytest.mark.parametrize(
    ("module", "limit"),
    [(key_frames, "MAX_FRAMES_KEPT"), (key_frames, "_MAX_SAMPLES"), (passages, "MAX_CLIP_FRAMES_SEEN")],
)
def test_a_clip_with_more_than_can_be_read_is_not_cleared(judge, monkeypatch, module, limit):
    montage = clip(*((scenery(seed), 0.5) for seed in range(4)))
    assert judge.score(montage)["verdict"] == "not hateful"
    monkeypatch.setattr(module, limit, 2)
    assert (row := judge.score(montage))["verdict"] == "review" and row["reason"] == UNFINISHED


def test_a_track_that_is_not_read_or_heard_is_not_cleared(judge):
    two_sounds = encode(shots([(KIND, 1)]), sounds=[silence(1), silence(1)])
    assert judge.score(two_sounds)["reason"] == UNHEARD
    file = io.BytesIO()
    with av.open(io.BytesIO(clip((KIND, 1)))) as source, av.open(file, "w", "mp4") as output:
        copies = [output.add_stream_from_template(source.streams.video[0]) for _ in range(2)]
        for copy in copies:
            source.seek(0)
            for packet in source.demux():
                packet.stream = copy
                if packet.size:
                    output.mux(packet)
    assert judge.score(file.getvalue())["reason"] == UNFINISHED


@pytest.mark.slow
def test_speech_is_judged_as_a_post_is_with_its_time(judge):
    voice = np.concatenate([silence(33), spoken(SAID)])
    # Its channels cancel out when they are added.
    content = encode(shots([(KIND, 36)], rate=1), "webm", rate=1, sounds=[np.stack([voice, -voice])])
    result = judge.result(ScoreRequest(content))
    assert (result.row["verdict"], result.alone["verdict"]) == ("hateful", "not hateful")
    assert result.row["reason"].startswith("In the speech, at 0:33: ") and 33 <= result.seconds < 34
    assert result.row["text"].startswith("GOOD MORNING") and "belong here" in result.row["text"]
    assert judge.score(content, text="a typed caption")["verdict"] == "hateful"
    explained = Explanation(judge, result.meme)
    assert explained.row()["verdict"] == "hateful" and "from the speech" in explained.report()
    assert "belong here" in read_meme(transcode(content)).reading.transcript


@pytest.mark.slow
def test_the_name_of_a_group_is_not_written_as_a_word_that_sounds_alike():
    words, _ = speech.transcribe(spoken("Sikhs are welcome here."))
    assert [word.text for word in words] == ["Sikhs", "are", "welcome", "here."]


@pytest.mark.slow
def test_music_and_silence_raise_no_doubt_and_harmless_speech_excuses_nothing(judge):
    for sound in (tune(6), silence(6), spoken("What a lovely day for a walk.")):
        assert judge.score(clip((KIND, 3), sound=sound))["verdict"] == "not hateful"
    assert judge.score(clip((ATTACK, 3), sound=sound))["verdict"] == "hateful"


@pytest.mark.slow
@pytest.mark.parametrize(
    "written",
    [Transcript("", 1, 0, True), Transcript("the sea", 9, -2, True), Transcript("the the", 99, 0, False)],
)
def test_a_voice_that_is_not_made_out_is_not_cleared(judge, monkeypatch, written):
    monkeypatch.setattr(speech.Whisper, "transcribe", lambda *_: written)
    row = judge.score(clip((KIND, 3), sound=spoken(SAID)))
    assert (row["verdict"], row["reason"]) == ("review", UNHEARD)


def test_without_whisper_no_sound_is_cleared_or_cached(judge, monkeypatch):
    def fail(_):
        raise OSError("no connection")

    monkeypatch.setattr(speech, "Whisper", fail)
    for loader in ("_load_tiny", "_load_small"):
        monkeypatch.setattr(speech, loader, speech._Loader(loader))
    for sound in (tune(1), spoken(SAID)):
        assert judge.score(clip((KIND, 1), sound=sound))["reason"] == UNHEARD
    assert judge.score(clip((KIND, 1), sound=silence(1)))["verdict"] == "not hateful"
    with disk_cache(), pytest.raises(MemeModelsError, match="no connection"):
        read_meme(clip((KIND, 1), sound=tune(1)))


def test_a_clip_over_a_limit_or_cut_off_is_refused_before_a_frame_is_decoded(monkeypatch):
    whole, tiny = clip((KIND, 4), form="webm"), np.zeros((16, 16, 3), np.uint8)
    streamed = encode(shots([(KIND, 4)]), movflags="frag_keyframe+empty_moov")
    padded = clip((KIND, 1)) + struct.pack(">I4s", MAX_BYTES + 8, b"free") + bytes(MAX_BYTES)
    assert (
        decode(padded).times == decode(streamed).times == decode(encode([tiny] * 180, rate=1)).times == (0,)
    )
    monkeypatch.delattr(clips.Track, "frames")
    assert "100 MB" in cause_of(padded + bytes(MAX_CLIP_BYTES))
    assert "3 minutes" in cause_of(encode([tiny] * 185, rate=1))
    # A recording that was streamed declares no length.
    assert "3 minutes" in cause_of(encode([tiny] * 185, "webm", rate=1, live="1"))
    assert "4096" in cause_of(encode([np.zeros((3200, 3200, 3), np.uint8)]))
    for content in (whole, streamed, clip((KIND, 4))):
        assert "cut off" in cause_of(content[: len(content) // 2])
    for limit, words in (("MAX_CLIP_PIXELS", "pixels in all"), ("MAX_PACKETS", "frames and pieces")):
        monkeypatch.setattr(clips, limit, 5)
        assert words in cause_of(whole)


def test_a_damaged_clip_is_read_or_refused():
    draw, outcomes = random.Random(0), set()
    frames = list(shots([(KIND, 0.3)], (64, 48)))
    for content in [encode(frames, form, sounds=[tune(0.25)]) for form in ("mp4", "webm")] * 40:
        try:
            outcomes.add(bool(decode(damaged(content, draw)).image.width))
        except UnreadableFile as error:
            outcomes.add(error.cause[:8])
    assert {True, "the clip"} <= outcomes and "the pict" not in outcomes


def test_decoding_opens_no_other_file_or_address(tmp_path):
    secret = tmp_path / "secret.mp4"
    secret.write_bytes(clip((ATTACK, 1)))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for target in (str(secret), f"http://127.0.0.1:{listener.getsockname()[1]}/a.mp4"):
            lists = (
                f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n",
                f"ffconcat version 1.0\nfile '{target}'\n",
            )
            for start in (b"", b"\0\0\0\x10ftypisom\0\0\0\0", b"\x1aE\xdf\xa3"):
                for listed in lists:
                    (tmp_path / "list.mp4").write_bytes(start + listed.encode())
                    assert "damaged" in cause_of(tmp_path / "list.mp4")
        with suppress(BlockingIOError):
            assert not listener.accept()


def test_a_stored_clip_has_the_same_words_and_length_and_no_metadata():
    def tag(container, _):
        container.metadata["title"] = "taken at home"

    original = encode(shots([(KIND, 1), (ATTACK, 1)]), "mov", sounds=[silence(2)], prepare=tag)
    stored = transcode(original)
    assert b"taken at home" in original and b"taken at home" not in stored
    assert read_meme(stored).caption == read_meme(original).caption == "GOOD MORNING THEY ARE VERMIN"
    assert clips.declared_seconds(stored) == pytest.approx(2, abs=0.2)


def test_a_clip_that_is_damaged_past_where_it_was_read_is_stored_up_to_there():
    content = bytearray(clip((KIND, 1), (ATTACK, 1)))
    with av.open(io.BytesIO(content)) as container:
        packet = list(container.demux())[15]
    content[packet.pos : packet.pos + 8] = b"\xff" * 8
    assert "damaged" in cause_of(content) and 1 < clips.declared_seconds(transcode(bytes(content))) < 1.7
