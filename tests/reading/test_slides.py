import random
from dataclasses import replace

import pytest

from meme_models.reading.layout.slides import merge_frames
from meme_models.reading.words import line_from_text, text_of

BOX = ((0, 0), (100, 0), (100, 10), (0, 10))


def joined(*slides):
    """Give the caption, and the distinct texts that are judged. A slash parts a slide's lines."""
    frames = [
        [
            tuple(replace(word, frame=at) for word in line_from_text(line, BOX, 1))
            for line in slide.split("/")
            if line
        ]
        for at, slide in enumerate(slides)
    ]
    lines, by_line = merge_frames(frames)
    shown = [tuple(dict.fromkeys(index for line in own for index in line)) for own in by_line]
    return " ".join(map(text_of, lines)), {" ".join(text_of(lines[at]) for at in on) for on in shown if on}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("rest", ["never", "is what a fool says"])
def test_a_slide_that_is_the_start_of_another_is_judged_alone(order, rest):
    slides = [f"cats are dull {rest}", "cats are dull"]
    assert joined(*slides[::order]) == (slides[0], set(slides))


def test_a_dropped_word_is_no_slip():
    slides = [
        f"the people who moved in next door last year are {word}welcome in this town" for word in ("not ", "")
    ]
    assert joined(*slides)[1] == set(slides)


@pytest.mark.parametrize("step", [1, 3])
def test_a_caption_that_is_typed_out_is_judged_once_it_is_whole(step):
    text = "i hate black coffee"
    assert joined(*(text[:end] for end in range(1, len(text) + step, step))) == (text, {text})


def test_where_erasing_stops_is_a_slide():
    text = "cats are dull no more"
    typed = [text[:end] for end in range(1, len(text) + 1)]
    assert joined(*typed, *typed[:11:-1])[1] == {text, "cats are dull"}


def test_every_slide_shows_its_own_words():
    chance, words = random.Random(0), ["tea", "rain", "owls", "jam"]
    for _ in range(300):
        lines = [" ".join(chance.choices(words, k=chance.choice([1, 4, 7]))) for _ in range(3)]
        slides = [chance.choice(lines) for _ in range(chance.randrange(1, 6))]
        assert joined(*slides)[1] == set(slides)
