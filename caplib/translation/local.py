"""Translation models that run on this machine, through transformers. Each family is told the language its own way."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from caplib import store
from caplib.errors import CaplibError
from caplib.util import extras

_THREE_LETTERS = {"ar": "ara", "de": "deu"}  # Marian's
_FLORES = {"ar": "arb_Arab", "de": "deu_Latn"}  # NLLB's
_BEAMS, _MAX_TOKENS = 4, 512  # the shortest context among the families


class LocalModel:
    """`source` is a model's name on the Hugging Face hub, or a folder that holds one."""

    paid, most_sentences, most_characters = False, 32, 2_000

    def __init__(self, source: str, language: str) -> None:
        self.source, self.language, self.name = source, language, source
        files = [store.digest(file) for file in sorted(Path(source).glob("[!.]*")) if file.is_file()]
        self.identity = f"local-{language}-{store.fingerprint(files or source, _BEAMS)}"
        if files:
            self.name = Path(source).resolve().name

    def check(self) -> None:
        _ = self._language_prompt

    def translate(self, sentences: Sequence[str]) -> list[str]:
        self.check()  # imports transformers, which sets its own log level
        with extras.quiet():
            return self._generate(sentences)

    def _generate(self, sentences: Sequence[str]) -> list[str]:
        prefix, forced_start = self._language_prompt
        tokens = self._tokenizer(
            [prefix + sentence for sentence in sentences],
            padding=True,
            split_special_tokens=True,  # a caption that spells out "</s>" does not end there
            return_tensors="pt",
        )
        lengths = tokens["attention_mask"].sum(dim=1)
        if lengths.max() > _MAX_TOKENS:
            raise CaplibError(
                f'The caption "{sentences[lengths.argmax()][:40]}..." has {lengths.max()} tokens, and {self.name} '
                f"reads {_MAX_TOKENS}. Shorten it."
            )
        max_length = min(_MAX_TOKENS, 3 * int(lengths.max()) + 16)  # a bound for a model that repeats itself
        generated = self._model.generate(
            **tokens.to(self._model.device),
            **forced_start,
            num_beams=_BEAMS,
            do_sample=False,
            max_length=max_length,
        )
        skipped = 1 + len(forced_start)  # the decoder's start, and the language token if one was forced
        return list(self._tokenizer.batch_decode(generated[:, skipped:], skip_special_tokens=True))

    @functools.cached_property
    def _language_prompt(self) -> tuple[str, dict[str, int]]:
        """What goes before each sentence, and the token that the translation must start with."""
        config, tokenizer, language = self._load("AutoConfig"), self._tokenizer, self.language
        vocabulary = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})  # M2M-100 keeps those apart
        if config.model_type == "marian":
            codes = (language, _THREE_LETTERS[language])
            if language_tokens := [f">>{code}<<" for code in codes if f">>{code}<<" in vocabulary]:
                return f"{language_tokens[0]} ", {}
            if not tokenizer.supported_language_codes and tokenizer.target_lang in codes:
                return "", {}
        elif config.model_type == "m2m_100":  # NLLB has this architecture too, and other language tokens
            for english, target in (("en", f"__{language}__"), ("eng_Latn", _FLORES[language])):
                if target in vocabulary:
                    tokenizer.src_lang = english
                    return "", {"forced_bos_token_id": vocabulary[target]}
        elif task := (getattr(config, "task_specific_params", None) or {}).get(f"translation_en_to_{language}"):
            return task["prefix"], {}
        raise CaplibError(
            f'{self.name} does not translate English into "{language}". Pass a Marian, M2M-100, NLLB or T5 model that '
            "does, or change --to."
        )

    @functools.cached_property
    def _tokenizer(self) -> Any:
        return self._load("AutoTokenizer")

    @functools.cached_property
    def _model(self) -> Any:
        return self._load("AutoModelForSeq2SeqLM").to(extras.torch_device())

    def _load(self, kind: str) -> Any:
        return extras.load(kind, self.source, "translator")
