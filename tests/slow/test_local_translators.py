"""The local translators: t5-small for real, and each family's language token on a tiny random model."""

import json
import re
from unittest import mock

import pytest

from caplib.data.flickr8k import read_tokens
from caplib.errors import CaplibError
from caplib.translation.local import LocalModel

pytestmark = pytest.mark.slow

TEXT = ["a dog runs on the grass", "two cats sleep", "كلب يجري على العشب", "ein hund rennt"]
SIZES = {"d_model": 16, "max_position_embeddings": 512} | {
    f"{side}_{part}": size
    for side in ("encoder", "decoder")
    for part, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 16))
}


def pieces(folder, marks):
    """A SentencePiece model and a vocabulary file, as Marian and M2M-100 ship them."""
    import sentencepiece

    folder.mkdir()
    with (folder / "pieces.spm").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(TEXT), model_writer=file, model_type="char", minloglevel=2
        )
    model = sentencepiece.SentencePieceProcessor(model_file=str(folder / "pieces.spm"))
    words = [*marks, *(model.id_to_piece(n) for n in range(3, len(model)))]
    (folder / "words.json").write_text(json.dumps({word: n for n, word in enumerate(words)}), encoding="utf-8")
    return str(folder / "pieces.spm"), str(folder / "words.json")


def marian(scratch, marks=(">>arz<<", ">>ara<<"), target="ara"):
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    model, words = pieces(scratch, ["</s>", "<unk>", "<pad>", *marks])
    tokenizer = MarianTokenizer(model, model, words, source_lang="eng", target_lang=target)
    ends = {"eos_token_id": 0, "forced_eos_token_id": 0, "pad_token_id": 2, "decoder_start_token_id": 2}
    return tokenizer, MarianMTModel(MarianConfig(vocab_size=len(tokenizer), **ends, **SIZES))


def m2m100(scratch):
    from transformers import M2M100Tokenizer

    model, words = pieces(scratch, ["<s>", "<pad>", "</s>", "<unk>"])
    return with_m2m100_model(M2M100Tokenizer(words, model, src_lang="fr"))


def nllb(_):
    from transformers import NllbTokenizer

    words = ["<s>", "<pad>", "</s>", "<unk>", *sorted(set("".join(TEXT).replace(" ", "▁")))]
    return with_m2m100_model(NllbTokenizer({word: n for n, word in enumerate(words)}, [], src_lang="fra_Latn"))


def with_m2m100_model(tokenizer):
    from transformers import M2M100Config, M2M100ForConditionalGeneration

    size = len(tokenizer) + 108  # M2M-100 numbers its 100 languages and 8 spare tokens after the words
    return tokenizer, M2M100ForConditionalGeneration(M2M100Config(vocab_size=size, **SIZES))


@pytest.fixture
def saved(tmp_path):
    def save(family, *options):
        import torch

        torch.manual_seed(0)
        for part in family(tmp_path / "scratch", *options):
            part.save_pretrained(tmp_path / "model")
        return str(tmp_path / "model")

    return save


def watched(folder, language, sentence):
    """The tokens that the model read and wrote, and the translation."""
    from transformers import AutoTokenizer, GenerationMixin

    seen, generate = [], GenerationMixin.generate

    def spy(model, **options):
        seen.extend((options["input_ids"], generate(model, **options)))
        return seen[-1]

    with mock.patch.object(GenerationMixin, "generate", spy):
        (text,) = LocalModel(folder, language).translate([sentence])
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return *(tokenizer.convert_ids_to_tokens(ids[0].tolist()) for ids in seen), text


@pytest.mark.parametrize(
    ("family", "language", "first_read", "first_written"),
    [
        (marian, "ar", ">>ara<<", None),
        (m2m100, "ar", "__en__", "__ar__"),
        (m2m100, "de", "__en__", "__de__"),
        (nllb, "ar", "eng_Latn", "arb_Arab"),
    ],
)
def test_each_family_is_told_the_language_its_own_way(saved, family, language, first_read, first_written):
    read, written, text = watched(saved(family), language, "a dog </s> runs")
    assert read[0] == first_read
    assert read.index("</s>") == len(read) - 1
    assert first_written in (None, written[1])
    assert text.count(str(first_written)) <= written[2:].count(first_written)  # the forced token is not text


def test_a_marian_model_of_one_language_gets_no_token_and_refuses_another_language(saved):
    folder = saved(marian, (), "de")
    assert watched(folder, "de", "a dog")[0] == ["▁", "a", "▁", "d", "o", "g", "</s>"]
    with pytest.raises(CaplibError, match='does not translate English into "ar"'):
        LocalModel(folder, "ar").check()


def test_a_caption_is_refused_and_not_cut_short(saved):
    with pytest.raises(CaplibError, match="reads 512"):
        LocalModel(saved(marian), "ar").translate(["a dog", "a dog " * 100])


def test_t5_small_translates_into_german(caplib, refused, home, tmp_path):
    lines = "1.jpg#0\tA dog runs on the beach.\n2.jpg#0\tA woman is reading a book in the garden.\n"
    (tmp_path / "en.txt").write_text(lines, encoding="utf-8")
    command = ("translate", tmp_path / "en.txt", "--out", tmp_path / "de.txt", "--translator")
    assert caplib(*command, "google-t5/t5-small", "--to", "de")[0] == 0
    german = read_tokens(tmp_path / "de.txt")
    assert {"Hund", "Strand"} <= set(re.findall(r"\w+", german["1.jpg"]["0"]))
    assert {"Frau", "Buch"} <= set(re.findall(r"\w+", german["2.jpg"]["0"]))
    assert 'does not translate English into "ar"' in refused(*command, "google-t5/t5-small")
    assert "Cannot load the translator" in refused(*command, tmp_path)


def test_a_translator_is_sent_to_apples_gpu(saved):
    """PyTorch only reports one, and the model stays on the CPU."""
    folder = saved(marian)
    with (
        mock.patch("torch.cuda.is_available", return_value=False),
        mock.patch("torch.backends.mps.is_available", return_value=True),
        mock.patch("transformers.PreTrainedModel.to", autospec=True, side_effect=lambda model, _: model) as to,
    ):
        LocalModel(folder, "ar").translate(["a dog"])
    to.assert_called_once_with(mock.ANY, "mps")
