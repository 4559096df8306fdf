import json
import shutil

from meme_models.models.registry import model_folder


def model_copy(folder, of="fusion", **changes):
    """A shipped model in a folder of the user's own, with these changes to its config."""
    shutil.copytree(model_folder(of), folder)
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    return folder
