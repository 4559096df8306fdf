"""`meme-models` with the real `spaces`, where "cuda" is the CPU.

That is no quicker than no GPU, so SIGUSR1 makes the server wait for it as long as it takes.
"""

import signal
import sys

import spaces.zero.torch
import torch

from meme_models.cli import main
from meme_models.runtime import zerogpu

move = torch.nn.Module.to
torch.nn.Module.to = lambda self, *to, **named: self if to == ("cuda",) else move(self, *to, **named)
spaces.zero.torch.init = spaces.zero.torch.move = lambda *_, **__: None
signal.signal(signal.SIGUSR1, lambda *_: setattr(zerogpu, "TIMEOUT_SECONDS", 300))
sys.exit(main(sys.argv[1:]))
