"""DINOv2: a vision transformer that learned from photos without labels. Its vector is the class token."""

import math
from typing import Any

import cv2
import numpy as np
from keras import ops

from caplib.encoders.encoder import Encoder
from caplib.encoders.networks import Network, inputs, keras_hub_backbone
from caplib.encoders.specs import EncoderSpec
from caplib.encoders.tokens import vision_transformer
from caplib.training import devices


def build(spec: EncoderSpec, precision: str) -> Encoder:
    return vision_transformer(spec, precision, network(spec, devices.policy(precision)))


def network(spec: EncoderSpec, policy: str) -> Network:
    pixels, prepared = inputs(spec)
    backbone = keras_hub_backbone(spec, image_shape=pixels.shape[1:], dtype=policy)
    if spec.architecture.exact_positions and not backbone.embeddings.antialias_in_interpolation:
        _resize_positions(backbone.embeddings)
    tokens, block_inputs = backbone.embeddings(prepared), []
    for block in backbone.encoder.layers:
        block_inputs.append(tokens)
        tokens = block(tokens)
    tokens = ops.cast(backbone.layernorm(tokens), "float32")
    if registers := backbone.num_register_tokens:  # they stand between the class token and the patches
        tokens = ops.concatenate([tokens[:, :1], tokens[:, 1 + registers :]], axis=1)
    return Network(pixels, block_inputs, tokens)


def _resize_positions(embeddings: Any) -> None:
    """Fit the learned positions to our grid as PyTorch does. OpenCV has its bicubic kernel, and Keras has another."""
    learned, fitted = embeddings.position_embeddings.numpy()[0], embeddings.interpolated_position_embeddings
    old, new = math.isqrt(len(learned) - 1), math.isqrt(fitted.shape[1] - 1)
    shares = cv2.resize(np.eye(old, dtype="float32"), (old, new), interpolation=cv2.INTER_CUBIC)  # (new, old)
    grid = np.einsum("ih,jw,hwd->ijd", shares, shares, learned[1:].reshape(old, old, -1), optimize=True)
    fitted.assign(np.concatenate([learned[:1], grid.reshape(new * new, -1)])[None])
