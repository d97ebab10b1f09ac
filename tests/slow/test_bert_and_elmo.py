"""The word vectors that need PyTorch: a tiny BERT, and a small ELMo in the published files' layout."""

import numpy as np
import pytest

from caplib.errors import CaplibError
from caplib.text import Vocabulary
from caplib.vectors import bert, word_vectors
from caplib.vectors.sources import Source

pytestmark = pytest.mark.slow


def test_bert_gives_a_word_one_vector_whatever_else_is_in_the_batch(tmp_path, home):
    from transformers import BertConfig, BertModel, BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "رجل", "كلب", "##ان", "##ها"]
    BertTokenizer({piece: n for n, piece in enumerate(pieces)}).save_pretrained(tmp_path / "bert")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(tmp_path / "bert")
    source = Source("bert", str(tmp_path / "bert"))
    few, more = (word_vectors(source, Vocabulary(["رجل", "كلب", *rest])) for rest in ([], ["كلبانها", "زرافة"]))
    np.testing.assert_allclose(few.matrix[4] - few.matrix[5], more.matrix[4] - more.matrix[5], atol=1e-5)
    assert (few.coverage, more.missing) == (1, ("زرافة",))


def test_a_bert_of_the_older_layout_loads_and_an_absent_one_names_the_way_on(tmp_path, home):
    """Models from before safetensors have a vocab.txt and a pytorch_model.bin, here with a head that is not used."""
    import torch
    from transformers import BertConfig, BertForMaskedLM

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "رجل", "كلب"]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    (config := BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder := tmp_path / "bert")
    (folder / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")
    torch.save(BertForMaskedLM(config).state_dict(), folder / "pytorch_model.bin")
    bert.check(str(folder))
    assert word_vectors(Source("bert", str(folder)), Vocabulary(["رجل", "كلب"])).coverage == 1
    with pytest.raises(CaplibError, match=r"--set vectors\.bert="):
        bert.check(str(tmp_path / "absent"))


LETTERS = ["<oov>", "<pad>", "<bow>", "<eow>", "<bos>", "<eos>", *"رجلكب"]
LEXICON = ["<oov>", "<pad>", "<bos>", "<eos>", "رجل"]


@pytest.fixture
def elmo(tmp_path):
    """The folder, and a word's vector as PyTorch's own layers compute it."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    embedder = nn.ModuleDict(
        {
            "word_emb_layer": nn.ModuleDict({"embedding": nn.Embedding(len(LEXICON), 3)}),
            "char_emb_layer": nn.ModuleDict({"embedding": nn.Embedding(len(LETTERS), 4)}),
            "convolutions": nn.ModuleList([nn.Conv1d(4, 2, 1), nn.Conv1d(4, 3, 3)]),
            "highways": nn.ModuleDict({"_layers": nn.ModuleList([nn.Linear(5, 10), nn.Linear(5, 10)])}),
            "projection": nn.Linear(8, 6),
        }
    )
    lstms = {f"{way}_layer_{n}": nn.LSTM(6, 9, proj_size=6) for way in ("forward", "backward") for n in (0, 1)}
    encoder = {}
    for name, lstm in lstms.items():
        encoder |= {
            f"{name}.input_linearity.weight": lstm.weight_ih_l0.data,
            f"{name}.state_linearity.weight": lstm.weight_hh_l0.data,
            f"{name}.state_linearity.bias": (lstm.bias_ih_l0 + lstm.bias_hh_l0).data,
            f"{name}.state_projection.weight": lstm.weight_hr_l0.data,
        }
    (folder := tmp_path / "elmo").mkdir()
    for name, weights in (("token_embedder.pkl", embedder.state_dict()), ("encoder.pkl", encoder)):
        torch.save(weights, folder / name, _use_new_zipfile_serialization=False)
    for name, tokens in (("char.dic", LETTERS), ("word.dic", LEXICON)):
        (folder / name).write_text("".join(f"{token}\t{n}\n" for n, token in enumerate(tokens)), encoding="utf-8")
    (folder / "config.json").write_text('{"config_path": "cnn_50_100_512_4096_sample.json"}', encoding="utf-8")

    def token(word):
        spelt = ["<eow>", *([word] if word in LETTERS else word), "<bow>", *["<pad>"] * 50][:50]
        letters = embedder.char_emb_layer.embedding(torch.tensor([LETTERS.index(each) for each in spelt])).T
        features = torch.cat([convolution(letters).amax(dim=1).relu() for convolution in embedder.convolutions])
        for layer in embedder.highways._layers:
            features = torch.lerp(layer(features)[:5].relu(), features, layer(features)[5:].sigmoid())
        own = embedder.word_emb_layer.embedding.weight[LEXICON.index(word) if word in LEXICON else 0]
        return embedder.projection(torch.cat([own, features]))

    def vector(word):
        halves = []
        for way, mark in (("forward", "<bos>"), ("backward", "<eos>")):
            inputs = torch.stack([token(mark), token(word)])
            first = lstms[f"{way}_layer_0"](inputs)[0]
            halves.append((inputs + first + (lstms[f"{way}_layer_1"](first)[0] + first))[1] / 3)
        return torch.cat(halves).detach().numpy()

    return folder, vector


def test_elmo_gives_what_pytorchs_layers_give(elmo, home):
    folder, vector = elmo
    found = word_vectors(Source("elmo", str(folder)), Vocabulary(["رجل", "كلب", "زرافة"]))
    np.testing.assert_allclose(found.matrix[4:6], [vector("رجل"), vector("كلب")], atol=1e-5)
    assert found.missing == ("زرافة",)


def test_a_faulty_elmo_folder_is_refused(elmo, home):
    source = Source("elmo", str(elmo[0]))
    with pytest.raises(CaplibError, match="language"):
        word_vectors(source, Vocabulary(["dog"]))
    (elmo[0] / "encoder.pkl").write_bytes(b"cut off")
    with pytest.raises(CaplibError, match="not those of one"):
        word_vectors(source, Vocabulary(["رجل"]))
    (elmo[0] / "char.dic").unlink()
    with pytest.raises(CaplibError, match=r"char\.dic"):
        word_vectors(source, Vocabulary(["رجل"]))
