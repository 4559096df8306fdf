"""Which memes keep their verdict in a screenshot: `python -m benchmarks.screenshots DATA [SEED]`."""

import random
import sys
from collections import Counter
from functools import partial
from itertools import cycle
from pathlib import Path

from meme_models.datasets.examples import Example
from meme_models.datasets.layouts import read_layout
from meme_models.evaluation.predictions import predict
from meme_models.models.model import load_model
from tests.support.pictures import encoded
from tests.support.screenshots import LAYOUTS, screenshot

EACH = 50


def main(root, seed):
    model, rng = load_model("fusion"), random.Random(seed)
    memes = [
        *read_layout(root / "multi3hate")["validation"],
        *read_layout(root / "religious-hate")["validation"],
        *read_layout(root / "religious-hate")["train"][:220],
        *read_layout(root / "wild-harmless")["train"][::20],
    ]
    rng.shuffle(memes)
    judged = list(zip(memes, predict(model, memes).verdicts.tolist(), strict=True))
    flagged, others = ([one for one in judged if (one[1] == "hateful") == side] for side in (True, False))
    chosen = list(zip(flagged[:EACH] + others[:EACH], cycle(LAYOUTS), strict=False))
    shots = [
        encoded(screenshot(meme.picture().image, layout, rng.random()), "JPEG", quality=90)
        for (meme, _), layout in chosen
    ]
    after = predict(
        model, [Example("screenshot", partial(bytes, shot), 0) for shot in shots]
    ).verdicts.tolist()
    changes = [
        (layout.__name__, before, now, meme.name)
        for ((meme, before), layout), now in zip(chosen, after, strict=True)
        if before != now
    ]
    print(*changes, sep="\n")
    print(f"{len(chosen) - len(changes)} of {len(chosen)} keep it; {len(flagged[:EACH])} were flagged.")
    print(Counter(change[1:3] for change in changes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)
