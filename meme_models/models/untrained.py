"""The stand-in for a policy that has no trained model, so that a second opinion can answer it."""

from collections.abc import Sequence

from meme_models.models.config import ClassifierConfig, Thresholds
from meme_models.models.contract import Classifier, PassageInput, Prediction
from meme_models.policies import Policy

NAME = "untrained"
UNTRAINED = "No model has been trained for this question."


class Untrained(Classifier):
    """Knows nothing, so it scores every meme 0.5 and sends it to review."""

    digests = ()

    def classify(self, passages: Sequence[PassageInput]) -> list[Prediction]:
        return [Prediction(0.5, doubt=UNTRAINED) for _ in passages]


def config_for(config: ClassifierConfig, policy: Policy | None) -> ClassifierConfig:
    """Give a model's config with a policy's guidelines or, if that asks something else, `Untrained`'s."""
    if policy is None:
        return config
    if policy.id == config.policy.id:
        return config.model_copy(
            update={"policy": config.policy.model_copy(update={"guidelines": policy.guidelines})}
        )
    return ClassifierConfig(
        name=NAME,
        classifier=NAME,
        policy=policy,
        thresholds=Thresholds(review=1, hateful=1),
        trained_on=UNTRAINED,
    )
