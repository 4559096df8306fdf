"""A frozen BERT, averaged over tokens."""

import threading
from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModel, AutoTokenizer
from transformers.modeling_outputs import BaseModelOutput

from meme_models.models.config import EncoderSpec
from meme_models.models.encoders.base import TextEncoder, padded
from meme_models.models.encoders.download import transformers_folder
from meme_models.reading.language.detection import spelling_language
from meme_models.reading.language.plain_text import plain_caption

# A tokenizer changes its own settings as it is called, and fails if another thread is using it.
_tokenizing = threading.Lock()


class BertText(TextEncoder):
    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        folder = transformers_folder(spec)
        self.tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self.network = AutoModel.from_pretrained(folder, trust_remote_code=False, weights_only=True)
        self.blocks = {"sentence": self.network.config.hidden_size}

    def tokens(self, text: str) -> list[int]:
        # JSON and a shell can both hand over half of a character, which the tokenizer refuses.
        text = text.encode(errors="replace").decode()
        with _tokenizing:
            return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids

    def forward(self, captions: Sequence[list[int]], pictures: Tensor) -> Tensor:
        captions = [tokens[: self.tokenizer.model_max_length - 2] for tokens in captions]
        rows = [[self.tokenizer.cls_token_id, *tokens, self.tokenizer.sep_token_id] for tokens in captions]
        ids, mask = padded(rows, self.tokenizer.pad_token_id, self.network.device)
        return mean_state(self.network(input_ids=ids, attention_mask=mask), mask)


class SentenceText(BertText):
    """A sentence encoder. It takes a caption in its plain spelling, and gives a unit vector."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        self.blocks = {"sentence-embedding": self.network.config.hidden_size}

    def tokens(self, text: str) -> list[int]:
        return super().tokens(plain_caption(text, spelling_language(text)))

    def forward(self, captions: Sequence[list[int]], pictures: Tensor) -> Tensor:
        return normalize(super().forward(captions, pictures), dim=1)


def mean_state(output: BaseModelOutput, mask: Tensor) -> Tensor:
    """Average a transformer's last hidden states over the tokens that are not padding."""
    return (output.last_hidden_state * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
