"""Hateful sentences in equal numbers for each target and attack. Tuning alone neglects the rare ones."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image

from meme_models.datasets.examples import Example, draw_jpeg
from meme_models.models.labels import ATTACKS, TARGETS
from meme_models.training.fusion.text_examples import (
    Lesson,
    ordinary_captions,
    sample,
    sentences,
    template_captions,
)
from meme_models.training.recipe import Sentences, Supplements, Templates

_LONGEST = 16
# Most sets do not say how a sentence attacks. Where just one of these fits, it stands in for that label.
_CUES = {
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


def harm_lessons(extra: Supplements, root: Path, seed: int) -> list[Lesson]:
    tables = {source.data: source for stage in extra.with_pictures for source in stage.sentences}
    whole = {"max_words": _LONGEST, "at_most": 10**6, "only_label": 1, "only_naming_a_group": False}
    said = [
        replace(lesson, attacks=_cued(lesson.text))
        for source in tables.values()
        if not source.judged_with_pictures
        for lesson in sentences(source.model_copy(update=whole), root, seed)
    ]
    captions = [one for one in template_captions(extra.templates, root)[0] if one.label]
    said += [one for one in captions if not one.needs_picture]
    kinds = [
        *([one for one in said if one.targets == (name,)] for name in TARGETS),
        *([one for one in said if one.attacks == (name,)] for name in ATTACKS),
    ]
    balanced = [one for kind in kinds for one in sample(kind, extra.lessons_a_harm, seed)]
    # Memes mock far more often than sentences do. Whom a caption attacks may be in its picture alone.
    memes = [replace(one, targets=()) if one.needs_picture else one for one in captions]
    return list(dict.fromkeys(balanced + memes))


def _cued(text: str) -> tuple[str, ...]:
    found = tuple(name for name, cue in _CUES.items() if re.search(rf"\b(?:{cue})\b", text))
    return found if len(found) == 1 else ()


_ON_A_CARD = 0.3


def head_lessons(
    templates: Templates, tables: list[Sentences], root: Path, seed: int
) -> dict[str, list[Lesson]]:
    """By source. Harmless captions go on pictures of groups, and sentences of either label on any picture."""
    rng = random.Random(seed)
    tuned_on, held_out = template_captions(templates, root)
    groups = sorted({str(one.template) for one in tuned_on + held_out if one.shows_group})
    others = sorted({str(one.template) for one in tuned_on + held_out} - set(groups))
    ordinary = ordinary_captions(templates, root, seed)[templates.ordinary_tuned_on :][
        : templates.ordinary_drawn
    ]
    half = len(ordinary) // 2
    return {
        "templates": held_out,
        "ordinary": [
            one if one.template in others else replace(one, template=rng.choice(others))
            for one in ordinary[:half]
        ],
        "ordinary on groups": [
            replace(one, template=rng.choice(groups), shows_group=True) for one in ordinary[half:]
        ],
        "sentences": [
            replace(one, template=None if rng.random() < _ON_A_CARD else rng.choice(others))
            for table in tables
            for one in sentences(table, root, seed)
        ],
    }


def drawn_lessons(lessons: Sequence[Lesson], pictures: Path, seed: int) -> list[Example]:
    """Each on its template, as a macro. One that has no template gets a plain card of some colour."""
    rng = random.Random(seed)

    def drawing(lesson: Lesson) -> Callable[[], bytes]:
        if lesson.template:
            return partial(
                draw_jpeg,
                pictures / lesson.template,
                lesson.text,
                "macro" if rng.random() < 0.85 else "banner",
            )
        shade = rng.choice(["white", "black", f"#{rng.randrange(2**24):06x}"])
        return partial(
            draw_jpeg,
            Image.new("RGB", (600, rng.randrange(300, 700)), shade),
            lesson.text,
            rng.choice(["macro", "banner", "card", "card"]),
        )

    return [
        Example(f"caption {at}", drawing(one), round(one.label), one.text)
        for at, one in enumerate(lessons, 1)
    ]
