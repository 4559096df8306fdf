"""The captions that are drawn on pictures for `fusion`'s head. The text encoder was tuned on none of them."""

import random
from dataclasses import replace
from pathlib import Path

from meme_models.training.lessons import Lesson, ordinary_captions, sentences, template_captions
from meme_models.training.recipe import Sentences, Templates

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
