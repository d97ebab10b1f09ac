"""Each family against its reference implementation, with the real weights, from the photo's file to its features."""

import numpy as np
import pytest
from PIL import Image

from caplib.data.samples import sample_photos
from caplib.encoders import cache
from caplib.encoders.loading import load_encoder
from caplib.encoders.specs import View, encoder_spec
from caplib.errors import CaplibError

pytestmark = pytest.mark.slow
torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Wide, tall and small ones, with odd sides, so that a wrong crop shows."""
    folder, files = tmp_path_factory.mktemp("photos"), list(sample_photos().values())
    for number, size in enumerate([(333, 501), (150, 97)]):
        Image.open(files[number]).resize(size).save(folder / f"{number}.png")
    return [*files[:3], *sorted(folder.iterdir())]


def opened(photos):
    return [Image.open(photo).convert("RGB") for photo in photos]


def agree(name, photos, reference):
    """`reference` has a library's own preprocessing, and its network from those pixels to vectors and maps.

    From the files, the vectors must agree. Libraries round a resized pixel differently, and a few regions are very
    sensitive to that, so single regions are compared on the same pixels.
    """
    (prepare, network), spec = reference, encoder_spec(name)
    theirs = prepare(opened(photos))
    with torch.no_grad():
        vectors, maps = network(theirs)
        if steps := spec.architecture.preprocessing:
            ours = (np.stack([steps.load(photo) for photo in photos]) / 255 - steps.mean) / steps.deviation
            ours = torch.tensor(ours.transpose(0, 3, 1, 2), dtype=torch.float32)
            assert (ours - theirs).abs().mean(dim=(1, 2, 3)).max() * 255 * max(steps.deviation) < 0.25  # of 255 levels
            _, maps = network(ours)
    views = [View(spec), View(spec, "maps", maps.shape[1])]
    encoders = [load_encoder(spec, view.key, "float32") for view in views]
    assert (spec.architecture.width, spec.architecture.map_width) == (vectors.shape[-1], maps.shape[-1])
    assert spec.architecture.grid in (maps.shape[1], None)
    for pair in zip(cache.encode(encoders, photos), (vectors.numpy(), maps.numpy()), strict=True):
        found, wanted = (np.asarray(each, "float64").reshape(-1, each.shape[-1]) for each in pair)
        lengths = np.linalg.norm(found, axis=1), np.linalg.norm(wanted, axis=1)
        alive = lengths[1] > 0.01 * lengths[1].max()
        cosines = (found * wanted).sum(axis=1)[alive] / (lengths[0] * lengths[1])[alive]
        print(f"{name}: the least of {len(cosines)} cosines is {cosines.min():.6f}")
        assert cosines.min() > 0.999
        np.testing.assert_allclose(lengths[0][alive], lengths[1][alive], rtol=0.05)


def by_transformers(name, side=None, pooled=True):
    """With a `side` it gives patches, and without one maps."""
    folder = encoder_spec(name).files.download()
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder, use_kernels=False)

    def network(pixels):
        output = getattr(model, "vision_model", model)(pixel_values=pixels)
        vectors = output.pooler_output.flatten(1) if pooled else output.last_hidden_state[:, 0]
        return vectors, patches(output, side) if side else output.last_hidden_state.permute(0, 2, 3, 1)

    return lambda images: processor(images, return_tensors="pt").pixel_values, network


def by_timm(timm, model):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    def network(pixels):
        maps = model.eval().forward_features(pixels)
        return model.forward_head(maps, pre_logits=True), maps.permute(0, 2, 3, 1)

    return lambda images: torch.stack([transform(image) for image in images]), network


def patches(output, side):
    return output.last_hidden_state[:, -side * side :].reshape(-1, side, side, output.last_hidden_state.shape[-1])


@pytest.mark.parametrize(
    ("name", "side"),
    [("google/siglip-base-patch16-224", 14), ("facebook/dinov2-small", 16), ("facebook/dinov2-base", 16)],
)
def test_vision_transformers_agree_with_transformers(photos, name, side):
    assert encoder_spec(name).architecture.packages == ()
    agree(name, photos, by_transformers(name, side))


@pytest.mark.parametrize("name", ["timm/vgg16.tv_in1k", "timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"])
def test_convolutional_networks_agree_with_timm(photos, name):
    timm = pytest.importorskip("timm")
    assert encoder_spec(name).architecture.packages == ()
    model = timm.create_model(f"local-dir:{encoder_spec(name).files.download()}", pretrained=True).eval()
    agree(name, photos, by_timm(timm, model))


def test_dinov2_with_registers_and_swiglu_agrees_with_transformers(photos, tmp_path):
    """Small and with random weights, since the models that have both take 4.5 GB."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 518, "patch_size": 14}
    config = transformers.Dinov2WithRegistersConfig(**sizes, use_swiglu_ffn=True, initializer_range=0.1)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    transformers.BitImageProcessor(size={"shortest_edge": 256}).save_pretrained(tmp_path)
    assert encoder_spec(tmp_path).architecture.packages == ()
    agree(tmp_path, photos, by_transformers(tmp_path, 16))


def test_a_convolutional_network_through_transformers(photos):
    agree("microsoft/resnet-50", photos, by_transformers("microsoft/resnet-50"))


def test_a_classifier_without_a_pooling_layer_gives_its_class_token_and_nothing_random(photos):
    name = "google/vit-base-patch16-224"
    agree(name, photos, by_transformers(name, 14, pooled=False))


def test_another_timm_model_runs_through_transformers(photos, tmp_path):
    timm = pytest.importorskip("timm")
    torch.manual_seed(0)
    model = timm.create_model("convnext_atto").eval()
    timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
    agree(tmp_path, photos, by_timm(timm, model))


def test_a_model_of_photos_and_texts_gives_its_image_tower(photos, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.CLIPConfig(text_config=sizes, vision_config=sizes)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path, max_shard_size="1MB")
    transformers.CLIPImageProcessor().save_pretrained(tmp_path)
    agree(tmp_path, photos, by_transformers(tmp_path, 7))


@pytest.mark.parametrize(
    ("kind", "layers", "processor", "reason"),
    [
        ("vit_mae", 1, "ViTImageProcessor", "different features each time"),
        ("vit", 2, "ViTImageProcessor", "its weights lack"),
        ("vit", 1, "DetrImageProcessor", "one size for all"),
    ],
)
def test_models_that_would_give_wrong_features_are_refused(tmp_path, kind, layers, processor, reason):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(kind, num_hidden_layers=1, **sizes)
    ).save_pretrained(tmp_path)
    transformers.AutoConfig.for_model(kind, num_hidden_layers=layers, **sizes).save_pretrained(tmp_path)
    getattr(transformers, processor)().save_pretrained(tmp_path)
    with pytest.raises(CaplibError, match=reason):
        load_encoder(tmp_path)


def test_the_hubs_language_model_is_refused():
    with pytest.raises(CaplibError, match="not an image model: its type is gpt2"):
        encoder_spec("openai-community/gpt2")
