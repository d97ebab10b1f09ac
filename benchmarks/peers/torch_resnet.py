"""ResNet-50 in eager PyTorch, channels last, with photos decoded on another thread."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from benchmarks.worker import Job

_BATCH = 8


class Bottleneck(nn.Module):
    def __init__(self, entering: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(entering, width, 1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = nn.Conv2d(width, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width)
        self.conv3, self.bn3 = nn.Conv2d(width, 4 * width, 1, bias=False), nn.BatchNorm2d(4 * width)
        shortcut = [nn.Conv2d(entering, 4 * width, 1, stride, bias=False), nn.BatchNorm2d(4 * width)]
        self.downsample = nn.Sequential(*(shortcut if entering != 4 * width else []))

    def forward(self, inputs: Any) -> Any:
        inner = self.bn2(self.conv2(self.bn1(self.conv1(inputs)).relu_())).relu_()
        return self.bn3(self.conv3(inner)).add_(self.downsample(inputs)).relu_()


class ResNet50(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1, entering = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), 64
        for stage, (blocks, width) in enumerate(zip((3, 4, 6, 3), (64, 128, 256, 512), strict=True), 1):
            first = Bottleneck(entering, width, 1 if stage == 1 else 2)
            entering = 4 * width
            rest = (Bottleneck(entering, width, 1) for _ in range(blocks - 1))
            self.add_module(f"layer{stage}", nn.Sequential(first, *rest))

    def forward(self, pixels: Any) -> Any:
        maps = nn.functional.max_pool2d(self.bn1(self.conv1(pixels)).relu_(), 3, 2, 1)
        for stage in range(1, 5):
            maps = self.get_submodule(f"layer{stage}")(maps)
        return maps.mean(dim=(2, 3), dtype=torch.float32)


def features(folder: Path, precision: str) -> Job:
    return _features(folder, precision, fold=False)


def folded_features(folder: Path, precision: str) -> Job:
    """With BatchNorm folded into the convolutions, as caplib does and tutorials do not."""
    return _features(folder, precision, fold=True)


def _features(folder: Path, precision: str, fold: bool) -> Job:
    model, kind = ResNet50().eval(), getattr(torch, precision)
    model.load_state_dict({k: w for k, w in load_file(folder / "resnet50.safetensors").items() if "fc." not in k})
    if fold:
        from torch.fx.experimental.optimization import fuse

        model = fuse(model)
    model = model.to(kind).to(memory_format=torch.channels_last)
    photos = sorted(folder.glob("*.jpg"))
    mean, deviation = 255 * torch.tensor([0.485, 0.456, 0.406]), 255 * torch.tensor([0.229, 0.224, 0.225])

    def load(start: int) -> Any:
        opened = (Image.open(photo).convert("RGB") for photo in photos[start : start + _BATCH])
        return np.stack([np.asarray(photo.resize((224, 224), Image.Resampling.BICUBIC)) for photo in opened])

    @torch.inference_mode()
    def job() -> tuple[int, Any]:
        with ThreadPoolExecutor(1) as pool:
            batches = (torch.from_numpy(pixels) for pixels in pool.map(load, range(0, len(photos), _BATCH)))
            found = torch.cat([model(((pixels - mean) / deviation).to(kind).permute(0, 3, 1, 2)) for pixels in batches])
        np.save(folder / "torch_features.npy", found.half().numpy())
        return len(photos), found[:12].tolist()

    return job
