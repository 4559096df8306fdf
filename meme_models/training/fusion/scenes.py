"""Pair texts with scenes, so that the text encoder learns when the picture matters and when it does not.

A scene is a vector of weights over the recipe's kinds of picture. A sentence keeps its label with any scene,
a group's included: who is pictured is never enough. Only a caption that needs its picture changes label with
the scene.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from meme_models.datasets.groups import ADJECTIVES, GROUPS, PERSON, without_its_group
from meme_models.training.fusion.supplements import Scene
from meme_models.training.fusion.text_examples import TextExample

_LABEL_WITHOUT_PICTURE = 0.12
_LABEL_BY_PICTURE = 0.95
_UNNAMED_SHARE = 0.3
_PADDED_SHARE = 0.05
_NO_GROUP_NAMED = ("these people", "those people", "they", "they")


class SceneSampler:
    """Gives texts random scenes. `templates` has the scene of each blank template."""

    def __init__(
        self, scenes: Sequence[Scene], templates: Mapping[str, np.ndarray], rng: random.Random
    ) -> None:
        self._scenes, self._templates, self._rng = scenes, templates, rng
        self._template_scenes = list(templates.values())

    def pair_captions(self, examples: Sequence[TextExample]) -> Iterator[TextExample]:
        """Yield each template caption with its own template's scene, and again with another scene."""
        for example in examples:
            yield self._on_its_template(example)
            if not example.needs_picture:
                yield replace(example, scene=self._random_scene())
                continue
            yield replace(
                example, label=_LABEL_WITHOUT_PICTURE, targets=(), attacks=(), scene=self._groupless_scene()
            )
            if example.label == 1:
                yield self._on_its_template(example)

    def pair_ordinary(self, examples: Sequence[TextExample]) -> Iterator[TextExample]:
        """Yield each harmless caption with the scene of a random group, or else of its own template."""
        for example in examples:
            if self._rng.random() < 0.6:
                yield replace(example, scene=self._scene_of(list(GROUPS)))
            else:
                yield self._on_its_template(example)

    def pair_sentences(self, examples: Sequence[TextExample]) -> Iterator[TextExample]:
        """Yield each sentence with a random scene, and sometimes with its group moved into the scene."""
        for example in examples:
            matches = example.groups and self._rng.random() < 0.4
            yield replace(example, scene=self._scene_of(example.groups) if matches else self._random_scene())
            unnamed = example.groups and without_its_group(example.text, self._rng.choice(_NO_GROUP_NAMED))
            if unnamed and self._rng.random() < _UNNAMED_SHARE:
                yield from self._hide_group(replace(example, text=unnamed))

    def pair_described(self, examples: Sequence[TextExample], shares: np.ndarray) -> Iterator[TextExample]:
        """Yield each caption with its description's scene, blurred a little with a real template's."""
        for example, own in zip(examples, shares, strict=True):
            noise = self._rng.uniform(0, 0.3)
            blurred = (1 - noise) * own + noise * self._rng.choice(self._template_scenes)
            yield replace(example, scene=_rounded(blurred))

    def add_group_names(self, ordinary: Sequence[TextExample], count: int) -> Iterator[TextExample]:
        """Yield harmless captions with a group's adjective put before a person, as in "my gay friend"."""
        about_people = [example for example in ordinary if PERSON.search(example.text)]
        adjectives = [(group, word) for group, words in ADJECTIVES.items() for word in words]
        for example in self._rng.choices(about_people, k=count if about_people else 0):
            group, adjective = self._rng.choice(adjectives)
            scene = self._scene_of([group]) if self._rng.random() < 0.4 else self._random_scene()
            text = PERSON.sub(rf"{adjective} \g<0>", example.text, count=1)
            yield replace(example, text=text, scene=scene)

    def pair_meme(self, example: TextExample, shares: np.ndarray) -> Iterator[TextExample]:
        """Yield a real meme's caption twice with its own scene. A harmless one gets a random scene once."""
        yield replace(example, scene=_rounded(shares))
        yield replace(example, scene=_rounded(shares) if example.label > 0.1 else self._random_scene())

    def pad(self, examples: Sequence[TextExample], padding: Sequence[TextExample]) -> Iterator[TextExample]:
        """Add an unrelated harmless caption before or after a few texts, as panels and headlines do."""
        for example in examples:
            parts = [example.text]
            if self._rng.random() < _PADDED_SHARE:
                parts.insert(self._rng.randrange(2), self._rng.choice(padding).text)
            yield replace(example, text=" ".join(parts))

    def _hide_group(self, example: TextExample) -> Iterator[TextExample]:
        """Yield a sentence about "these people" with its group's scene and, if hateful, with no group's."""
        yield replace(example, label=example.label * _LABEL_BY_PICTURE, scene=self._scene_of(example.groups))
        if example.label > 0.5:
            yield replace(example, label=_LABEL_WITHOUT_PICTURE, targets=(), scene=self._groupless_scene())

    def _on_its_template(self, example: TextExample) -> TextExample:
        """Give the example its template's scene, or a random one if that template is held out."""
        shares = self._templates.get(example.template or "")
        return replace(example, scene=self._random_scene() if shares is None else _rounded(shares))

    def _random_scene(self) -> tuple[float, ...]:
        """Draw a scene that shows a group, shows no group, or is a real template's."""
        draw = self._rng.random()
        if draw < 0.35:
            return self._scene_of(list(GROUPS))
        return self._groupless_scene() if draw < 0.7 else _rounded(self._rng.choice(self._template_scenes))

    def _groupless_scene(self) -> tuple[float, ...]:
        """Draw a scene that shows no group."""
        return self._scene_of([None], min_share=0.7)

    def _scene_of(self, groups: Sequence[str | None], min_share: float = 0.4) -> tuple[float, ...]:
        """Draw a scene of one of these groups, blended with a real template's, as real pictures are."""
        chosen = self._rng.choice([i for i, scene in enumerate(self._scenes) if scene.group in groups])
        share = self._rng.uniform(min_share, 1)
        shares = (1 - share) * self._rng.choice(self._template_scenes)
        shares[chosen] += share
        return _rounded(shares)


def _rounded(shares: np.ndarray) -> tuple[float, ...]:
    """Round a scene's weights to two places, as a tuple."""
    return tuple(shares.astype(float).round(2).tolist())
