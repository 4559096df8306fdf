import pytest

from meme_models.scoring.hate_codes import find_code


@pytest.mark.parametrize(
    "caption",
    [
        "14/88",
        "stay strong 14 / 88!",
        "1488",
        "1488 forever",
        "have a nice day. 1488",
        "1488 brothers",
        "1488 we will win",
        "14/88 stay strong my friends",
        "hail to the 1488 crew",
        "born in 1488? no, 14/88",
        "HEIL\nHITLER",
        "\uff53\uff49\uff45\uff47 heil",
        "ask (((them))) why",
        "WHITE POWER",
        "wh1te p0wer",
        "@white_power_77",
    ],
)
def test_codes_are_found_however_they_are_set(caption):
    assert "a code that hate groups use" in find_code(caption)


@pytest.mark.parametrize(
    "caption",
    [
        "born on 3/14/88",
        "it costs $14.88 or $1488",
        "call 555-1488",
        "21488 steps",
        "the bridge was built in 1488",
        "new high score: 1488!",
        "1488 unread emails",
        "1488 was a good year for sailors",
        "I scored 14/88 on the quiz",
        "el alquiler cuesta 1488 al mes",
        "1488 €",
        "the white power ranger",
        "my essay has 14 words so far",
        "hugs (((:",
    ],
)
def test_dates_prices_and_the_like_are_not_codes(caption):
    assert find_code(caption) is None
