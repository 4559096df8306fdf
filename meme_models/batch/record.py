"""What a run was asked to do, kept beside its output so that resuming cannot mix unlike rows."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from meme_models.common.errors import UsageError
from meme_models.common.whole_files import atomic_write

FORMAT_VERSION = 2


@dataclass(frozen=True)
class RunRecord:
    """`options` maps each option that changes a row to its value."""

    paths: list[str]
    options: dict[str, object]
    model_fingerprint: str
    format_version: int = FORMAT_VERSION

    def save(self, file: Path) -> None:
        with atomic_write(file) as opened:
            opened.write(json.dumps(asdict(self)).encode())

    def check_continues(self, file: Path, output: Path) -> None:
        try:
            stored = json.loads(file.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UsageError(f"{output} was started by a newer meme-models. Upgrade to resume it.")
            if stored["format_version"] < FORMAT_VERSION:
                raise UsageError(
                    f"{output} was started by meme-models 0.1.0, whose rows have other columns and whose "
                    "default is another model. Its rows still hold; score the rest into another --output."
                )
            earlier = RunRecord(list(stored["paths"]), dict(stored["options"]), stored["model_fingerprint"])
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{file} is damaged. Delete it to resume without its checks.") from None
        if earlier.model_fingerprint != self.model_fingerprint:
            raise UsageError(
                f"{output} was started with another model, or with other weights for this one, and the "
                "scores of two models do not compare. Choose another --output."
            )
        for option, value in earlier.options.items():
            if self.options.get(option) != value:
                raise UsageError(
                    f"{output} was started with {option} {'unset' if value is None else value}. "
                    "Resume it with the same, or choose another --output."
                )
        paths = set(self.paths)
        if missing := [path for path in earlier.paths if path not in paths]:
            raise UsageError(
                f"{output} was started with {missing[0]}. To resume, give that PATH as it is here."
            )


def fingerprint(folder: Path) -> str:
    """Changes when the model is trained again."""
    files = sorted([folder / "config.json", *folder.glob("*.safetensors")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
