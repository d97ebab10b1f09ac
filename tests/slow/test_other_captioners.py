"""Each family of vision-language model, as a tiny random model. The hub is a server on this computer."""

import json
import re
import shutil
from importlib.util import find_spec

import pytest
import tiny_captioners as tiny
from made_up_study import lay_out, study_file
from PIL import Image
from pypdf import PdfReader
from safetensors.numpy import load_file, save_file
from tiny_captioners import torch, transformers

from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.runs import answer_questions
from caplib.store import provenance
from caplib.store.model_files import HubFiles
from caplib.studies import read_study
from caplib.vision_language import VisionLanguageModel

pytestmark = pytest.mark.slow
FAMILIES = ("blip", "blip2", "git", "paligemma", "vit_gpt2", "llava")
PHOTOS = [sample_photos()[name] for name in ("cat", "astronaut", "coffee")]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {name: getattr(tiny, name)(tmp_path_factory.mktemp("tiny") / name) for name in FAMILIES}


@pytest.fixture(autouse=True)
def _in_float32_on_the_cpu(home, monkeypatch):
    monkeypatch.setattr(provenance, "has_bfloat16", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


def publish(hub, folder):
    return shutil.copytree(folder, hub.folder / "someone" / "captioner" / ("a" * 40))


def change(file, **settings):
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


def reference(family, folder, photo, text):
    """One photo's caption and its log probability, in the way that transformers documents for the family."""
    image = Image.open(photo).convert("RGB")
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    if family == "vit_gpt2":
        inputs = transformers.ViTImageProcessorPil.from_pretrained(folder)(image, return_tensors="pt")
    else:
        processor = transformers.AutoProcessor.from_pretrained(folder)
        inputs = processor(images=image, text=None if family == "git" else text, return_tensors="pt")
    if family == "git" and text:
        inputs["input_ids"] = torch.tensor(
            [[tokenizer.cls_token_id, *tokenizer.encode(text, add_special_tokens=False)]]
        )
    output = model.generate(
        **inputs, min_new_tokens=1, max_new_tokens=48, output_logits=True, return_dict_in_generate=True
    )
    written = output.sequences[0, -len(output.logits) :]
    total = sum(logits[0].log_softmax(0)[token].item() for logits, token in zip(output.logits, written, strict=True))
    caption = tokenizer.decode(output.sequences[0] if family in ("blip", "git") else written, skip_special_tokens=True)
    return " ".join(caption.split()), pytest.approx(total, abs=1e-2)


@pytest.mark.parametrize(
    ("family", "prompt", "text"),
    [
        ("blip", None, None),
        ("blip", "a photo of", "a photo of"),
        ("blip2", None, None),
        ("blip2", "a photo of", "a photo of"),
        ("git", None, None),
        ("git", "a photo of", "a photo of"),
        ("paligemma", None, "<image>caption en"),
        ("paligemma", "caption es", "<image>caption es"),
        ("vit_gpt2", None, None),
        ("llava", "the dog", "<image> the dog"),
    ],
)
def test_a_batch_gets_what_transformers_writes_for_each_photo_alone(models, family, prompt, text):
    found = [tuple(answers[0]) for answers in VisionLanguageModel(models[family], prompt).iter_captions(PHOTOS)]
    assert found == [reference(family, models[family], photo, text) for photo in PHOTOS]
    assert len(set(found)) == len(PHOTOS) and any(caption for caption, _ in found)


@pytest.mark.parametrize("family", ["blip", "git", "paligemma", "llava"])
def test_prompts_of_different_lengths_in_one_call_keep_their_photos(models, family, home):
    asked = list(zip(PHOTOS, ["two", "a photo of the red", "two"], strict=True))
    model = VisionLanguageModel(models[family])
    together = model.answer(asked)
    shutil.rmtree(home / "answers")
    assert together == [model.caption([photo], prompt)[0] for photo, prompt in asked]
    if family in ("blip", "git"):
        assert all(caption.startswith(prompt) for caption, (_, prompt) in zip(together, asked, strict=True))


def test_a_model_whose_weights_came_first_still_gets_its_other_files(models, hub):
    publish(hub, models["llava"])
    HubFiles("someone/captioner", "a" * 40).download()  # as fine-tuning does
    assert VisionLanguageModel("someone/captioner").caption(PHOTOS) == VisionLanguageModel(models["llava"]).caption(
        PHOTOS
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_the_command_downloads_a_model_and_gives_it_the_default_of_its_family(models, family, hub, caplib, home):
    publish(hub, models[family])
    code, out, _ = caplib("caption", *PHOTOS, "--model", "someone/captioner", "--json")
    hub.asked.clear()
    shutil.rmtree(home / "answers")
    captions = VisionLanguageModel("someone/captioner").caption(PHOTOS)
    assert (code, hub.asked) == (0, [])
    assert [entry["caption"] for entry in json.loads(out)] == captions
    assert captions == VisionLanguageModel(models[family]).caption(PHOTOS)


def test_an_answer_is_kept_for_one_model_prompt_and_length(models, monkeypatch):
    def captions():
        settings = [("blip", None, 48), ("blip", "two", 48), ("blip", None, 1), ("git", None, 48)]
        return [tuple(VisionLanguageModel(models[name], *rest).caption(PHOTOS)) for name, *rest in settings]

    first = captions()
    monkeypatch.setattr(transformers.GenerationMixin, "generate", lambda *_, **__: pytest.fail("asked again"))
    assert captions() == first and len(set(first)) == 4


def test_a_model_s_own_beams_and_penalties_are_not_used(models, tmp_path):
    folder = shutil.copytree(models["git"], tmp_path / "git")
    change(folder / "generation_config.json", num_beams=3, no_repeat_ngram_size=1, repetition_penalty=5.0)
    assert VisionLanguageModel(folder).caption(PHOTOS) == VisionLanguageModel(models["git"]).caption(PHOTOS)


@pytest.mark.parametrize(
    ("family", "config", "removed", "reason"),
    [
        ("blip", {"architectures": ["BlipForImageTextRetrieval"]}, None, "does not write about photos"),
        ("git", {"quantization_config": {"quant_method": "awq"}}, None, "is quantised"),
        ("llava", {"model_type": "newer"}, None, "does not know. Upgrade transformers"),
        ("llava", {"model_type": "newer", "auto_map": {"AutoConfig": "own.Config"}}, None, "needs its own code"),
        ("llava", {}, "chat_template.jinja", "has no chat template"),
        ("vit_gpt2", {}, "preprocessor_config.json", "Cannot load"),
        ("git", {}, "tokenizer.json", "has no tokenizer"),
    ],
)
def test_a_model_that_cannot_work_is_refused_before_its_weights(models, hub, refused, family, config, removed, reason):
    folder = publish(hub, models[family])
    change(folder / "config.json", **config)
    if removed:
        (folder / removed).unlink()
    assert reason in refused("caption", PHOTOS[0], "--model", "someone/captioner")
    with pytest.raises(CaplibError, match=reason):
        VisionLanguageModel("someone/captioner").download()
    assert hub.asked and not [path for path in hub.asked if "safetensors" in path]


@pytest.mark.skipif(find_spec("torchvision") is not None, reason="torchvision is installed")
def test_a_missing_package_is_named_before_the_weights(models, hub, refused):
    videos = {"video_processor_type": "LlavaOnevisionVideoProcessor"}
    settings = publish(hub, models["llava"]) / "processor_config.json"
    change(settings, processor_class="LlavaOnevisionProcessor", video_processor=videos)
    message = refused("caption", PHOTOS[0], "--model", "someone/captioner")
    assert "needs a package" in message and "torchvision" in message.lower()
    assert not [path for path in hub.asked if "safetensors" in path]


@pytest.mark.parametrize(
    ("family", "prompt", "reason"), [("vit_gpt2", "a photo of", "takes no prompt"), ("blip", "a [SEP]", "as a command")]
)
def test_a_prompt_that_cannot_work_is_refused_before_the_weights(models, hub, refused, family, prompt, reason):
    publish(hub, models[family])
    assert reason in refused("caption", PHOTOS[0], "--model", "someone/captioner", "--prompt", prompt)
    assert not [path for path in hub.asked if "safetensors" in path]


def test_pickled_weights_are_not_downloaded(models, hub, refused):
    folder = publish(hub, models["blip"])
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "save this one as safetensors" in refused("caption", PHOTOS[0], "--model", "someone/captioner")
    assert not [path for path in hub.asked if path.endswith(".bin")]


def test_absent_weights_are_refused_unless_they_are_of_the_unused_pooling_layer(models, tmp_path):
    file = shutil.copytree(models["vit_gpt2"], tmp_path / "model") / "model.safetensors"
    save_file({name: value for name, value in load_file(file).items() if "pooler" not in name}, file)
    assert VisionLanguageModel(file.parent).caption(PHOTOS) == VisionLanguageModel(models["vit_gpt2"]).caption(PHOTOS)
    save_file({name: value for name, value in load_file(file).items() if "ln_f" not in name}, file)
    with pytest.raises(CaplibError, match="lack decoder"):
        VisionLanguageModel(file.parent).caption(PHOTOS)


def test_a_captioner_is_asked_no_questions(models):
    with pytest.raises(CaplibError, match="answers no questions"):
        answer_questions(VisionLanguageModel(models["blip"]), [], [])


def test_the_paper_says_what_each_model_was_given(models, caplib, tmp_path):
    systems = {"plain": ("vit_gpt2", ""), "begun": ("blip", 'prompt = "a photo of"'), "task": ("paligemma", "")}
    body = "".join(f"[systems.{name}]\nmodel = '{models[kind]}'\n{more}\n" for name, (kind, more) in systems.items())
    code, _, error = caplib("study", study_file(lay_out(tmp_path / "data"), body), "--out", tmp_path / "out")
    assert code == 0, error
    pages = PdfReader(tmp_path / "out" / "report" / "report.pdf").pages
    paper = re.sub(r"\s|\xad", "", "".join(page.extract_text() for page in pages))
    for sentence in (
        "vit_gpt2, which we do not train. It gets each photo with no prompt, and writes",
        "blip, which we do not train. Each of its captions starts with the given words “a photo of”.",
        "paligemma, which we do not train. It gets each photo with the prompt “caption en”, and writes",
    ):
        assert sentence.replace(" ", "") in paper


def test_a_study_needs_a_prompt_for_another_language_only_where_the_default_asks_for_english(models, tmp_path):
    def read(family, more=""):
        return read_study(study_file(data, f"lang = 'es'\n[systems.theirs]\nmodel = '{models[family]}'\n{more}"))

    data = lay_out(tmp_path / "data")
    assert read("vit_gpt2").untrained["theirs"].source()["prompt"] == ""
    with pytest.raises(CaplibError, match="asks for Spanish"):
        read("paligemma")
    with pytest.raises(CaplibError, match=r"systems\.theirs\.prompt.*takes no prompt"):
        read("vit_gpt2", "prompt = 'una foto de'")


def pretend_gpu(monkeypatch, device, generation):
    """PyTorch reports this GPU, and models stay on the CPU. Lists where each was sent, and in what format."""
    moves = []

    def to(model, target):
        moves.append((target, list(model.parameters())[-1].dtype))
        return model

    monkeypatch.setattr(torch.cuda, "is_available", lambda: device == "cuda")
    ones = torch.ones
    monkeypatch.setattr(torch, "ones", lambda *shape, device=None, **options: ones(*shape, **options))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: (generation, 0))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: device == "mps")
    monkeypatch.setattr(transformers.PreTrainedModel, "to", to)
    return moves


@pytest.mark.parametrize(
    ("device", "generation", "dtype"),
    [
        ("cuda", 8, torch.bfloat16),
        ("cuda", 7, torch.float16),
        ("cuda", 6, torch.float32),
        ("mps", None, torch.float16),
        ("cpu", None, torch.float32),
    ],
)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_gpu_is_used_in_16_bits_if_it_has_them(models, monkeypatch, family, device, generation, dtype):
    moves = pretend_gpu(monkeypatch, device, generation)
    assert len(VisionLanguageModel(models[family], max_tokens=3).caption(PHOTOS)) == 3
    assert moves == [(device, dtype)]


def test_a_model_that_overflows_in_float16_goes_on_in_float32(models, tmp_path, monkeypatch, home):
    file = shutil.copytree(models["git"], tmp_path / "git") / "model.safetensors"
    weights = load_file(file)
    save_file(weights | {"output.weight": weights["output.weight"] * 1e6}, file)
    expected = VisionLanguageModel(file.parent).caption(PHOTOS)
    shutil.rmtree(home / "answers")
    moves = pretend_gpu(monkeypatch, "cuda", 7)
    assert VisionLanguageModel(file.parent).caption(PHOTOS) == expected
    assert moves == [("cuda", torch.float16), ("cuda", torch.float32)]
