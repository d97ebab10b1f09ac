"""The language decoder and SmolVLM's encoder against transformers, with the published weights."""

import numpy as np
import pytest
from keras import ops
from PIL import Image

from caplib import Captioner
from caplib.config import LanguageConfig
from caplib.config.language_models import PROMPT
from caplib.data.samples import sample_photos
from caplib.decoders import LanguageDecoder
from caplib.encoders import cache
from caplib.encoders.loading import load_encoder
from caplib.folders.untouched import starting_model
from caplib.vision_language import VisionLanguageModel

pytestmark = pytest.mark.slow
torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
CAPTION = "A café's cat, asleep."


def test_smolvlms_features_logits_and_caption_are_those_of_transformers():
    folder, start = VisionLanguageModel(SMOLVLM).download(), starting_model(SMOLVLM)
    processor = transformers.AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    theirs = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": PROMPT}]}
    prompt, photo = processor.apply_chat_template([turn], add_generation_prompt=True), sample_photos()["cat"]
    asked, answered = (
        processor(text=text, images=[Image.open(photo)], return_tensors="pt")
        for text in (prompt, f"{prompt} {CAPTION}")
    )
    with torch.no_grad():
        wanted = theirs(**answered)
        written = theirs.generate(**asked, max_new_tokens=48, do_sample=False)[0, asked["input_ids"].shape[1] :]
    regions = wanted.image_outputs.pooler_output[0].numpy().reshape(1, 8, 8, -1)

    encoder = load_encoder(*start.encoder, precision="float32")
    pixels = (asked["pixel_values"][0].permute(0, 2, 3, 1).numpy() + 1) * 127.5
    same_pixels, own_pixels = encoder.finish(encoder.frozen_output(pixels)), cache.encode([encoder], [photo])[0]
    assert np.linalg.norm(same_pixels - regions) < 2e-3 * np.linalg.norm(regions)
    assert np.linalg.norm(own_pixels - regions) < 0.15 * np.linalg.norm(regions)  # transformers resizes twice

    ours = Captioner.load(start.path)
    tokens = np.array([ours.vocabulary.encode_caption(CAPTION)[:-1]], "int32")
    logits = ops.convert_to_numpy(ours.decoder((regions, tokens)))
    np.testing.assert_allclose(logits, wanted.logits[:, -tokens.shape[1] :].numpy(), atol=2e-3)
    assert ours.caption_features(regions) == [processor.decode(written, skip_special_tokens=True).strip()]


def test_smollm2s_logits_are_those_of_transformers():
    config = LanguageConfig(side=2, connector=False)
    model, rng = config.language_model, np.random.default_rng(0)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(model.files.download(), dtype=torch.float32)
    (before, after), photo, caption = (
        model.prompt(),
        rng.integers(100, 9000, 4),
        model.vocabulary("en").encode([CAPTION]),
    )
    with torch.no_grad():
        wanted = theirs(torch.tensor([[*before, *photo, *after, *caption[1:]]])).logits[:, -len(caption) :].numpy()
    features = theirs.get_input_embeddings().weight.detach().numpy()[photo].reshape(1, 2, 2, -1)  # four words
    logits = LanguageDecoder(config, np.ones((1, 1)), features.shape[-1])((features, np.array([caption], "int32")))
    np.testing.assert_allclose(ops.convert_to_numpy(logits), wanted, atol=2e-3)
