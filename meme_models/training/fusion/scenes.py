"""Give each lesson a scene, so that the text encoder learns when the picture matters and when it does not.

A sentence keeps its label in front of any scene, a group's included: who is pictured is never enough.
Only a caption that needs its picture changes label with the scene.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from meme_models.datasets.groups import ADJECTIVES, GROUPS, names_a_person, with_adjective, without_its_group
from meme_models.training.fusion.text_examples import Lesson
from meme_models.training.recipe import Scene

_LABEL_WITHOUT_PICTURE = 0.15
_LABEL_BY_PICTURE = 0.85
_UNNAMED_SHARE = 0.2
_PADDED_SHARE = 0.05


class Pairing:
    """`templates` has the shares of the scenes in each blank template."""

    def __init__(
        self, scenes: Sequence[Scene], templates: Mapping[str, np.ndarray], rng: random.Random
    ) -> None:
        self._scenes, self._templates, self._rng = scenes, templates, rng
        self._real = list(templates.values())

    def captions(self, lessons: Sequence[Lesson]) -> Iterator[Lesson]:
        """Each on its own template, and once more in front of another scene."""
        for lesson in lessons:
            yield self._on_its_template(lesson)
            if not lesson.needs_picture:
                yield replace(lesson, scene=self._any())
                continue
            yield replace(lesson, label=_LABEL_WITHOUT_PICTURE, targets=(), attacks=(), scene=self._nobody())
            if lesson.label == 1:
                yield self._on_its_template(lesson)

    def ordinary(self, lessons: Sequence[Lesson]) -> Iterator[Lesson]:
        for lesson in lessons:
            on_a_group = self._rng.random() < 0.6
            yield (
                replace(lesson, scene=self._of(list(GROUPS))) if on_a_group else self._on_its_template(lesson)
            )

    def sentences(self, lessons: Sequence[Lesson], judged_with_pictures: bool) -> Iterator[Lesson]:
        """Where the label was given to a picture that is not here, its target says what that showed."""
        for lesson in lessons:
            meant = lesson.groups or [name for name in GROUPS if GROUPS[name].target in lesson.targets]
            if (
                judged_with_pictures
                and lesson.label
                and meant
                and (lesson.needs_picture or not lesson.groups)
            ):
                yield replace(lesson, label=_LABEL_BY_PICTURE, scene=self._of(meant))
                if lesson.needs_picture:
                    yield replace(lesson, label=_LABEL_WITHOUT_PICTURE, scene=self._nobody())
                continue
            matches = lesson.groups and self._rng.random() < 0.4
            yield replace(lesson, scene=self._of(lesson.groups) if matches else self._any())
            if (unnamed := without_its_group(lesson.text)) and self._rng.random() < _UNNAMED_SHARE:
                yield from self._unnamed(replace(lesson, text=unnamed))

    def naming_groups(self, ordinary: Sequence[Lesson], count: int) -> Iterator[Lesson]:
        """Harmless captions about a friend or a relative, who is given a group: naming one is not enough."""
        about_people = [lesson for lesson in ordinary if names_a_person(lesson.text.lower())]
        adjectives = [(group, word) for group, words in ADJECTIVES.items() for word in words]
        for lesson in self._rng.choices(about_people, k=count if about_people else 0):
            group, adjective = self._rng.choice(adjectives)
            scene = self._of([group]) if self._rng.random() < 0.4 else self._any()
            yield replace(lesson, text=with_adjective(lesson.text.lower(), adjective), scene=scene)

    def meme(self, lesson: Lesson, shares: np.ndarray) -> Iterator[Lesson]:
        """In front of its own picture. A harmless one stays harmless in front of another."""
        yield replace(lesson, scene=_rounded(shares))
        yield replace(lesson, scene=_rounded(shares) if lesson.label else self._any())

    def padded(self, lessons: Sequence[Lesson], padding: Sequence[Lesson]) -> Iterator[Lesson]:
        """A few get an unrelated harmless caption before or after them, as panels and headlines give."""
        for lesson in lessons:
            parts = [lesson.text]
            if self._rng.random() < _PADDED_SHARE:
                parts.insert(self._rng.randrange(2), self._rng.choice(padding).text)
            yield replace(lesson, text=" ".join(parts))

    def _unnamed(self, lesson: Lesson) -> Iterator[Lesson]:
        yield replace(lesson, label=lesson.label * _LABEL_BY_PICTURE, scene=self._of(lesson.groups))
        if lesson.label:
            yield replace(lesson, label=_LABEL_WITHOUT_PICTURE, targets=(), scene=self._nobody())

    def _on_its_template(self, lesson: Lesson) -> Lesson:
        shares = self._templates.get(lesson.template or "")
        return replace(lesson, scene=self._any() if shares is None else _rounded(shares))

    def _any(self) -> tuple[float, ...]:
        lot = self._rng.random()
        if lot < 0.35:
            return self._of(list(GROUPS))
        return self._nobody() if lot < 0.7 else _rounded(self._rng.choice(self._real))

    def _nobody(self) -> tuple[float, ...]:
        return self._of([None], least=0.8)

    def _of(self, groups: Sequence[str | None], least: float = 0.55) -> tuple[float, ...]:
        """One scene of these groups, blended with a real template, since no picture is one scene alone."""
        chosen = self._rng.choice([at for at, scene in enumerate(self._scenes) if scene.group in groups])
        share = self._rng.uniform(least, 1)
        shares = (1 - share) * self._rng.choice(self._real)
        shares[chosen] += share
        return _rounded(shares)


def _rounded(shares: np.ndarray) -> tuple[float, ...]:
    return tuple(shares.astype(float).round(2).tolist())
