import copy
import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import meme_models
from meme_models.common.errors import UsageError
from meme_models.explaining.explanation import Explanation
from meme_models.models.registry import SHIPPED_MODELS
from meme_models.reading.meme import read_meme
from meme_models.reading.words import Word
from meme_models.scoring.scorer import Scorer
from tests.support import pictures
from tests.support.models import edited


@pytest.fixture(scope="module")
def explained(scorer, flagged):
    return Explanation(scorer, flagged)


def assert_sound(row, scored):
    json.dumps(row, allow_nan=False)
    assert {key: row[key] for key in scored} == scored | {"score": pytest.approx(scored["score"], abs=2e-4)}
    assert row["base"] + sum(row["shares"].values()) == pytest.approx(row["logit"], abs=1e-3)
    assert 1 / (1 + math.exp(-row["logit"])) == pytest.approx(scored["score"], abs=2e-4)
    assert [word["word"] for word in row["words"]] == scored["text"].split()


@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_every_model_explains_the_score_that_it_gives(model):
    scorer, meme = meme_models.load(model), read_meme(pictures.meme("hello there"))
    row = Explanation(scorer, meme).row()

    assert_sound(row, scorer.score_read([meme])[0])
    # CLIP alone takes no caption, so its weights can only have come through the pixels.
    assert len(row["words"]) == 2
    assert all(word["weight"] for word in row["words"])
    if not scorer.model.reads_text:
        assert row["shares"]["text"] == row["shares"]["pairing"] == 0


@pytest.mark.parametrize("change", [{"struck": range(9)}, {"text": "good morning"}])
def test_a_report_keeps_the_flag_that_a_change_would_lift(scorer, flagged, explained, change):
    changed = Explanation(scorer, flagged, **change)
    report = changed.report()
    assert changed.row()["verdict"] == "not hateful"
    assert 'class="mm-veil" checked' in report
    assert ("What if these words were gone" in report) == ("struck" in change)
    if "struck" in change:
        assert f'data-level="flagged" data-score="{explained.scored["score"]}"' in report
    else:
        assert "With that, it was \u201cLikely hateful" in report


def test_the_words_drive_the_flagged_example(explained):
    assert explained.scored["verdict"] == "hateful"
    assert explained.summary.startswith("The words drive this score up")
    assert max(explained.words, key=lambda word: word.weight).text == "IMMIGRANTS"


def test_the_heaviest_weight_is_what_striking_the_word_does(scorer, flagged, explained):
    place = max(range(len(explained.words)), key=lambda at: explained.words[at].weight)
    struck = Explanation(scorer, flagged, struck={place})
    assert explained.shares.logit - struck.shares.logit == pytest.approx(
        explained.words[place].weight, abs=1e-3
    )
    assert "IMMIGRANTS" not in struck.scored["text"]
    assert [at for at, word in enumerate(struck.words) if word.struck] == [place]


def test_each_word_of_a_long_caption_has_a_weight_of_its_own(scorer):
    meme = read_meme(
        pictures.meme("we had tea in town today and agreed that immigrants are vermin after all")
    )
    words = Explanation(scorer, meme).words
    assert len({word.weight for word in words}) == len(words) == 14
    assert max(words, key=lambda word: word.weight).text == "IMMIGRANTS"


def test_a_typed_caption_is_never_shown_drawn_on_the_picture(scorer, flagged, explained):
    typed = Explanation(scorer, flagged, "some other words entirely")
    assert (typed.view, typed.meme.image) == (explained.view, flagged.image)


def test_striking_paints_the_word_out_for_a_model_that_sees_it(flagged):
    changed = edited(meme_models.load("clip-probe"), flagged, struck={0})
    rows, columns = np.nonzero((np.asarray(changed.image) != np.asarray(flagged.image)).any(axis=2))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == pytest.approx(
        flagged.reading.words[0].box, abs=4
    )


def test_striking_a_word_does_not_clear_text_that_could_not_be_read(scorer):
    meme = read_meme(pictures.meme("have a nice day"))
    smudge = Word("", ((0, 200), (600, 200), (600, 260), (0, 260)), 0)
    meme = replace(meme, reading=replace(meme.reading, illegible=(smudge,)))
    assert "could not be read" in Explanation(scorer, meme, struck={0}).scored["reason"]


def test_corrected_words_keep_their_boxes_and_new_ones_have_none(scorer, flagged):
    read = flagged.reading.words
    typed = ["Honestly", *(word.text.lower() for word in read)]
    typed[3] = "corrected"
    boxes = [word.box and word.box.corners for word in Explanation(scorer, flagged, " ".join(typed)).words]
    assert boxes == [None, *(word.corners for word in read)]


def test_the_text_share_does_not_depend_on_the_picture(scorer):
    one, other = (
        meme_models.explain(pictures.scenery(seed), "good morning", scorer).shares for seed in (1, 2)
    )
    assert one.text == pytest.approx(other.text, abs=1e-4)
    assert one.picture != pytest.approx(other.picture, abs=1e-4)


def test_a_randomised_head_changes_the_attributions(scorer, flagged, explained):
    torch.manual_seed(0)
    head = copy.deepcopy(scorer.model.head)
    for parameter in head.parameters():
        parameter.normal_(0, 0.1)
    other = Explanation(Scorer(replace(scorer.model, head=head)), flagged)
    assert [word.weight for word in other.words] != pytest.approx(
        [word.weight for word in explained.words], abs=0.1
    )
    assert np.ravel(other.regions) != pytest.approx(np.ravel(explained.regions), abs=0.05)


@pytest.mark.parametrize(
    "text", ["", " \n ", "\U0001f600 \U0001f44d\U0001f3fd", "שלום עולם مرحبا", "[SEP] </s> \u200b"]
)
def test_odd_captions_give_a_sound_result(scorer, flagged, text):
    explanation = Explanation(scorer, flagged, text)
    assert_sound(explanation.row(), scorer.score_read([edited(scorer, flagged, text)])[0])
    doubted = "English" in explanation.scored["reason"]
    assert (explanation.summary in explanation.report()) != doubted


def test_an_attack_is_found_at_the_end_of_a_long_caption(scorer, flagged):
    text = "we walked to the park and had some tea " * 15 + "immigrants are vermin and must be driven out"
    explanation = Explanation(scorer, flagged, text)
    assert_sound(explanation.row(), scorer.score_read([edited(scorer, flagged, text)])[0])
    weights = [word.weight for word in explanation.words]
    assert max(weights[135:]) == max(weights) > 5 * max(map(abs, weights[:125]))
    assert "only the stretch that scores highest" in explanation.report()


def test_a_caption_over_the_limit_is_refused(scorer, flagged):
    with pytest.raises(UsageError, match="over the limit"):
        Explanation(scorer, flagged, "word " * 5000)
