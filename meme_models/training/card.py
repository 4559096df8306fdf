"""Write a model's card, its README.md."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from meme_models.common.tables import markdown_table, markdown_text
from meme_models.evaluation.predictions import measure_rows
from meme_models.models.config import ModelConfig

MARK = "A meme-models model"


def card(config: ModelConfig, held_out: Mapping[str, Any] | None, note: str = "") -> str:
    """Write a trained model's card in Markdown, with its held-out metrics if there are any."""
    architecture = config.architecture
    painted = ", with the words painted out" if architecture.words_painted_out else ", lettering included"
    texts = ", ".join(f"`{spec.name}`" for spec in architecture.text_encoders) or "none"
    about = f"""# {markdown_text(config.name)}

{MARK}, format {config.format_version}. Use it with `meme-models score PATH --model FOLDER`.
Its score is advice to a person, not a decision. {note}

- **Picture encoder:** `{architecture.picture_encoder.name}`{painted}.
- **Text encoders:** {texts}.
- **Languages:** {config.language_names}.
- **Trained on:** {markdown_text(config.trained_on)}
{_verdict_lines(config)}
"""
    if not held_out:
        return about
    measures = [[*map(markdown_text, row)] for row in measure_rows([held_out], config.policy)]
    return f"""{about}
## Held out in training

These memes were held out from fitting, but they chose its settings, so the figures flatter the model
a little. Measure it on others with `meme-models evaluate`. In brackets: 95% intervals.

{markdown_table(["Measure", "Value"], measures)}
"""


def calibrated_card(
    config: ModelConfig, memes: int, headings: Sequence[str], rows: Iterable[Sequence[str]]
) -> str:
    """Write a calibrated model's card in Markdown, with the table of threshold choices."""
    return f"""# {markdown_text(config.name)}

{MARK}, format {config.format_version}, calibrated on {memes:,} memes.
Use it with `meme-models score PATH --model FOLDER`.
Its scores are unchanged. They are advice to a person, not a decision.

- **Languages:** {config.language_names}.
- **Trained on:** {markdown_text(config.trained_on)}
{_verdict_lines(config)}

{markdown_table([*map(markdown_text, headings)], rows)}
"""


def _verdict_lines(config: ModelConfig) -> str:
    """Write the card's lines on the model's question, if it is not hate's, and on its verdicts."""
    policy, thresholds = config.policy, config.thresholds
    flag = "`hateful`" if policy.is_hate else f"\u201c{markdown_text(policy.positive)}\u201d"
    levels = f"`review` from a score of {thresholds.review:.2f}, {flag} from {thresholds.hateful:.2f}"
    verdicts = f"- **Verdicts:** {levels}."
    if policy.is_hate:
        return verdicts
    learnt = [markdown_text(policy.detail(id_).ask) for id_ in config.learnt_details]
    return f"""- **Question:** {markdown_text(policy.question)} Its whole policy is in `config.json`.
- **Details:** {" ".join(learnt) or "none"}
{verdicts}"""
