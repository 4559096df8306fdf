"""An ImageNet network's last hidden layer, through timm."""

import timm
from huggingface_hub import hf_hub_download
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d
from torchvision.transforms import Normalize

from meme_models.models.config import PictureSpec
from meme_models.models.encoders.base import PictureEncoder
from meme_models.models.encoders.origins import WEIGHTS, repository

GRID_ROWS = 3


def _name_for_timm(spec: PictureSpec) -> str:
    """Download a pinned encoder's files, and give the name under which timm finds them."""
    if spec.revision is None:
        return spec.name
    # Fetched first: timm would send the token, and take pickled weights from a commit that has no others.
    for file in (WEIGHTS, "config.json"):
        hf_hub_download(repository(spec), file, revision=spec.revision, token=False)
    return f"hf-hub:{repository(spec)}@{spec.revision}"


class ImageNetPicture(PictureEncoder):
    def __init__(self, spec: PictureSpec) -> None:
        super().__init__()
        self.network = timm.create_model(_name_for_timm(spec), pretrained=True, num_classes=0)
        self.blocks = {"imagenet-picture": self.network.head_hidden_size}
        self.standardise = Normalize(self.network.pretrained_cfg["mean"], self.network.pretrained_cfg["std"])

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(self.standardise(pixels))


class ImageNetGrid(ImageNetPicture):
    """The last feature map, averaged over each of `GRID_ROWS` bands from top to bottom."""

    def __init__(self, spec: PictureSpec) -> None:
        super().__init__(spec)
        self.blocks = {"imagenet-grid": GRID_ROWS * self.network.num_features}

    def forward(self, pixels: Tensor) -> Tensor:
        grid = self.network.forward_features(self.standardise(pixels))
        return adaptive_avg_pool2d(grid, (GRID_ROWS, 1)).transpose(1, 2).flatten(1)
