"""The models on the page, and what each says about a photo."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from caplib.captioner import Captioner
from caplib.folders.model import ModelFolder, named_model
from caplib.images import Photo
from caplib.inference.captions import ScoredCaption
from caplib.studies.extras import WITH_ATTENTION

_FEWEST_CAPTIONS, _MOST_CAPTIONS = 3, 5


def find_models(names: Sequence[str]) -> dict[str, ModelFolder]:
    """Each model once, by its heading on the page. A folder's path is shown only if another model has its name."""
    folders: dict[str, ModelFolder] = {}
    for name in names:
        folder = named_model(name)
        if not any(folder.path.samefile(other.path) for other in folders.values()):
            folders[name] = folder
    uses = Counter(folder.name for folder in folders.values())
    return {folder.name if uses[folder.name] == 1 else name: folder for name, folder in folders.items()}


@dataclass(frozen=True)
class Model:
    """A loaded model, under its heading."""

    name: str
    folder: ModelFolder
    captioner: Captioner

    @property
    def has_attention(self) -> bool:
        return self.folder.decoder.kind in WITH_ATTENTION

    def captions(self, photo: Photo) -> list[ScoredCaption]:
        """The caption that `caplib caption` gives, and then its alternatives."""
        search = self.folder.search
        if search.beams >= _FEWEST_CAPTIONS and not search.temperature:
            return self._best(photo, min(search.beams, _MOST_CAPTIONS))
        # A wider search, or more random draws, may put another caption first.
        (first,) = self._best(photo, 1)
        others = [other for other in self._best(photo, _FEWEST_CAPTIONS) if other.caption != first.caption]
        return [first, *others]

    def _best(self, photo: Photo, n: int) -> list[ScoredCaption]:
        return self.captioner.best_captions([photo], n)[0]
