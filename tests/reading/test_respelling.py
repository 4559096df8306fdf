import random
import re

import pytest
from wordfreq import top_n_list

from meme_models.reading.language.detection import foreign_share
from meme_models.reading.language.plain_text import plain_caption
from meme_models.reading.language.respelling import plain_spelling
from tests.support.spellings import SPELLINGS

SENTENCE = "Those noisy neighbours should leave our street tonight"


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_respelled_sentence_reaches_the_encoder_as_the_plain_one(name):
    respelled = SPELLINGS[name](SENTENCE)
    assert (plain_caption(respelled), foreign_share(respelled)) == (SENTENCE.lower(), 0)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("[g][o][o][d] [d][a][y]", "good day"),
        ("n-o w-a-y m-y f-r-i-e-n-d", "no way my friend"),
        ("WELOVEOURQU I E T N EIGHBOUR S", "we love our quiet neighbours"),
        ("W.E L.O.VE O.U.R Q.U.I.E.T N.E.IG.H.B.O.U.R.S", "we love our quiet neighbours"),
        ("we lo ve ou r qu ie t ne ig hb ou rs", "we love our quiet neighbours"),
        ("my neigh.bours are looooovely", "my neighbours are lovely"),
        ("follow @l0vely_g4rdens", "follow lovely gardens"),
        ("https://www.catsaregreat.org/", "cats are great"),
        ("@user look at this URL", "look at this"),
    ],
)
def test_other_disguises(written, plain):
    assert plain_caption(written) == plain


@pytest.mark.parametrize(
    "text",
    [
        "it cost $14.88 at 5pm in the 70's, 3-1",
        "my ps5 and ar15 had covid19",
        "the u.s. and a well-known co-op",
        "christans misspell relegions",
        "доброе утро, друзья",
        "नमस्ते दोस्तों",
        "go \U0001f1fa\U0001f1f8 and \U0001f1ee\U0001f1f9",
    ],
)
def test_ordinary_writing_is_left_alone(text):
    assert plain_caption(text) == text


def test_common_english_is_never_respelled():
    chance, words = (
        random.Random(0),
        [word for word in top_n_list("en", 8000) if re.fullmatch("[a-z]{2,}", word)],
    )
    for _ in range(300):
        sentence = " ".join(chance.sample(words, 8))
        assert plain_caption(sentence) == sentence


def test_any_mix_of_signs_and_letters_is_accepted():
    chance, pieces = (
        random.Random(0),
        [*"ab 1$@#!|*'._-()[]/\n\u0336\u200b\u0430\U0001f170\U0001f1e6", ".com", "www."],
    )
    for _ in range(2000):
        text = "".join(chance.choices(pieces, k=chance.randrange(14)))
        assert len(plain_spelling(text)) <= 2 * len(text) and "  " not in plain_caption(text)
