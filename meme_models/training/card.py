"""Write a model's card, its README.md."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from meme_models.common.tables import markdown_table
from meme_models.evaluation.predictions import measure_rows
from meme_models.models.config import ModelConfig

MARK = "A meme-models model"


def card(config: ModelConfig, held_out: Mapping[str, Any] | None, note: str = "") -> str:
    """Write a trained model's card in Markdown, with its held-out metrics if there are any."""
    architecture, thresholds = config.architecture, config.thresholds
    painted = ", with the words painted out" if architecture.words_painted_out else ", lettering included"
    texts = ", ".join(f"`{spec.name}`" for spec in architecture.text_encoders) or "none"
    about = f"""# {_escape_markdown(config.name)}

{MARK}, format {config.format_version}. Use it with `meme-models score PATH --model FOLDER`.
Its score is advice to a person, not a decision. {note}

- **Picture encoder:** `{architecture.picture_encoder.name}`{painted}.
- **Text encoders:** {texts}.
- **Languages:** {config.language_names}.
- **Trained on:** {_escape_markdown(config.trained_on)}
- **Verdicts:** `review` from a score of {thresholds.review:.2f}, `hateful` from {thresholds.hateful:.2f}.
"""
    if not held_out:
        return about
    return f"""{about}
## Held out in training

These memes were held out from fitting, but they chose its settings, so the figures flatter the model
a little. Measure it on others with `meme-models evaluate`. In brackets: 95% intervals.

{markdown_table(["Measure", "Value"], measure_rows([held_out]))}
"""


def calibrated_card(
    config: ModelConfig, memes: int, headings: Sequence[str], rows: Iterable[Sequence[str]]
) -> str:
    """Write a calibrated model's card in Markdown, with the table of threshold choices."""
    thresholds = config.thresholds
    return f"""# {_escape_markdown(config.name)}

{MARK}, format {config.format_version}, calibrated on {memes:,} memes.
Use it with `meme-models score PATH --model FOLDER`.
Its scores are unchanged. They are advice to a person, not a decision.

- **Languages:** {config.language_names}.
- **Trained on:** {_escape_markdown(config.trained_on)}
- **Verdicts:** `review` from a score of {thresholds.review:.2f}, `hateful` from {thresholds.hateful:.2f}.

{markdown_table(headings, rows)}
"""


def _escape_markdown(words: str) -> str:
    """Escape a name for Markdown, on one line, since it may come from the user's folder."""
    return "".join(f"\\{letter}" if letter in "\\`*<>[]" else letter for letter in " ".join(words.split()))
