"""Any other image model of the hub, run by transformers on PyTorch with its own image processor, in float32."""

import math
import threading
from typing import Any

import numpy as np
from PIL import Image

from caplib.encoders.encoder import Encoder
from caplib.encoders.networks import in_batches_that_fit
from caplib.encoders.preprocessing import probe_photo
from caplib.encoders.specs import EncoderSpec
from caplib.encoders.tokens import TokenEncoder
from caplib.errors import CaplibError
from caplib.images import load_photo
from caplib.util import extras
from caplib.util.arrays import Floats


def build(spec: EncoderSpec, precision: str) -> Encoder:
    try:
        with extras.without_bars():
            network = _Network(spec)
            wide, tall = (network.load(probe_photo(*shape)) for shape in ((240, 320), (320, 240)))
            if wide.shape != tall.shape:
                raise _unfit(spec, "its input has the shape of each photo, and caplib needs one size for all")
            tokens, again = network.tokens(wide[None]), network.tokens(wide[None])
    except CaplibError:
        raise
    except Exception as error:  # of transformers, PyTorch, timm or the model's own class
        reason = str(error).strip().partition("\n")[0][:200]
        raise _unfit(spec, f"transformers cannot run it on a photo alone ({type(error).__name__}: {reason})") from error
    if not np.allclose(tokens, again, atol=1e-3):
        raise _unfit(spec, "it gives different features each time that it sees the same photo")
    batch = 64 if network.device == "cuda" else 8
    return TokenEncoder(
        spec=spec,
        key=spec.key,
        precision=precision,
        batch=batch,
        load=network.load,
        trunk_weights=sum(weight.numel() for weight in network.model.parameters()),
        trunk=in_batches_that_fit(lambda pixels, _: network.tokens(pixels), batch),
        width=tokens.shape[-1],
        network=network,
    )


class _Network:
    def __init__(self, spec: EncoderSpec) -> None:
        import torch
        import transformers

        folder, safely = spec.files.download(), {"trust_remote_code": False, "local_files_only": True}
        self.processor = transformers.AutoImageProcessor.from_pretrained(folder, **safely)
        config = transformers.AutoConfig.from_pretrained(folder, **safely)
        (getattr(config, "model_args", None) or {}).pop("num_classes", None)  # timm saves it; transformers refuses it
        whole, loading = transformers.AutoModel.from_pretrained(
            folder,
            config=config,
            use_safetensors=True,
            dtype=torch.float32,
            attn_implementation="eager",  # with the next, this keeps transformers from fetching code from the hub
            use_kernels=False,
            output_loading_info=True,
            **safely,
        )
        self.device = extras.torch_device()
        self.model = getattr(whole, "vision_model", whole).to(self.device).eval()
        self._one_at_a_time = threading.Lock()  # PyTorch uses every core by itself

        # transformers fills absent weights with random numbers. A classifier's checkpoint often has no pooling layer.
        ours = {id(weight) for weight in self.model.parameters()}
        absent = [
            name for name, weight in whole.named_parameters() if name in loading["missing_keys"] and id(weight) in ours
        ]
        if needed := [name for name in absent if "pooler" not in name and "mask_token" not in name]:
            raise _unfit(spec, f"its weights lack {needed[0]}")
        self.pools = not any("pooler" in name for name in absent)

    def load(self, photo: Any) -> Any:
        """The processor's output as (H, W, 3), which is already standardised."""
        prepared = self.processor(images=Image.fromarray(load_photo(photo, None)), return_tensors="pt")
        return prepared["pixel_values"][0].permute(1, 2, 0).numpy()

    def tokens(self, pixels: Any) -> Floats:
        import torch

        with self._one_at_a_time, torch.inference_mode():
            return self.forward(torch.from_numpy(pixels.copy()).to(self.device)).cpu().numpy()

    def forward(self, pixels: Any) -> Any:
        """From standardised pixels (B, H, W, 3) to tokens (B, 1 + R, D), both in PyTorch."""
        import torch

        output = self.model(pixel_values=pixels.permute(0, 3, 1, 2).contiguous(), return_dict=True)
        summary, regions = _summary_and_regions(output.last_hidden_state)
        pooled = getattr(output, "pooler_output", None)
        if self.pools and pooled is not None and pooled[0].numel() == regions.shape[-1]:
            summary = pooled.flatten(1)
        return torch.cat([summary[:, None], regions], dim=1)


def _summary_and_regions(states: Any) -> tuple[Any, Any]:
    """From maps, or from a square number of patches that may follow a class token and other special tokens."""
    if states.ndim == 4:
        states = (states.permute(0, 2, 3, 1) if states.shape[2] == states.shape[3] else states).flatten(1, 2)
    patches = math.isqrt(int(states.shape[1])) ** 2
    return states[:, 0] if states.shape[1] > patches else states.mean(dim=1), states[:, -patches:]


def _unfit(spec: EncoderSpec, reason: str) -> CaplibError:
    return CaplibError(f"{spec.name} cannot be an encoder: {reason}. Choose another image model.")
