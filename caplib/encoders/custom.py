"""A function from pixels to features as an encoder: what it is known by, and the checks on what it gives."""

from dataclasses import dataclass, field

import numpy as np

from caplib.config.user_code import FunctionEncoder
from caplib.encoders.preprocessing import probe_photo
from caplib.errors import CaplibError
from caplib.store import fingerprint
from caplib.util.arrays import Floats, Pixels
from caplib.versions.user import version_of

_SAMPLE = 32  # values


@dataclass(frozen=True)
class UserFunction:
    """`sample` holds some of its features of a fixed photo, by which a saved model knows its function again."""

    encoder: FunctionEncoder = field(compare=False)
    version: str
    shape: tuple[int, ...]
    sample: tuple[float, ...]

    @classmethod
    def of(cls, encoder: FunctionEncoder) -> "UserFunction":
        """It is known by its code and the values that this uses.

        If it may read anything else, such as a file or a network's weights, each experiment's features are new.
        """
        photo = probe_photo()
        maps = maps_of(encoder, np.stack([photo, photo[::-1]]))[0]
        values = maps.ravel()[np.linspace(0, maps.size - 1, min(_SAMPLE, maps.size)).astype(int)]
        sample = tuple(float(f"{value:.5g}") for value in values)
        version = version_of(encoder.function) or fingerprint(encoder.identity, sample)
        return cls(encoder, version, maps.shape, sample)

    def gives(self, sample: list[float]) -> bool:
        """Whether these are its features, but for the rounding of other hardware."""
        if len(sample) != len(self.sample):
            return False
        return bool(np.linalg.norm(np.subtract(sample, self.sample)) <= 0.05 * np.linalg.norm(sample))

    def download(self) -> None:
        """A function has no files."""

    def is_cached(self) -> bool:
        return True


def maps_of(encoder: FunctionEncoder, pixels: Pixels) -> Floats:
    """The function's features as maps (B, H, H, D). A vector is a map of one region."""
    given = encoder.function(pixels)
    try:
        features = np.asarray(given, "float32")
    except (TypeError, ValueError, RuntimeError) as error:
        raise _misshapen(encoder, pixels, f"a {type(given).__name__} that is not an array of numbers") from error
    maps = features[:, None, None] if features.ndim == 2 else features
    if maps.ndim != 4 or len(maps) != len(pixels) or maps.shape[1] != maps.shape[2] or not maps.size:
        raise _misshapen(encoder, pixels, "None" if given is None else f"the shape {features.shape}")
    if not np.isfinite(maps).all():
        raise CaplibError(f"The encoder {encoder.name} gave NaN or infinity. Check it for a division by zero.")
    return maps


def _misshapen(encoder: FunctionEncoder, pixels: Pixels, found: str) -> CaplibError:
    return CaplibError(
        f"The encoder {encoder.name} gave {found} for pixels of the shape {pixels.shape}. Return a vector for "
        f"each photo, ({len(pixels)}, D), or square maps, ({len(pixels)}, H, H, D)."
    )
