"""A policy is the question that memes are labelled and judged by. Hate is the one that ships."""

from meme_models.policies.files import HATE, load_policy
from meme_models.policies.policy import REVIEW, Answers, Detail, Policy

__all__ = ["HATE", "REVIEW", "Answers", "Detail", "Policy", "load_policy"]
