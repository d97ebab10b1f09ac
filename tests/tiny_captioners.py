"""Tiny captioners with random weights, one of each family, as transformers saves them. They write nonsense."""

import json

import pytest

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

WORDS = "a photo of the dog cat runs sits on grass caption en es red two".split()
SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TOWER = SIZES | {"image_size": 32, "patch_size": 16}
SQUARE = {"size": {"height": 32, "width": 32}}


def saved(folder, kind, config, *parts):
    """The weights are large enough that each photo and each prompt gets another caption."""
    torch.manual_seed(0)
    model = kind(config)
    for weight in model.parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.5)
    for name, weight in model.named_parameters():
        if "norm" in name.lower() and name.endswith("weight"):
            torch.nn.init.ones_(weight)
    for part in (model, *parts):
        part.save_pretrained(folder)
    return folder


def bert_tokenizer():
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return transformers.BertTokenizer(vocab={token: number for number, token in enumerate(tokens)})


def word_tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokens = ["<pad>", "<eos>", "<bos>", "<unk>", "<image>", *WORDS]
    words = Tokenizer(models.WordLevel({token: number for number, token in enumerate(tokens)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    special = {f"{name}_token": f"<{name}>" for name in ("pad", "eos", "bos", "unk")}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special)


def blip(folder):
    """As in the published BLIP, the start token is outside the tokenizer, and `eos_token_id` is not the real end."""
    text = SIZES | {"vocab_size": 21, "bos_token_id": 20, "sep_token_id": 3, "eos_token_id": 5, "pad_token_id": 0}
    config = transformers.BlipConfig(text_config=text, vision_config=TOWER)
    processor = transformers.BlipProcessor(transformers.BlipImageProcessorPil(**SQUARE), bert_tokenizer())
    return saved(folder, transformers.BlipForConditionalGeneration, config, processor)


def blip2(folder):
    text = SIZES | {"model_type": "opt", "vocab_size": 20, "ffn_dim": 32, "word_embed_proj_dim": 16}
    text |= {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
    config = transformers.Blip2Config(
        vision_config=TOWER, qformer_config=SIZES, text_config=text, num_query_tokens=2, image_token_index=4
    )
    images = transformers.BlipImageProcessorPil(**SQUARE)
    processor = transformers.Blip2Processor(images, word_tokenizer(), num_query_tokens=2)
    return saved(folder, transformers.Blip2ForConditionalGeneration, config, processor)


def git(folder):
    config = transformers.GitConfig(vision_config=TOWER, vocab_size=20, bos_token_id=2, eos_token_id=3, **SIZES)
    images = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    return saved(folder, transformers.GitForCausalLM, config, transformers.GitProcessor(images, bert_tokenizer()))


def paligemma(folder):
    text = SIZES | {"model_type": "gemma", "vocab_size": 20, "num_key_value_heads": 1, "head_dim": 8}
    text |= {"tie_word_embeddings": False}
    config = transformers.PaliGemmaConfig(
        vision_config=TOWER, text_config=text, image_token_index=4, projection_dim=16, tie_word_embeddings=False
    )
    images = transformers.SiglipImageProcessorPil(**SQUARE)
    images.image_seq_length = 4
    processor = transformers.PaliGemmaProcessor(images, word_tokenizer())
    return saved(folder, transformers.PaliGemmaForConditionalGeneration, config, processor)


def vit_gpt2(folder):
    """In an older layout: a "feature extractor", and no tokenizer.json or generation_config.json."""
    decoder = transformers.GPT2Config(vocab_size=20, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        transformers.ViTConfig(**TOWER), decoder, decoder_start_token_id=0, eos_token_id=0, pad_token_id=0
    )
    saved(folder, transformers.VisionEncoderDecoderModel, config)
    (folder / "generation_config.json").unlink()
    tokens = ["<|endoftext|>", *(f"Ġ{word}" for word in WORDS), *"stuv"]
    files = {
        "preprocessor_config.json": {"feature_extractor_type": "ViTFeatureExtractor", "size": 32},
        "tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer"},
        "vocab.json": {token: number for number, token in enumerate(tokens)},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    return folder


def llava(folder, chat_template="{{ '<image> ' + messages[0]['content'][1]['text'] }}"):
    text = SIZES | {"model_type": "llama", "vocab_size": 20, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
    config = transformers.LlavaConfig(
        vision_config=TOWER, text_config=text, image_token_index=4, vision_feature_layer=-1
    )
    tokenizer = word_tokenizer()
    tokenizer.add_tokens(["<image>"], special_tokens=True)
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32),
        tokenizer,
        patch_size=16,
        chat_template=chat_template,
    )
    return saved(folder, transformers.LlavaForConditionalGeneration, config, processor)
