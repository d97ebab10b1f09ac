"""A trained model: save it, load it, and caption photos with it. Keras is imported only once it is needed."""

import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from caplib import store
from caplib.config import SearchConfig
from caplib.config.decoders import check_caption_count
from caplib.data.seen import SEEN
from caplib.encoders.encoder import Encoder
from caplib.encoders.specs import AnyEncoder, EncoderSpec, cache_key, manifest_entry
from caplib.errors import CaplibError
from caplib.folders.card import write_card
from caplib.folders.model import WEIGHTS, WORDS, ModelFolder, pretrained_folder
from caplib.images import Photo
from caplib.inference.attention import attention_maps
from caplib.inference.captioning import Captioning, Runner, give_tokens, output_vocabulary, token_rules
from caplib.inference.captions import ScoredCaption, listed_photos
from caplib.portable.cache import check_precision
from caplib.portable.running import Graphs
from caplib.portable.runtime import GraphError
from caplib.store.staging import Destination
from caplib.text.nouns import NOUNS, Nouns, check_takes_words, own_words, prompt
from caplib.text.vocabulary import Vocabulary
from caplib.util.arrays import Floats, Pixels
from caplib.util.progress import progress

if TYPE_CHECKING:
    from caplib.decoders import Decoder

__all__ = ["Captioner", "ScoredCaption"]

_ENCODERS: "WeakValueDictionary[tuple[Path, str], Encoder]" = WeakValueDictionary()


class Captioner:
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
        decoder: "Decoder",
        vocabulary: Vocabulary,
        encoder: tuple[EncoderSpec, str],
        search: SearchConfig,
        nouns: Nouns | None = None,
    ) -> None:
        self.decoder, self.vocabulary, self.search, self.nouns = decoder, vocabulary, search, nouns
        self._encoder_id, self._precision = encoder, "auto"
        self._seen = b""  # the file of its training photos, which `save` passes on
        give_tokens(decoder, vocabulary, nouns)

    @classmethod
    def pretrained(cls, lang: str = "en", *, precision: str = "auto") -> "Captioner":
        """One of the captioners that come with caplib. What it is built on is downloaded once, at first use.

        Args:
            lang: "en" or "ar" for the small captioner of that language, or "en-large" for the English one that is
                a fine-tuned vision-language model, and slower.
            precision: As in `load`.
        """
        return cls.load(pretrained_folder(lang), precision=precision)

    @classmethod
    def load(
        cls,
        folder: str | Path | ModelFolder,
        *,
        decoder: type | None = None,
        encoder: AnyEncoder | None = None,
        precision: str = "auto",
    ) -> "Captioner":
        """Load a saved model. A folder holds no code, so a model that was made with your own needs it again.

        In a program that has not imported Keras, the model runs in ONNX Runtime, as in `caplib caption`. It is
        converted at its first use, which takes up to a minute. Once you use its `decoder`, it runs in Keras.

        Args:
            folder: The folder that `caplib train`, a lesson or `save` wrote, or OWNER/NAME for such a
                folder on the Hugging Face hub.
            decoder: The class that you gave to `CustomConfig`, if the decoder is your own.
            encoder: The function from pixels to features, if the model was trained on one. If it was trained on an
                encoder in a folder that has moved since, the new place of that folder.
            precision: "float32" turns off 8-bit weights and 16-bit arithmetic.
        """
        check_precision(precision)
        saved = folder if isinstance(folder, ModelFolder) else ModelFolder(folder, decoder, encoder)
        # A program that has loaded Keras has little wait to save, and may have edited a decoder's class.
        if "keras" not in sys.modules and decoder is None and encoder is None:
            return ConvertedCaptioner(saved, precision)
        from caplib.inference.loading import read_decoder

        captioner = cls(read_decoder(saved), saved.vocabulary, saved.encoder, saved.search, saved.nouns)
        captioner._precision, captioner._seen = precision, _bytes_of(saved.path / SEEN)
        return captioner

    def caption(self, photos: Iterable[Photo], search: SearchConfig | None = None) -> list[str]:
        """One caption for each photo.

        Args:
            photos: A list of paths, PIL images, arrays or open binary files, as `caplib.images.load_photo` takes
                them. An array (N, H, W, 3) is a list of N photos.
            search: Replaces the model's own search.
        """
        return [best.caption for (best,) in self.best_captions(listed_photos(photos, "caption"), 1, search)]

    def best_captions(
        self, photos: Iterable[Photo], n: int, search: SearchConfig | None = None
    ) -> list[list[ScoredCaption]]:
        """Each photo's best n different captions with their log-probabilities, best first.

        Beam search ranks by log-probability / tokens ** `length_penalty`, so with a length penalty a longer caption
        may come before a likelier one. A search with a temperature draws n captions and gives the different ones,
        likeliest first. There may be fewer than n.

        Args:
            photos: As in `caption`.
            n: From 1 to 100. A search with fewer than n beams is widened, and may then beat what `caption` finds.
            search: Replaces the model's own search.
        """
        found = []
        for captions in self.iter_captions(listed_photos(photos, "best_captions", ", n"), n, search):
            if isinstance(captions, CaplibError):
                raise captions
            found.append(captions)
        return found

    def iter_captions(
        self, photos: Iterable[Photo], n: int = 1, search: SearchConfig | None = None
    ) -> Iterator[list[ScoredCaption] | CaplibError]:
        """As `best_captions`, one photo at a time. For a photo that cannot be read it yields the error, and goes on.

        At most a few hundred photos' features are in memory at once.
        """
        photos = listed_photos(photos, "iter_captions")
        check_caption_count(n)
        runner = self._runner(len(photos))
        yield from runner.captioning.of_photos(runner.encoder, photos, n, search or self.search)

    def attention(self, photo: Photo) -> tuple[list[str], Floats]:
        """Caption a photo, and show where the decoder looked as it chose each word.

        Args:
            photo: One photo, as `caplib.images.load_photo` takes it.

        Returns:
            The caption's words, and their attention maps (words, H, W). A map holds a weight for each region of the
            photo as `as_seen` gives it, which for some encoders is a central crop. A word of several subwords has the
            mean of their maps. A transformer's map adds up to less than 1: the rest went to the summary or to nouns.
        """
        runner = self._runner(1)
        features, tokens = runner.captioning.best_tokens(runner.encoder, photo, self.search)
        return attention_maps(runner.decoder, runner.kind, self._output_vocabulary, features, tokens)

    def as_seen(self, photo: Photo) -> Pixels:
        """A photo's RGB pixels (H, W, 3) as the encoder resizes and crops it. The attention maps lie over these."""
        pixels = self._runner(1).encoder.load(photo)
        if pixels.dtype == np.uint8:
            return pixels
        shifted = pixels - pixels.min()  # transformers has already standardised them
        return (255 * shifted / max(shifted.max(), 1e-6)).astype("uint8")

    def with_words(self, words: Sequence[str]) -> "Captioner":
        """A copy that may also say these nouns, where SigLIP finds them in a photo. It needs no training.

        Args:
            words: English nouns, such as "axolotl" or "fire engine". Unlike caplib's own, they have no handicap.
        """
        check_takes_words(self.nouns, self.vocabulary)
        assert self.nouns is not None
        from caplib.decoders import new_decoder
        from caplib.encoders.siglip_text import text_vectors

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

    def _runner(self, photos: int) -> Runner:
        """What captions this many photos."""
        return Runner(self._captioning, self._encoder, self.decoder, self.decoder.config.kind)

    @property
    def _captioning(self) -> Captioning:
        return Captioning(self._compiled, token_rules(self._output_vocabulary), self.decoder.feature_width)

    @cached_property
    def _output_vocabulary(self) -> Vocabulary:
        return output_vocabulary(self.vocabulary, self.nouns)

    @cached_property
    def _encoder(self) -> Encoder:
        """Captioners that take the same features share one, since it is most of their memory."""
        from caplib.encoders.loading import load_encoder

        spec, key = self._encoder_id
        name = store.home(), cache_key(key, self._precision)
        if (encoder := _ENCODERS.get(name)) is None:
            encoder = _ENCODERS[name] = load_encoder(spec, key, self._precision)
        return encoder

    @cached_property
    def _compiled(self) -> Any:
        from caplib.training.compiled import Compiled

        return Compiled(self.decoder)


class ConvertedCaptioner(Captioner):
    """A saved model that runs in ONNX Runtime. Keras takes over for good where it is faster, or where a graph fails."""

    def __init__(self, saved: ModelFolder, precision: str = "auto") -> None:
        self.search, self.nouns, self._encoder_id = saved.search, saved.nouns, saved.encoder
        self._saved, self._precision, self._graphs = saved, precision, Graphs(saved, precision)
        # The folder may hold another model, or be gone, by the time that Keras needs these.
        self._weights, self._seen = _bytes_of(saved.path / WEIGHTS), _bytes_of(saved.path / SEEN)

    @cached_property
    def vocabulary(self) -> Vocabulary:  # type: ignore[override]
        return self._saved.vocabulary

    @cached_property
    def decoder(self) -> "Decoder":
        from caplib.inference.loading import read_decoder

        with tempfile.TemporaryDirectory() as scratch:
            (weights := Path(scratch, WEIGHTS)).write_bytes(self._weights)
            return read_decoder(self._saved, weights)

    def iter_captions(
        self, photos: Iterable[Photo], n: int = 1, search: SearchConfig | None = None
    ) -> Iterator[list[ScoredCaption] | CaplibError]:
        photos, done = listed_photos(photos, "iter_captions"), 0
        try:
            for captions in super().iter_captions(photos, n, search):
                yield captions
                done += 1
        except GraphError as error:
            self._graphs.give_up(error)
            yield from super().iter_captions(photos[done:], n, search)

    def attention(self, photo: Photo) -> tuple[list[str], Floats]:
        try:
            return super().attention(photo)
        except GraphError as error:
            self._graphs.give_up(error)
            return super().attention(photo)

    def _runner(self, photos: int) -> Runner:
        if "decoder" in vars(self):  # its weights may have been changed since
            self._graphs.close()
        return self._graphs.runner(photos) or super()._runner(photos)


def _bytes_of(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def write_model(captioner: Captioner, folder: Path, **details: Any) -> None:
    """As `Captioner.save`, into a folder of caplib's own, where nothing can be lost."""
    from caplib.decoders.weights_file import write_weights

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
