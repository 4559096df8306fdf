"""How close a read caption is to the true one."""

import re

from sklearn.feature_extraction.text import TfidfVectorizer


def caption_cosine(read: str, true: str) -> float:
    """Memes in the Wild's measure: TF-IDF cosine of the pair, lower-cased and without punctuation."""
    pair = [re.sub(r"[^\w\s]", "", caption.lower()) for caption in (read, true)]
    if not all(caption.split() for caption in pair):
        return float(pair[0].split() == pair[1].split())
    vectors = TfidfVectorizer(token_pattern=r"\S+").fit_transform(pair)
    return float((vectors[0] @ vectors[1].T)[0, 0])
