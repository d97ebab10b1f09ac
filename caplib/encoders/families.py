"""The families of encoders, each recognised from a model's config.json. None of it needs Keras.

To add a family, write a module beside this one with `build(spec, precision)`, and a function here that describes it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from caplib.config.language_models import SMOLVLM_TYPES
from caplib.encoders.preprocessing import Preprocessing, from_timm, from_transformers
from caplib.errors import CaplibError
from caplib.store.model_files import CONFIG, PROCESSORS, Files

Settings = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class TunedPart:
    """What fine-tuning trains below its two new layers, and the sizes that follow from that.

    The words are for diagrams: `frozen` is the trunk, `trained` the convolutions above it, and `replaced` the layers
    that the new ones stand in for. Where `trained` is empty, the new layers learn from the frozen vector.
    """

    frozen: str = "all layers"
    trained: str = ""
    replaced: str = ""
    trunk_values: int  # cached for each picture
    entering: int  # values that enter the new layers
    weights: int = 0  # of the trained convolutions


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """A network gives a vector of `width` values, and maps of `grid` by `grid` regions with `map_width` values each."""

    family: str  # the module of caplib.encoders that builds it
    preprocessing: Preprocessing | None  # None: the family's own library prepares the photos
    width: int
    grid: int | None  # None: known only once the network runs
    map_width: int
    tuning: TunedPart
    operations: float  # for one photo, roughly
    block_inputs: tuple[int, ...] = ()  # the values that enter each block, if the module has a `network` to cut
    packages: tuple[str, ...] = ()  # that it needs beyond caplib's own
    exact_positions: bool = True  # False keeps keras-hub's own resizing of the position embeddings


def untunable(family: str, preprocessing: Preprocessing | None, width: int, grid: int | None) -> Architecture:
    """Fine-tuning on classes changes nothing of it."""
    tuning = TunedPart(trunk_values=width, entering=width)
    operations = 12 * 24 * width**2 * (grid or 14) ** 2  # as in a vision transformer of twelve blocks
    return Architecture(
        family=family,
        preprocessing=preprocessing,
        width=width,
        grid=grid,
        map_width=width,
        tuning=tuning,
        operations=operations,
    )


def transformer(family: str, preprocessing: Preprocessing | None, width: int, grid: int, blocks: int) -> Architecture:
    return replace(untunable(family, preprocessing, width, grid), block_inputs=(grid**2 * width,) * blocks)


# The convolutions in each of the five blocks.
VGG_BLOCKS = {"vgg11": (1, 1, 2, 2, 2), "vgg13": (2, 2, 2, 2, 2), "vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}
# The width of the last stage, and the weights in it.
_RESNETS = {"resnet18": (512, 8_400_000), "resnet26": (2048, 10_500_000), "resnet34": (512, 13_100_000)}
_RESNETS |= dict.fromkeys(("resnet50", "resnet101", "resnet152"), (2048, 15_000_000))
# The residual blocks in each of the four stages.
_RESNET_BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet26": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}
_RESNET_BLOCKS |= {"resnet50": (3, 4, 6, 3), "resnet101": (3, 4, 23, 3), "resnet152": (3, 8, 36, 3)}
# What transformers assumes where a SigLIP's config.json is silent.
_SIGLIP = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "image_size": 224, "patch_size": 16}
_SIGLIP |= {"num_channels": 3}


def vgg(architecture: str, preprocessing: Preprocessing, family: str = "vgg") -> Architecture:
    """The thesis freezes VGG16 up to block4_conv1: twelve layers, counting the input and the pooling layers."""
    blocks = VGG_BLOCKS[architecture]
    tuning = TunedPart(
        frozen=f"first {sum(blocks[:3]) + 5} layers",
        trained="other convolutions",
        replaced="fc1, fc2",
        trunk_values=28 * 28 * 512,
        entering=7 * 7 * 512,
        weights=(sum(blocks[3:]) - 1) * 9 * 512**2,
    )
    return Architecture(
        family=family,
        preprocessing=preprocessing,
        width=4096,
        grid=7,
        map_width=512,
        tuning=tuning,
        operations=2.4e9 * sum(blocks),
    )


def resnet(architecture: str, preprocessing: Preprocessing) -> Architecture:
    (width, weights), cut, grid = _RESNETS[architecture], -(-preprocessing.side // 16), -(-preprocessing.side // 32)
    tuning = TunedPart(
        frozen="stages 1 to 3",
        trained="stage 4, pooled",
        trunk_values=cut * cut * width // 2,
        entering=width,
        weights=weights,
    )
    stages = zip(_RESNET_BLOCKS[architecture], (8, 4, 2, 1), strict=True)  # each halves the size of the maps
    outputs = [factor * grid**2 * width for blocks, factor in stages for _ in range(blocks)]
    return Architecture(
        family="resnet",
        preprocessing=preprocessing,
        width=width,
        grid=grid,
        map_width=width,
        tuning=tuning,
        operations=500 * weights,
        block_inputs=(64 * (8 * grid) ** 2, *outputs[:-1]),
    )


def siglip_settings(config: Settings) -> Settings:
    """Those of the image tower."""
    return {"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6, **_SIGLIP, **config.get("vision_config", config)}


def siglip_text_settings(config: Settings) -> Settings:
    return {"layer_norm_eps": 1e-6, **_SIGLIP, **config.get("text_config", {})}


def _is_altered(config: Settings) -> bool:
    """Whether a timm model was built with other arguments than its name implies. Its classifier does not matter."""
    usual = {"in_chans": 3, "global_pool": "avg"}
    arguments = config.get("model_args") or {}
    return any(usual.get(name) != value for name, value in arguments.items() if name != "num_classes")


def _timm_vgg(config: Settings, processor: Settings) -> Architecture | None:
    if config.get("architecture") not in VGG_BLOCKS or _is_altered(config):
        return None
    preprocessing = from_timm(processor)
    return vgg(config["architecture"], preprocessing) if preprocessing and preprocessing.side == 224 else None


def _timm_resnet(config: Settings, processor: Settings) -> Architecture | None:
    if config.get("architecture") not in _RESNETS or _is_altered(config) or "model_type" in config:
        return None
    preprocessing = from_timm(processor)
    return resnet(config["architecture"], preprocessing) if preprocessing else None


def _dinov2(config: Settings, processor: Settings) -> Architecture | None:
    if config.get("model_type") not in ("dinov2", "dinov2_with_registers"):
        return None
    usual = {"hidden_act": "gelu", "layer_norm_eps": 1e-6, "qkv_bias": True, "num_channels": 3}  # keras-hub's are fixed
    preprocessing = from_transformers(processor)
    if not preprocessing or any(config.get(key, value) != value for key, value in usual.items()):
        return None
    grid = preprocessing.side // config["patch_size"]
    return transformer("dinov2", preprocessing, config["hidden_size"], grid, config["num_hidden_layers"])


def _siglip(config: Settings, processor: Settings) -> Architecture | None:
    if config.get("model_type") not in ("siglip", "siglip_vision_model"):
        return None
    tower, preprocessing = siglip_settings(config), from_transformers(processor)
    usual = tower["hidden_act"] == "gelu_pytorch_tanh" and tower.get("vision_use_head", True)
    if not (usual and preprocessing and (preprocessing.side, 3) == (tower["image_size"], tower["num_channels"])):
        return None
    grid = tower["image_size"] // tower["patch_size"]
    return transformer("siglip", preprocessing, tower["hidden_size"], grid, tower["num_hidden_layers"])


def _smolvlm(config: Settings, processor: Settings) -> Architecture | None:
    """It sees the whole photo as one square tile, as transformers does with `do_image_splitting=False`."""
    if config.get("model_type") not in SMOLVLM_TYPES:
        return None
    tower = siglip_settings(config)
    tile = {"size": dict.fromkeys(("height", "width"), tower["image_size"])}
    preprocessing, patches = from_transformers({**processor, **tile}), tower["image_size"] // tower["patch_size"]
    network = untunable(
        "smolvlm", preprocessing, config["text_config"]["hidden_size"], patches // config.get("scale_factor", 2)
    )
    for_patch = 24 * tower["hidden_size"] ** 2 + 4 * patches**2 * tower["hidden_size"]
    blocks = tower["num_hidden_layers"]
    block_inputs = (patches**2 * tower["hidden_size"],) * blocks
    return replace(network, operations=blocks * patches**2 * for_patch, block_inputs=block_inputs)


def _any_other(config: Settings, processor: Settings) -> Architecture:
    """Run by transformers. Its width here serves only to plan the disk, and is a guess where the config has none."""
    tower = config.get("vision_config", config)
    width = tower.get("hidden_size") or tower.get("num_features") or tower.get("hidden_sizes", [2048])[-1]
    packages = ("torch", "transformers", *(["timm"] if "pretrained_cfg" in config else []))
    return replace(untunable("pytorch", None, width, grid=None), packages=packages, operations=35e9)


_IN_KERAS = (_timm_vgg, _timm_resnet, _dinov2, _siglip, _smolvlm)


def describe(files: Files) -> Architecture:
    """Read a model's small files, and refuse it unless it is an image model that runs without code of its own."""
    config = files.settings(CONFIG)
    _refuse_code(files, config)
    try:
        processor = config.get("pretrained_cfg") or _image_processor(files, config)
        in_keras = (family(config, processor) for family in _IN_KERAS)
        return next(filter(None, in_keras), None) or _any_other(config, processor)
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise CaplibError(
            f"The settings of the encoder {files} are incomplete or damaged ({type(error).__name__}: {error}). "
            "Download or save the model again."
        ) from error


def stated_preprocessing(files: Files) -> Preprocessing | None:
    """What a model's own image processor does, if `Preprocessing` can express that."""
    config = files.settings(CONFIG)
    if "pretrained_cfg" in config:
        return from_timm(config["pretrained_cfg"])
    return from_transformers(_image_processor(files, config))


def _image_processor(files: Files, config: Settings) -> Settings:
    found = files.settings(*PROCESSORS)
    processor = found.get("image_processor", found)
    _refuse_code(files, processor)
    if {"image_processor_type", "image_mean", "size"} & set(processor):
        return processor
    if {"image_size", "num_channels", "vision_config"} & set(config):
        raise CaplibError(
            f"The encoder {files} has no {PROCESSORS[0]}, which says how to prepare photos for it. Save its image "
            "processor beside it, or choose another model."
        )
    raise CaplibError(
        f"{files} is not an image model: its type is {config.get('model_type', 'not stated')}, and it takes no photos. "
        "Name an image model, such as facebook/dinov2-base."
    )


def _refuse_code(files: Files, settings: Settings) -> None:
    if {"auto_map", "registered_name"} & set(settings):  # classes to import, for transformers and for Keras
        raise CaplibError(
            f"The encoder {files} needs remote code, that is, Python classes of its own, and caplib never runs that. "
            "Choose another model or, in Python, load it yourself and pass a function as the encoder."
        )
