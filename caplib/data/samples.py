"""Real photos that come with scikit-image and matplotlib and may be redistributed."""

from importlib.resources import files
from pathlib import Path

__all__ = ["credit", "sample_photos"]

# Package, file and credit.
_SAMPLES = {
    "astronaut": ("skimage", "data/astronaut.png", "NASA, public domain"),
    "photographer": ("skimage", "data/camera.png", "Lav Varshney, CC0"),
    "admiral": ("matplotlib", "mpl-data/sample_data/grace_hopper.jpg", "US Navy, public domain"),
    "cat": ("skimage", "data/chelsea.png", "Stefan van der Walt, CC0"),
    "coffee": ("skimage", "data/coffee.png", "Rachel Michetti, CC0"),
    "rocket": ("skimage", "data/rocket.jpg", "SpaceX, public domain"),
}


def sample_photos() -> dict[str, Path]:
    """Six photos by name: astronaut, photographer, admiral, cat, coffee and rocket.

    >>> sample_photos()["cat"].name
    'chelsea.png'
    """
    return {name: Path(str(files(package) / file)) for name, (package, file, _) in _SAMPLES.items()}


def credit(name: str) -> str:
    """Who took a sample photo, and its licence.

    >>> credit("rocket")
    'SpaceX, public domain'
    """
    return _SAMPLES[name][2]
