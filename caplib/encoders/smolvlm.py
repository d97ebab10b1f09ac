"""SmolVLM's image tower and connector. Its regions are the tokens that SmolVLM's language model reads."""

from keras import layers

from caplib.encoders.encoder import Encoder
from caplib.encoders.families import siglip_settings
from caplib.encoders.networks import Network, inputs, with_mean
from caplib.encoders.siglip import Tower
from caplib.encoders.specs import EncoderSpec
from caplib.encoders.tokens import vision_transformer
from caplib.store.model_files import CONFIG, Checkpoint
from caplib.training import devices


def build(spec: EncoderSpec, precision: str) -> Encoder:
    return vision_transformer(spec, precision, network(spec, devices.number_format(precision)))


def network(spec: EncoderSpec, policy: str) -> Network:
    weights, settings = Checkpoint(spec.files.weight_files(), "model.vision_model."), spec.files.settings(CONFIG)
    tower = Tower(weights, siglip_settings(settings), policy)
    pixels, prepared = inputs(spec)
    patches = tower.norm(tower.blocks(tower.embed_patches(prepared)), "post_layernorm")  # (B, patches, D)

    # The pixel shuffle: each square of patches becomes one long vector, so that a photo takes few tokens.
    side, square = spec.architecture.grid, settings.get("scale_factor", 2)
    assert side is not None
    rows = layers.Reshape((side, square, side, -1))(patches)  # (B, side, square, side, square * D)
    shuffled = layers.Reshape((side * side, -1))(layers.Permute((1, 3, 2, 4))(rows))

    kernel = weights["model.connector.modality_projection.proj.weight"].T
    connector = layers.Dense(kernel.shape[1], use_bias=False, kernel_initializer="zeros")
    regions = connector(shuffled)  # (B, side * side, the language model's width)
    connector.set_weights([kernel])
    return Network(pixels, tower.block_inputs, with_mean(regions))
