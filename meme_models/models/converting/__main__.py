"""Put the int8 form of the default model's `picture` or `text` encoder in a folder of the cache."""

import logging
import sys
import warnings
from functools import partial
from pathlib import Path

from meme_models.common.errors import first_line
from meme_models.runtime import int8_cache


def _write(part: str, folder: Path) -> None:
    # Imported here, so that a process that is waiting for the cache's lock holds no torch.
    from meme_models.models.converting.networks import write_encoder

    write_encoder(part, folder)


def main(part: str, folder: Path) -> int:
    """Return the exit status. What went wrong is printed for the process that asked."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    try:
        int8_cache.fill(folder, partial(_write, part))
    except Exception as error:  # torch and ONNX Runtime each report a failed write in types of their own.
        print(first_line(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
