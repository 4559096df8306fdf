"""Hateful sentences in equal numbers for each target and attack. Tuning alone neglects the rare ones."""

import re
from dataclasses import replace
from pathlib import Path

from meme_models.models.labels import ATTACKS, TARGETS
from meme_models.training.lessons import Lesson, sample, sentences, template_captions
from meme_models.training.recipe import Supplements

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
