"""BERTScore and CLIPScore against their reference packages. A tiny random CLIP stands in for the published one."""

from functools import partial

import numpy as np
import pytest
from made_up_study import TOP, lay_out, study_file
from PIL import Image
from pypdf import PdfReader

from caplib.data.samples import sample_photos
from caplib.evaluation.metrics import Texts
from caplib.evaluation.model_metrics import bert_score, clip_score
from caplib.evaluation.results import load_results

pytestmark = pytest.mark.slow
torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

CAPTIONS = ["A dog runs on the grass.", "two Buses, parked", "Un niño come.", "a"]
REFERENCES = [
    ["A brown dog is running outside.", "The puppy plays."],
    ["Two red buses are parked by the road."],
    ["Un niño come una manzana.", "A child eats.", "Lunch"],
    ["A cat."],
]


@pytest.mark.parametrize(
    ("model", "layer"), [("distilbert/distilbert-base-uncased", 5), ("FacebookAI/roberta-base", 10)]
)
def test_bertscore_equals_its_authors_package(model, layer, monkeypatch):
    package = pytest.importorskip("bert_score")
    if "roberta" in model:  # the package asks for a space before the first word in a way that transformers 5 ignores
        encode = package.utils.sent_encode
        monkeypatch.setattr(package.utils, "sent_encode", lambda tokenizer, text: _spaced(encode, tokenizer, text))
    _, _, expected = package.score(CAPTIONS, REFERENCES, model_type=model, num_layers=layer)
    ours = bert_score(model).per_photo(Texts([*CAPTIONS, ""], [*REFERENCES, ["A cat."]], "en"))
    np.testing.assert_allclose(ours, [*expected.tolist(), 0], atol=1e-4)


def _spaced(encode, tokenizer, text):
    return tokenizer.encode(f" {text.strip()}") if text.strip() else encode(tokenizer, text)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    folder, letters = tmp_path_factory.mktemp("tiny-clip"), [chr(code) for code in range(33, 127)]
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(vocab={token: n for n, token in enumerate(tokens)}, merges=[])
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32})
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    words = sizes | {"vocab_size": len(tokens), "bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1}
    vision = sizes | {"image_size": 32, "patch_size": 16}
    torch.manual_seed(1)
    config = transformers.CLIPConfig(text_config=words, vision_config=vision, projection_dim=4)
    model = transformers.CLIPModel(config)
    model.text_projection.weight.data *= -1  # so that most cosines are positive
    model.save_pretrained(folder)
    transformers.CLIPProcessor(images, tokenizer).save_pretrained(folder)
    return folder


def _vectors(method, *arguments):
    return method(*arguments).pooler_output


def test_clipscore_equals_torchmetrics_on_the_published_prompt_and_scale(clip):
    reference = pytest.importorskip("torchmetrics.functional.multimodal.clip_score")
    photos = [sample_photos()[name] for name in ("cat", "coffee", "rocket", "astronaut")] * 3
    captions = [caption for caption in ("a cat", "A cup of coffee.", "two rockets!") for _ in range(4)]
    model, processor = (kind.from_pretrained(clip) for kind in (transformers.CLIPModel, transformers.CLIPProcessor))
    for name in ("get_image_features", "get_text_features"):  # since transformers 5, these give more than the vectors
        setattr(model, name, partial(_vectors, getattr(model, name)))

    def loaded():
        return model, processor

    expected = []
    for photo, caption in zip(photos, captions, strict=True):
        pixels = torch.tensor(np.array(Image.open(photo).convert("RGB"))).permute(2, 0, 1)
        expected.append(2.5 * reference.clip_score(pixels, f"A photo depicts {caption}", loaded).item() / 100)
    assert len(set(expected)) > 3, "the random model must tell the pairs apart"
    np.testing.assert_allclose(
        clip_score(clip).per_photo(Texts(captions, [], "en", tuple(photos))), expected, atol=1e-4
    )


def test_a_study_asks_for_all_three(caplib, clip, tmp_path):
    folder = lay_out(tmp_path / "data")
    bert = '{ name = "BERTScore", model = "distilbert/distilbert-base-uncased" }'
    metrics = f'metrics = ["SigLIPScore", {bert}, {{ name = "CLIPScore", model = "{clip.as_posix()}" }}]\n'
    systems = '[systems.right]\npredictions = "right.json"\n[systems.wrong]\npredictions = "wrong.json"\n'
    assert caplib("study", study_file(folder, systems, TOP + metrics), "--out", tmp_path / "out")[0] == 0
    results = load_results(tmp_path / "out" / "results")
    assert (
        results["right"].facts["BERTScore"] == pytest.approx(1, abs=1e-4) and results["wrong"].facts["BERTScore"] < 0.99
    )
    assert all(results["wrong"].interval(key).high is not None for key in ("SigLIPScore", "CLIPScore"))
    paper = "".join(page.extract_text() for page in PdfReader(tmp_path / "out" / "report" / "report.pdf").pages)
    assert "tiny-clip" in paper.replace("\n", "") and "BERTScore" in paper
