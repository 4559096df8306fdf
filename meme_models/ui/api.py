"""The `/score` endpoint for `gradio_client`."""

import json
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from meme_models.errors import MemeModelsError
from meme_models.reading.decode import UnreadableFile
from meme_models.scoring.catalogue import DEFAULT_MODEL
from meme_models.scoring.rows import failed_row
from meme_models.serving.options import parse_options
from meme_models.serving.service import Service
from meme_models.serving.visitors import visitor_of


def add_score_api(page: gr.Blocks, service: Service) -> None:
    async def score(
        image: gr.FileData, text: str | None = None, model: str = DEFAULT_MODEL
    ) -> dict[str, Any]:
        """Score one meme for hate. `text` replaces the caption. Returns the row of `meme-models score`."""
        path = image.get("path") if isinstance(image, dict) else None
        # Gradio notes each path for a clean-up that never comes, since no file is there.
        for noted in page.temp_file_sets:
            noted.discard(path)
        try:
            file = service.uploads.take(path)
            options = parse_options(json.dumps({"text": text, "model": model}))
            with service.scoring.place(visitor_of(LocalContext.request.get().request)):
                row = (await service.score(file, options)).row
        except UnreadableFile as error:
            row = failed_row(None, model, str(error))
        except MemeModelsError as error:
            raise gr.Error(str(error), print_exception=False) from None
        # The client takes any object with a string in `path` for a file, and tries to download it.
        return {**row, "path": None}

    # The service has its own queue, which answers "busy" when it is full.
    gr.api(score, api_name="score", concurrency_limit=None)
