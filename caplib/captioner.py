"""A trained model: save it, load it, and caption photos with it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import caplib.training.devices  # noqa: F401  (loads Keras, so it comes first)

# isort: split
import numpy as np

from caplib import store
from caplib.config import SearchConfig
from caplib.data.seen import SEEN
from caplib.decoders import Decoder, new_decoder, new_decoder_with_blocks
from caplib.decoders.weights_file import read_weights, write_weights
from caplib.encoders.encoder import Encoder
from caplib.encoders.loading import load_encoder
from caplib.encoders.siglip_text import text_vectors
from caplib.encoders.specs import AnyEncoder, EncoderSpec, View, cache_key, manifest_entry
from caplib.folders.card import write_card
from caplib.folders.model import WEIGHTS, WORDS, ModelFolder, pretrained_folder
from caplib.inference.captioner import PhotoCaptioner
from caplib.inference.captioning import Captioning, output_vocabulary, token_rules
from caplib.inference.captions import ScoredCaption
from caplib.store.staging import Destination
from caplib.text.nouns import NOUNS, Nouns, check_takes_words, own_words, prompt
from caplib.text.vocabulary import Vocabulary
from caplib.training.compiled import Compiled
from caplib.util.progress import progress

__all__ = ["Captioner", "ScoredCaption"]

_ENCODERS: "WeakValueDictionary[tuple[Path, str], Encoder]" = WeakValueDictionary()


class Captioner(PhotoCaptioner):
    """A decoder with its vocabulary and the encoder that it was trained on.

    Get one from `pretrained`, `load` or `Run.train`.

    Args:
        decoder: The trained network.
        vocabulary: Its tokens.
        encoder: The encoder's record, and the key of the features that the decoder takes.
        search: How captions are searched for, unless a method is given another way.
        nouns: Those that a copying decoder chooses from.

    Example:
        >>> from PIL import Image
        >>> from caplib.data.samples import sample_photos
        >>> captioner, cat = Captioner.pretrained(), sample_photos()["cat"]
        >>> "cat" in captioner.caption([cat])[0]
        True
        >>> (best,) = captioner.best_captions([Image.open(cat)], n=3)
        >>> [log_probability < 0 for caption, log_probability in best]
        [True, True, True]
        >>> words, maps = captioner.attention(cat)
        >>> maps.shape == (len(words), 7, 7)
        True
    """

    def __init__(
        self,
        decoder: Decoder,
        vocabulary: Vocabulary,
        encoder: tuple[EncoderSpec, str],
        search: SearchConfig,
        nouns: Nouns | None = None,
    ) -> None:
        self.decoder, self.vocabulary, self.search, self.nouns = decoder, vocabulary, search, nouns
        self._encoder_id, self._precision = encoder, "auto"
        self._seen = b""  # the file of its training photos, which `save` passes on
        decoder.special_tokens = vocabulary.special_tokens
        if nouns:
            decoder.offer(nouns, vocabulary)

    @classmethod
    def pretrained(cls, lang: str = "en") -> "Captioner":
        """One of the captioners that come with caplib. What it is built on is downloaded once, at first use.

        Args:
            lang: "en" or "ar" for the small captioner of that language, or "en-large" for the English one that is
                a fine-tuned vision-language model, and slower.
        """
        return cls.load(pretrained_folder(lang))

    @classmethod
    def load(
        cls,
        folder: str | Path,
        *,
        decoder: type | None = None,
        encoder: AnyEncoder | None = None,
        precision: str = "auto",
    ) -> "Captioner":
        """Load a saved model. A folder holds no code, so a model that was made with your own needs it again.

        Args:
            folder: The folder that `caplib train`, a lesson or `save` wrote, or OWNER/NAME for such a
                folder on the Hugging Face hub.
            decoder: The class that you gave to `CustomConfig`, if the decoder is your own.
            encoder: The function from pixels to features, if the model was trained on one. If it was trained on an
                encoder in a folder that has moved since, the new place of that folder.
            precision: With "float32", the encoder uses no 16-bit arithmetic, whatever the hardware.
        """
        saved = ModelFolder(folder, decoder, encoder)
        try:
            blank = np.zeros((len(saved.vocabulary), saved.word_width), "float32")
            if saved.trained_blocks:
                view = View.for_decoder(saved.encoder[0], saved.decoder, saved.trained_blocks)
                network = new_decoder_with_blocks(saved.decoder, blank, view)
            else:
                network = new_decoder(saved.decoder, blank, saved.feature_width)
            if not saved.untouched:
                read_weights(saved.path / WEIGHTS, network)
        except (KeyError, TypeError, ValueError, OSError) as error:
            raise saved.damaged() from error
        captioner = cls(network, saved.vocabulary, saved.encoder, saved.search, saved.nouns)
        captioner._precision = precision
        captioner._seen = (saved.path / SEEN).read_bytes() if (saved.path / SEEN).is_file() else b""
        return captioner

    def with_words(self, words: Sequence[str]) -> "Captioner":
        """A copy that may also say these nouns, where SigLIP finds them in a photo. It needs no training.

        Args:
            words: English nouns, such as "axolotl" or "fire engine". Unlike caplib's own, they have no handicap.
        """
        check_takes_words(self.nouns, self.vocabulary)
        assert self.nouns is not None
        words, decoder = own_words(words), self.decoder
        nouns = self.nouns.with_own(words, text_vectors([prompt(word) for word in words], self._encoder_id[0]))
        blank = np.zeros((len(self.vocabulary), decoder.word_width), "float32")
        twin = new_decoder(decoder.config, blank, decoder.feature_width)
        twin.set_weights(decoder.get_weights())
        captioner = Captioner(twin, self.vocabulary, self._encoder_id, self.search, nouns)
        captioner._seen, captioner._precision = self._seen, self._precision
        return captioner

    def save(self, folder: str | Path, **details: Any) -> None:
        """Write the model's files, with any further `details` in its manifest.

        It replaces a model that is in the folder. If any other file would be replaced, it refuses and changes nothing.
        """
        folder = Path(folder).expanduser()
        has_model = "decoder" in store.cached_manifest(folder / store.MANIFEST)
        destination = Destination(
            folder,
            exempt=lambda _: has_model,
            advice="Save the model in another folder.",
            optional=[store.CARD, store.README],
        )
        with destination.staged(remove=[NOUNS, SEEN] if has_model else [], last=[store.MANIFEST]) as stage:
            write_model(self, stage, **details)
            write_card(stage)

    def caption_features(self, features: Any, search: SearchConfig | None = None) -> list[str]:
        """One caption for each row of features (N, H, W, D). `search` replaces the model's own."""
        captions = []
        with progress("Captioning", len(features), "photo") as bar:
            for (best,) in self._captioning.hypotheses(features, 1, search or self.search):
                captions.append(self._output_vocabulary.decode(best.tokens))
                bar.update()
        return captions

    @property
    def _captioning(self) -> Captioning:
        return Captioning(self._compiled, token_rules(self._output_vocabulary), self.decoder.feature_width)

    @cached_property
    def _output_vocabulary(self) -> Vocabulary:
        return output_vocabulary(self.vocabulary, self.nouns)

    def _attending(self) -> tuple[Any, str]:
        return self.decoder, self.decoder.config.kind

    @cached_property
    def _encoder(self) -> Encoder:
        """Captioners that take the same features share one, since it is most of their memory."""
        spec, key = self._encoder_id
        name = store.home(), cache_key(key, self._precision)
        if (encoder := _ENCODERS.get(name)) is None:
            encoder = _ENCODERS[name] = load_encoder(spec, key, self._precision)
        return encoder

    @cached_property
    def _compiled(self) -> Compiled:
        return Compiled(self.decoder)


def write_model(captioner: Captioner, folder: Path, **details: Any) -> None:
    """As `Captioner.save`, into a folder of caplib's own, where nothing can be lost."""
    write_weights(folder / WEIGHTS, captioner.decoder)
    captioner.vocabulary.save(folder / WORDS)
    if captioner._seen:
        store.write_bytes(folder / SEEN, captioner._seen)
    if captioner.nouns:
        captioner.nouns.save(folder / NOUNS)
    store.finish(
        folder,
        encoder=manifest_entry(*captioner._encoder_id),
        decoder={
            "kind": captioner.decoder.config.kind,
            "settings": captioner.decoder.config,
            "word_width": captioner.decoder.word_width,
            "feature_width": captioner.decoder.feature_width,
        },
        search=captioner.search,
        **{"lang": captioner.vocabulary.language.code, **details},
    )
