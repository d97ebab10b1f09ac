"""Finding installed fonts for any script, naming the font to install, and breaking text into lines."""

import contextlib
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import regex
from fontTools.unicodedata import script, script_name
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from caplib.errors import InputWarning
from caplib.plots import shaping
from caplib.text import unicode

DEFAULT = "DejaVu Sans"  # comes with matplotlib, and has Latin, Greek, Cyrillic, Arabic and Hebrew
BOX = "□"  # stands for a character that no installed font has
_RIGHT_TO_LEFT_MARK = "\u200f"
# One Chinese character has a different shape in each region. Other letters in the text tell which is wanted.
_CJK_REGIONS = {"Hira": "JP", "Kana": "JP", "Hang": "KR", "Hani": "SC", "Bopo": "TC"}
_NOT_DRAWN = regex.compile(r"[\s\p{Default_Ignorable_Code_Point}]")


@dataclass(frozen=True)
class Fonts:
    """The families that a text needs beside the default, their files, and the characters that no font has."""

    families: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    missing: frozenset[str] = frozenset()

    @property
    def advice(self) -> str:
        """Which font to install, or "" if none is needed. Emoji and other symbols belong to no script."""
        if not self.missing:
            return ""
        scripts = [name for name in sorted(set(map(script, self.missing))) if not name.startswith("Z")]
        if not scripts:
            codes = ", ".join(f"U+{ord(character):04X}" for character in sorted(self.missing)[:3])
            return (
                f"No installed font has {codes}, so {BOX} stands in its place. Install Noto Emoji or Noto Sans Symbols."
            )
        fonts = {"Noto Sans " + ("CJK" if name in _CJK_REGIONS else script_name(name)) for name in scripts}
        packages = {"fonts-noto-cjk" if name in _CJK_REGIONS else "fonts-noto-core" for name in scripts}
        return (
            f"No installed font has all of the {' and '.join(map(script_name, scripts))} characters, so {BOX} stands "
            f"in their place. Install {' and '.join(sorted(fonts))} from fonts.google.com/noto (on Debian, Ubuntu or "
            f"Colab: apt install {' '.join(sorted(packages))})."
        )

    def shown(self, text: str) -> str:
        """The text, with a box for each character that cannot be drawn."""
        return text.translate(dict.fromkeys(map(ord, self.missing), BOX))

    def warn(self) -> None:
        if self.missing:
            warnings.warn(self.advice, InputWarning, stacklevel=1)


def fonts_for(texts: Iterable[str]) -> Fonts:
    """Choose a few installed fonts that together have every character of the texts."""
    characters = set(_NOT_DRAWN.sub("", "".join(texts)))
    default = FT2Font(str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")))
    missing = characters - _covered(default, characters)
    if not missing:
        return Fonts()
    scripts = set(map(script, missing))
    region = next((region for name, region in _CJK_REGIONS.items() if name in scripts), "")
    faces = {face: covered for face in _installed() if (covered := _covered(_opened(face), missing))}

    def rank(face: font_manager.FontEntry) -> tuple[object, ...]:
        plain = (face.style, face.stretch) == ("normal", "normal"), -abs(int(face.weight) - 400)
        sans = face.name.startswith("Noto Sans"), face.name.endswith(f" {region}"), -len(face.name)
        return len(faces[face] & missing), *plain, *sans, face.name, face.fname

    chosen = []
    while any(covered & missing for covered in faces.values()):
        best = max(faces, key=rank)
        chosen.append(best)
        missing -= faces[best]
    names = {face.name for face in chosen}
    files = sorted({Path(face.fname) for face in faces if face.name in names})  # with the bold ones
    return Fonts(tuple(face.name for face in chosen), tuple(files), frozenset(missing))


def set_fonts(figure: Figure) -> Fonts:
    """Give each text of a figure fonts that have its characters. If there are none, the figure says what to install."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    fonts = fonts_for(text.get_text() for text in texts)
    if fonts.families or fonts.missing:
        for text in texts:
            text.set(text=fonts.shown(text.get_text()), fontfamily=[*fonts.families, DEFAULT])
    fonts.warn()
    for advice in filter(None, [fonts.advice, shaping.advice("".join(text.get_text() for text in texts))]):
        note = [*figure.get_supxlabel().splitlines(), *wrap(advice, figure.get_figwidth() - 0.2, 6)]
        figure.set_figheight(figure.get_figheight() + 0.25)
        figure.supxlabel("\n".join(note), x=0.01, ha="left", fontsize=6, fontfamily=DEFAULT)
    return fonts


def is_right_to_left(text: str) -> bool:
    """Whether over a third of the letters are read from the right. That leaves room for a label such as "Model:"."""
    kinds = Counter(map(unicodedata.bidirectional, text))
    return 2 * (kinds["R"] + kinds["AL"]) > kinds["L"]


def from_the_right(line: str) -> str:
    """The line, made to run from the right even if it begins with a Latin word or a number."""
    return _RIGHT_TO_LEFT_MARK + line


def wrap(text: str, inches: float, points: float, fonts: Fonts | None = None, most: int = 4) -> list[str]:
    """At most `most` lines that fit a width when they are drawn at a size. Text that is left over becomes "…"."""
    fonts = fonts or Fonts()
    properties = font_manager.FontProperties(family=[*fonts.families, DEFAULT], size=points)

    def fits(line: str) -> bool:
        drawn = shaping.as_drawn(fonts.shown(line))
        return text_to_path.get_text_width_height_descent(drawn, properties, False)[0] <= 72 * inches

    lines = [""]
    for piece in _unbreakable(text):
        for part in [piece] if fits(piece) else regex.findall(r"\X", piece):
            if fits(lines[-1] + part):
                lines[-1] += part
            elif len(lines) < most:
                lines.append(part.lstrip())
            else:
                return [*lines[:-1], lines[-1] + "…"]
    return lines


def _unbreakable(text: str) -> Iterator[str]:
    """Words with the space before them, and characters of scripts without spaces with the punctuation after them."""
    piece = ""
    for character in regex.findall(r"\p{Logical_Order_Exception}?\X[ะาๅະາ]*", " ".join(text.split())):
        if (character == " " or unicode.is_unspaced(character) or piece.endswith("་")) and piece.strip():
            yield piece
            piece = ""
        piece += character
    yield piece


def _installed() -> Sequence[font_manager.FontEntry]:
    """matplotlib lists the fonts once and keeps that list on disk, so those installed since then are added here."""
    manager, files = font_manager.fontManager, set(font_manager.findSystemFonts())
    for file in sorted(files - {face.fname for face in manager.ttflist}):
        with contextlib.suppress(OSError, RuntimeError, ValueError):  # a damaged font, or one of bitmaps
            manager.addfont(file)
    # A "last resort" font has a box for every character.
    return [
        face
        for face in manager.ttflist
        if face.fname in files and "lastresort" not in face.name.lower().replace(" ", "")
    ]


def _opened(face: font_manager.FontEntry) -> FT2Font | None:
    with contextlib.suppress(OSError, RuntimeError):
        if index := getattr(face, "index", 0):  # before 3.11, matplotlib reads only the first font in a file
            return FT2Font(face.fname, face_index=index)
        return FT2Font(face.fname)
    return None


def _covered(font: FT2Font | None, characters: set[str]) -> set[str]:
    return {character for character in characters if font.get_char_index(ord(character))} if font else set()
