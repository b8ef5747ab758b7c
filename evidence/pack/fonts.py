"""Fonts for the PDF: those that come with the product, and installed ones only for scripts that these lack."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import typst
from matplotlib.ft2font import FT2Font

from oversight_health.analytics.wording import listed
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.source_settings import require_variables

_BUNDLED = [
    Path(matplotlib.get_data_path(), "fonts", "ttf", name) for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf")
]
# The first word of these characters' Unicode names, where it is not the name of a Noto font.
_EAST_ASIAN = {
    "CJK",
    "HANGUL",
    "HIRAGANA",
    "KATAKANA",
    "KATAKANA-HIRAGANA",
    "BOPOMOFO",
    "FULLWIDTH",
    "HALFWIDTH",
    "IDEOGRAPHIC",
}


class MissingFontError(SettingsError):
    """The report needs a font that cannot be found or read."""


@dataclass(frozen=True)
class Typefaces:
    files: tuple[Path, ...]
    """Every file that the PDF may use, so that what else is installed cannot change it."""
    families: tuple[str, ...]
    """The installed families to use beside the bundled ones."""
    unprintable: frozenset[str]
    """Symbols that no font has."""


def typefaces_for(characters: Iterable[str], font_folder: str | None) -> Typefaces:
    """Find a font for every character. Raises `MissingFontError` when a letter has none."""
    wanted = {character for character in characters if not character.isspace() and not _is_joiner(character)}
    lacking = set().union(*(wanted - _covered(wanted, file, 0) for file in _BUNDLED))
    files, families = list(_BUNDLED), []
    problems = []
    for font in _installed(font_folder) if lacking else ():
        file = Path(str(font.path))
        try:
            found = _covered(lacking, file, font.index)
        except MissingFontError as error:
            # The system's fonts are only searched, so a damaged one matters only if a letter is left without any.
            if font_folder and file.is_relative_to(font_folder):
                raise
            problems.append(str(error))
            continue
        if found:
            files.append(file)
            families.append(font.family)
            if not (lacking := lacking - found):
                break
    if letters := sorted(character for character in lacking if unicodedata.category(character).startswith("L")):
        raise MissingFontError(" ".join([_advice(letters), *dict.fromkeys(problems)]))
    return Typefaces(tuple(dict.fromkeys(files)), tuple(dict.fromkeys(families)), frozenset(lacking))


def _is_joiner(character: str) -> bool:
    """These steer how their neighbours are drawn, and need no glyph."""
    return character in "\u200c\u200d" or "\ufe00" <= character <= "\ufe0f"


def _covered(characters: set[str], file: Path, index: int) -> set[str]:
    try:
        font = FT2Font(str(file), face_index=index)
    except (OSError, RuntimeError):
        raise _unreadable(file) from None
    return {character for character in characters if font.get_char_index(ord(character))}


def _unreadable(file: Path) -> MissingFontError:
    return MissingFontError(f"The font {file} cannot be read. Replace it with a sound copy.")


def _installed(font_folder: str | None) -> Iterator[typst.FontInfo]:
    """The fonts to try: the folder's first, and regular sans-serif faces before others."""
    if font_folder:
        if not Path(require_variables(font_folder)).is_dir():
            raise SettingsError(f"The font_folder {font_folder} is not a folder. Correct it under [report].")
        own = typst.Fonts(False, False, [font_folder]).fonts()
        # Typst passes over a file that it cannot read, and a system font would take its place unnoticed.
        read = {Path(str(font.path)).resolve() for font in own}
        for file in sorted(Path(font_folder).rglob("[!.]*")):
            if file.suffix.lower() in (".ttf", ".otf", ".ttc", ".otc") and file.resolve() not in read:
                raise _unreadable(file)
        yield from sorted(own, key=_preference)
    # The "Last Resort" font claims every character but draws only boxes.
    system = (
        font for font in typst.Fonts(True, False).fonts() if "lastresort" not in font.family.lower().replace(" ", "")
    )
    yield from sorted(system, key=_preference)


def _preference(font: typst.FontInfo) -> tuple[bool, int, bool, str, str]:
    unusual = font.style != "normal" or font.stretch != 1
    return unusual, abs(font.weight - 400), not font.family.startswith("Noto Sans"), font.family, font.path or ""


def _advice(letters: list[str]) -> str:
    examples: dict[str, str] = {}
    for letter in letters:
        script = unicodedata.name(letter, "CJK").split()[0]
        examples.setdefault("Noto Sans CJK" if script in _EAST_ASIAN else f"Noto Sans {script.title()}", letter)
    missing = listed([f"{font} (for {letter}, U+{ord(letter):04X})" for font, letter in examples.items()])
    return (
        f"The PDF needs a font that is not installed: {missing}. Install it (on Debian and Ubuntu, the packages are "
        "fonts-noto-core and fonts-noto-cjk), or put its file in a folder and set font_folder under [report]. "
        "The workbook (.xlsx) needs no font."
    )
