"""A frozen BERT, averaged over tokens."""

import threading
from collections.abc import Sequence

from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from meme_models.scoring.encoders.contract import TextEncoder, padded

# A tokenizer changes its own settings as it is called, and fails if another thread is using it.
_tokenizing = threading.Lock()


class BertText(TextEncoder):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.network = AutoModel.from_pretrained(name)

    def tokens(self, text: str) -> list[int]:
        # JSON and a shell can both hand over half of a character, which the tokenizer refuses.
        text = text.encode(errors="replace").decode()
        with _tokenizing:
            return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids

    def forward(self, captions: Sequence[list[int]]) -> Tensor:
        return self.pooled([tokens[: self.tokenizer.model_max_length - 2] for tokens in captions])

    def pooled(self, captions: Sequence[list[int]]) -> Tensor:
        rows = [[self.tokenizer.cls_token_id, *tokens, self.tokenizer.sep_token_id] for tokens in captions]
        ids, mask = padded(rows, self.tokenizer.pad_token_id, self.network.device)
        states = self.network(input_ids=ids, attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
