"""A text transformer fine-tuned on hate speech."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from meme_models.models.config import ATTACKS, TARGETS, EncoderSpec
from meme_models.models.encoders import adapters
from meme_models.models.encoders.base import HATE_LOGITS, WINDOW, Windowed, padded, prompt_shares, zero_linear
from meme_models.models.encoders.bert import BertText, mean_state

SCENE_WORDS = 2
_POSITIONS = "encoder.rel_embeddings.weight"


def _with_near_positions(network: PreTrainedModel) -> PreTrainedModel:
    """Cut DeBERTa down to the 134 relative positions that a window can reach, from 512, to save time.

    Near positions are not bucketed, so it gives the same numbers.
    """
    reach, config, weights = WINDOW + SCENE_WORDS + 3, deepcopy(network.config), network.state_dict()
    config.update({"position_buckets": -1, "max_relative_positions": reach})
    middle = len(weights[_POSITIONS]) // 2
    weights[_POSITIONS] = weights[_POSITIONS][middle - reach : middle + reach]
    return type(network).from_pretrained(None, config=config, state_dict=weights, dtype=torch.float32)


class HateText(Windowed, BertText):
    """Encodes a caption as hate logits and an embedding. Its outputs are zero until `load_tuned`.

    Data sets draw the line of hate in different places, so each has a logit: a shared one plus its offset.
    """

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        self.is_multilingual = bool(spec.languages)
        self.network.float()  # Some are stored in fp16.
        if self.network.config.model_type == "deberta-v2":
            self.network = _with_near_positions(self.network)
        self.width = self.network.config.hidden_size
        self.shared, self.offsets = zero_linear(self.width, 1), zero_linear(self.width, HATE_LOGITS)
        self.blocks = {"hate-logits": HATE_LOGITS, "hate-embedding": self.width}

    def plain_tokens(self, text: str) -> list[int]:
        return BertText.tokens(self, text)

    def load_tuned(self, tuned: Mapping[str, Tensor]) -> None:
        """Load the tuned output layers, and merge the tuned adapters into the transformer."""
        for key, parameter in self.named_parameters():
            if not key.startswith("network."):
                if parameter.numel() and parameter.shape != tuned[key].shape:
                    raise ValueError(f"{key} has the wrong shape")
                parameter.data = tuned[key].float()
        adapters.merge(self, tuned)

    def scenes(self, pictures: Tensor) -> Tensor:
        return pictures[:, :0]

    def features(self, captions: Sequence[list[int]], scenes: Tensor) -> Tensor:
        start, end = self.marks()
        rows = [[*start, *tokens, *end] for tokens in captions]
        return self.features_of_ids(*padded(rows, self.tokenizer.pad_token_id, self.network.device), scenes)

    def marks(self) -> tuple[list[int], list[int]]:
        """Give the special token ids that go before and after a caption's own."""
        return [self.tokenizer.cls_token_id], [self.tokenizer.sep_token_id]

    def features_of_ids(self, ids: Tensor, mask: Tensor, scenes: Tensor) -> Tensor:
        """Give the logits and the embedding for each row of padded token ids."""
        states = self.network(inputs_embeds=self._embed_tokens(ids, scenes), attention_mask=mask)
        embedding = nn.functional.layer_norm(mean_state(states, mask), [self.width])
        return torch.cat([self._logits(embedding), embedding], dim=1)

    def _embed_tokens(self, ids: Tensor, scenes: Tensor) -> Tensor:
        return self.network.get_input_embeddings()(ids)

    def _logits(self, embedding: Tensor) -> Tensor:
        return self.shared(embedding) + 0.3 * self.offsets(embedding)


class PicturedHateText(HateText):
    """Reads "<what the picture shows>: <caption>", and also says whom the caption attacks, and how.

    What the picture shows is two made-up words: the embeddings of each scene's own two, blended by how
    much the picture looks like that scene. It goes nowhere but into the transformer.
    """

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        self.harms = zero_linear(self.width, len(TARGETS) + len(ATTACKS))
        self.scene_prompts = nn.Parameter(torch.empty(0))
        self.scene_words = nn.Parameter(torch.empty(0))
        self.blocks = {
            "hate-logits": HATE_LOGITS,
            "targets": len(TARGETS),
            "attacks": len(ATTACKS),
            "hate-embedding": self.width,
        }
        self._colon = self.tokens("we: b")[1]

    def load_tuned(self, tuned: Mapping[str, Tensor]) -> None:
        prompts, words = tuned["scene_prompts"], tuned["scene_words"]
        if prompts.ndim != 2 or words.shape != (len(prompts), SCENE_WORDS, self.width):
            raise ValueError("the scenes have the wrong shape")
        super().load_tuned(tuned)

    def scenes(self, pictures: Tensor) -> Tensor:
        return prompt_shares(pictures.to(self.scene_prompts.device), self.scene_prompts)

    def marks(self) -> tuple[list[int], list[int]]:
        start, end = super().marks()
        return [*start, *[self.tokenizer.pad_token_id] * SCENE_WORDS, self._colon], end

    def _embed_tokens(self, ids: Tensor, scenes: Tensor) -> Tensor:
        words = super()._embed_tokens(ids, scenes)
        shown = torch.einsum("ns,swd->nwd", scenes.to(words), self.scene_words).to(words)
        return torch.cat([words[:, :1], shown, words[:, 1 + SCENE_WORDS :]], dim=1)

    def _logits(self, embedding: Tensor) -> Tensor:
        return torch.cat([super()._logits(embedding), self.harms(embedding)], dim=1)
