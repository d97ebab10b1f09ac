"""A trained model: save it, load it, and caption photos with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import caplib.training.devices  # noqa: F401  (loads Keras, so it comes first)

# isort: split
import numpy as np
from keras import ops

from caplib import store
from caplib.config import SearchConfig
from caplib.config.decoders import check_caption_count
from caplib.data.seen import SEEN
from caplib.decoders import Decoder, new_decoder, new_decoder_with_blocks
from caplib.decoders.weights_file import read_weights, write_weights
from caplib.encoders import cache
from caplib.encoders.encoder import Encoder
from caplib.encoders.loading import load_encoder
from caplib.encoders.siglip_text import text_vectors
from caplib.encoders.specs import AnyEncoder, EncoderSpec, View, manifest_entry
from caplib.errors import CaplibError
from caplib.folders.model import WEIGHTS, WORDS, ModelFolder, pretrained_folder
from caplib.images import Photo
from caplib.inference.captioning import Captioning, output_vocabulary
from caplib.inference.captions import ScoredCaption, listed_photos
from caplib.store.staging import Destination
from caplib.text.nouns import NOUNS, Nouns, check_takes_words, own_words, prompt
from caplib.text.vocabulary import SubwordVocabulary, TokenizerVocabulary, Vocabulary
from caplib.training.compiled import Compiled
from caplib.util.arrays import Floats, Pixels
from caplib.util.progress import progress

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
        decoder: Decoder,
        vocabulary: Vocabulary,
        encoder: tuple[EncoderSpec, str],
        search: SearchConfig,
        nouns: Nouns | None = None,
    ) -> None:
        self.decoder, self.vocabulary, self.search, self.nouns = decoder, vocabulary, search, nouns
        self._encoder_id = encoder
        self._output_vocabulary = output_vocabulary(vocabulary, nouns)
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
    def load(cls, folder: str | Path, *, decoder: type | None = None, encoder: AnyEncoder | None = None) -> "Captioner":
        """Load a saved model. A folder holds no code, so a model that was made with your own needs it again.

        Args:
            folder: The folder that `caplib train`, a lesson or `save` wrote.
            decoder: The class that you gave to `CustomConfig`, if the decoder is your own.
            encoder: The function from pixels to features, if the model was trained on one. If it was trained on an
                encoder in a folder that has moved since, the new place of that folder.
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
        captioner._seen = self._seen
        return captioner

    def save(self, folder: str | Path, **details: Any) -> None:
        """Write the model's files, with any further `details` in its manifest.

        It replaces a model that is in the folder. If any other file would be replaced, it refuses and changes nothing.
        """
        folder = Path(folder).expanduser()
        has_model = "decoder" in store.cached_manifest(folder / store.MANIFEST)
        destination = Destination(folder, exempt=lambda _: has_model, advice="Save the model in another folder.")
        with destination.staged(remove=[NOUNS, SEEN] if has_model else [], last=[store.MANIFEST]) as stage:
            write_model(self, stage, **details)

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
        yield from self._captioning.of_photos(self._encoder, photos, n, search or self.search)

    def caption_features(self, features: Any, search: SearchConfig | None = None) -> list[str]:
        """One caption for each row of features (N, H, W, D). `search` replaces the model's own."""
        captions = []
        with progress("Captioning", len(features), "photo") as bar:
            for (best,) in self._captioning.hypotheses(features, 1, search or self.search):
                captions.append(self._output_vocabulary.decode(best.tokens))
                bar.update()
        return captions

    def attention(self, photo: Photo) -> tuple[list[str], Floats]:
        """Caption a photo, and show where the decoder looked as it chose each word.

        Args:
            photo: One photo, as `caplib.images.load_photo` takes it.

        Returns:
            The caption's words, and their attention maps (words, H, W). A map holds a weight for each region of the
            photo as `as_seen` gives it, which for some encoders is a central crop. A word of several subwords has the
            mean of their maps. A transformer's map adds up to less than 1: the rest went to the summary or to nouns.
        """
        features = self._captioning.checked(cache.encode([self._encoder], [photo])[0], self._encoder)
        ((best,),) = self._captioning.hypotheses(features, 1, self.search)
        special, tokens = self.vocabulary.special_tokens, best.tokens.tolist()
        tokens = tokens[: tokens.index(special.end)]
        # The weights at position t are those with which token t was chosen, after reading the token before it.
        memory, state = self.decoder.start(features)
        _, _, weights = self.decoder.advance(np.array([[special.start, *tokens]], "int32"), memory, state)
        if weights is None or len(weights.shape) != 4:
            raise CaplibError(
                f"This model's {self.decoder.config.kind} decoder has no attention maps: its `advance` gives no "
                "weights (B, T, H, W). Use a model with the attention or the transformer decoder."
            )
        weights = ops.convert_to_numpy(ops.cast(weights, "float32"))[0]  # (T, H, W)
        maps = [weights[positions].mean(axis=0) for positions in _positions_of_words(self._output_vocabulary, tokens)]
        return self._output_vocabulary.decode_words(tokens), np.array(maps, "float32").reshape(-1, *weights.shape[1:])

    def as_seen(self, photo: Photo) -> Pixels:
        """A photo's RGB pixels (H, W, 3) as the encoder resizes and crops it. The attention maps lie over these."""
        pixels = self._encoder.load(photo)
        if pixels.dtype == np.uint8:
            return pixels
        shifted = pixels - pixels.min()  # transformers has already standardised them
        return (255 * shifted / max(shifted.max(), 1e-6)).astype("uint8")

    @property
    def _captioning(self) -> Captioning:
        return Captioning(self._compiled, self._output_vocabulary, self.decoder.feature_width)

    @cached_property
    def _encoder(self) -> Encoder:
        """Captioners that take the same features share one, since it is most of their memory."""
        spec, key = self._encoder_id
        if (encoder := _ENCODERS.get((store.home(), key))) is None:
            encoder = _ENCODERS[store.home(), key] = load_encoder(spec, key)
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


def _positions_of_words(vocabulary: Vocabulary, tokens: Sequence[int]) -> list[list[int]]:
    """For each word of a caption, the positions of the tokens that spell it.

    A token belongs to the words that it adds or lengthens: to several in a language without spaces. A token that is
    only a space belongs to the next word.
    """
    if not isinstance(vocabulary, SubwordVocabulary | TokenizerVocabulary) and vocabulary.language.spaced:
        return [[position] for position in range(len(tokens))]
    positions: defaultdict[int, list[int]] = defaultdict(list)
    words: list[str] = []
    unassigned = []
    for position in range(len(tokens)):
        unassigned.append(position)
        before, words = words, vocabulary.decode_words(tokens[: position + 1])
        changed = [number for number, word in enumerate(words) if before[number : number + 1] != [word]]
        for number in changed:
            positions[number] += unassigned
        if changed:
            unassigned = []
    return [positions[number] for number in range(len(words))]
