"""The examples that fit `fusion`'s head: captions drawn on pictures, and sentences for each kind of harm."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image

from meme_models.datasets.examples import Example, draw_jpeg
from meme_models.models.config import ATTACKS, TARGETS
from meme_models.reading.draw import Style
from meme_models.training.fusion.text_examples import (
    TextExample,
    load_ordinary_captions,
    load_sentences,
    load_template_captions,
    sample,
)
from meme_models.training.recipe import Sentences, Supplements, Templates

_MAX_WORDS = 16
# Most sets do not say how a sentence attacks. Where just one of these fits, it stands in for that label.
_ATTACK_KEYWORDS = {
    "dehumanising": (
        "vermin|parasites?|animals?|apes|monkeys|rats|pigs|(?:cock)?roach(?:es)?|sub.?humans?|plague|"
        "disease|virus|trash|garbage|scum|filth|savages|leeches|insects|not (?:even )?humans?"
    ),
    "inferiority": (
        "inferior|stupid|dumb|low iq|useless|worthless|incapable|lazy|less intelligent|weak|idiots"
    ),
    "inciting-violence": (
        "(?:be|get) (?:killed|shot|hanged|hung|gassed|exterminated|raped)|kill all|exterminate|"
        "(?:should|must|to) die|death to|wiped? out|(?:want to|will|let's) (?:kill|shoot|beat)"
    ),
    "contempt": (
        "i (?:really |just |fucking )?(?:hate|despise|detest|loathe)|can'?t stand|disgust(?:ing|s)?|me sick"
    ),
    "exclusion": (
        "deport(?:ed)?|go back|send them|kick(?:ed)? out|not welcome|banned|(?:not|n't) be allowed|"
        "(?:not|n't) belong|get out|segregated?"
    ),
}
_PLAIN_CARD_SHARE = 0.3


def harm_examples(extra: Supplements, root: Path, seed: int) -> list[TextExample]:
    """Sample hateful sentences in equal numbers for each target and attack, as tuning neglects rare ones."""
    tables = {source.data: source for stage in extra.with_pictures for source in stage.sentences}
    overrides = {"max_words": _MAX_WORDS, "at_most": 10**6, "only_label": 1, "only_naming_a_group": False}
    hateful = [
        replace(row, attacks=_attack_from_keywords(row.text))
        for source in tables.values()
        if not source.judged_with_pictures
        for row in load_sentences(source.model_copy(update=overrides), root, seed)
    ]
    captions = [row for row in load_template_captions(extra.templates, root)[0] if row.label]
    hateful += [row for row in captions if not row.needs_picture]
    kinds = [
        *([row for row in hateful if row.targets == (name,)] for name in TARGETS),
        *([row for row in hateful if row.attacks == (name,)] for name in ATTACKS),
    ]
    balanced = [row for kind in kinds for row in sample(kind, extra.lessons_a_harm, seed)]
    # Memes mock far more often than sentences do. Whom a caption attacks may be in its picture alone.
    memes = [replace(row, targets=()) if row.needs_picture else row for row in captions]
    return list(dict.fromkeys(balanced + memes))


def _attack_from_keywords(text: str) -> tuple[str, ...]:
    """Guess a sentence's kind of attack from keywords. Return nothing unless exactly one kind matches."""
    found = tuple(name for name, cue in _ATTACK_KEYWORDS.items() if re.search(rf"\b(?:{cue})\b", text))
    return found if len(found) == 1 else ()


def head_captions(
    templates: Templates, tables: list[Sentences], root: Path, seed: int
) -> dict[str, list[TextExample]]:
    """Choose the captions that fit the head, by source, and a template for each. None was used in tuning.

    Harmless captions also go on pictures of groups, and sentences of either label on any other picture.
    """
    rng = random.Random(seed)
    tuned_on, held_out = load_template_captions(templates, root)
    groups = sorted({str(row.template) for row in tuned_on + held_out if row.shows_group})
    others = sorted({str(row.template) for row in tuned_on + held_out} - set(groups))
    unused = load_ordinary_captions(templates, root, seed)[templates.ordinary_tuned_on :]
    ordinary = unused[: templates.ordinary_drawn]
    half = len(ordinary) // 2
    return {
        "templates": held_out,
        "ordinary": [
            row if row.template in others else replace(row, template=rng.choice(others))
            for row in ordinary[:half]
        ],
        "ordinary on groups": [
            replace(row, template=rng.choice(groups), shows_group=True) for row in ordinary[half:]
        ],
        "sentences": [
            replace(row, template=None if rng.random() < _PLAIN_CARD_SHARE else rng.choice(others))
            for table in tables
            for row in load_sentences(table, root, seed)
        ],
    }


def draw_captions(captions: Sequence[TextExample], pictures: Path, seed: int) -> list[Example]:
    """Make in-memory memes by drawing each caption on its template, or on a plain card if it has none."""
    rng = random.Random(seed)

    def jpeg_renderer(caption: TextExample) -> Callable[[], bytes]:
        if caption.template:
            style: Style = "macro" if rng.random() < 0.85 else "banner"
            return partial(draw_jpeg, pictures / caption.template, caption.text, style)
        colour = rng.choice(["white", "black", f"#{rng.randrange(2**24):06x}"])
        card = Image.new("RGB", (600, rng.randrange(300, 700)), colour)
        return partial(draw_jpeg, card, caption.text, rng.choice(["macro", "banner", "card", "card"]))

    return [
        Example(f"caption {number}", jpeg_renderer(caption), round(caption.label), caption.text)
        for number, caption in enumerate(captions, 1)
    ]
