import json
import shutil

from meme_models.models.registry import DEFAULT_MODEL, model_folder
from meme_models.scoring.edits import apply_edits
from meme_models.scoring.options import ScoreOptions


def model_copy(folder, of=DEFAULT_MODEL, **changes):
    """A shipped model in a folder of the user's own, with these changes to its config."""
    shutil.copytree(model_folder(of), folder)
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    return folder


def edited(scorer, meme, text=None, struck=()):
    """A read meme with a typed caption and struck words, as this scorer's model gets it."""
    return apply_edits(meme, ScoreOptions.of(text, None, struck), scorer.model.lettering)
