"""Text in each of DICOM's character sets (PS3.5 6.1, PS3.3 C.12.1.1.2).

pydicom 3.0 does not know ISO_IR 203, leaves the escape sequences of ISO 2022 IR 58 in the text, and
can't write katakana beside Latin letters. Character sets are named by their pydicom codecs.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

DEFAULT = "iso8859"  # ASCII by the standard; any other byte is read as Latin-1

_LATIN_1, _KATAKANA = "latin_1", "shift_jis"
# By ISO-IR number: the codec, and the escape sequence that selects the set.
_SETS = {
    "6": (DEFAULT, b"\x1b(B"),
    "100": (_LATIN_1, b"\x1b-A"),
    "101": ("iso8859_2", b"\x1b-B"),
    "109": ("iso8859_3", b"\x1b-C"),
    "110": ("iso8859_4", b"\x1b-D"),
    "144": ("iso_ir_144", b"\x1b-L"),
    "127": ("iso_ir_127", b"\x1b-G"),
    "126": ("iso_ir_126", b"\x1b-F"),
    "138": ("iso_ir_138", b"\x1b-H"),
    "148": ("iso_ir_148", b"\x1b-M"),
    "203": ("iso8859_15", b"\x1b-b"),
    "166": ("iso_ir_166", b"\x1b-T"),
    "13": (_KATAKANA, b"\x1b)I"),
    "87": ("iso2022_jp", b"\x1b$B"),
    "159": ("iso2022_jp_2", b"\x1b$(D"),
    "149": ("euc_kr", b"\x1b$)C"),
    "58": ("iso_ir_58", b"\x1b$)A"),
}
_ESCAPE_OF = dict(_SETS.values())
_ROMAJI = b"\x1b(J"  # the Latin letters that go with katakana
_SELECTED_BY = {escape: codec for codec, escape in _SETS.values()} | {_ROMAJI: DEFAULT}
# These take the place of ASCII (G0). All others use only the bytes above 127 (G1).
_KANJI = ("iso2022_jp", "iso2022_jp_2")
_ESCAPES = b"|".join(map(re.escape, _SELECTED_BY))
_RUNS = re.compile(_ESCAPES + rb"|[\x80-\xff]+|[!-~]+|[\0- \x7f]")
_ASCII = bytes(range(32, 127))


@lru_cache(maxsize=256)
def codecs_named(names: tuple[str, ...]) -> tuple[str, ...]:
    """The codecs for the values of Specific Character Set, or for pydicom's names of them."""
    return tuple(map(_codec, names)) or (DEFAULT,)


def _codec(name: str) -> str:
    if name in _ESCAPE_OF:
        return name
    if term := re.fullmatch(r"ISO[ _-]?(?:2022[ _-]?)?(?:IR[ _-]?)?(\d{1,3})", name.upper()):
        return "utf-8" if term[1] == "192" else _SETS.get(term[1], _SETS["6"])[0]
    # GBK and GB18030, and names such as UTF-8 that some programs write.
    with suppress(LookupError, ValueError):
        codec = codecs.lookup(name.removeprefix("ISO 2022 ")).name
        if "escape" not in codec and _ASCII.decode(codec, "replace") == _ASCII.decode():
            return codec
    return DEFAULT


def is_plain(data: bytes) -> bool:
    """Whether the bytes mean the same text in every character set."""
    return data.isascii() and b"\x1b" not in data


def decode(data: bytes, sets: Sequence[str] = (DEFAULT,), vr: str = "LO") -> str:
    """Decode text. Bytes that their character set does not define become U+FFFD."""
    if is_plain(data):
        return data.decode()
    # Some writers leave out the escape sequence where only one set can be meant.
    g1 = next((codec for codec in sets if codec not in (DEFAULT, *_KANJI)), _LATIN_1)
    if b"\x1b" not in data or sets[0] not in _ESCAPE_OF:
        return data.decode(g1, "replace")
    g0, parts = DEFAULT, []
    for run in _RUNS.findall(data):
        if codec := _SELECTED_BY.get(run):
            g0, g1 = (codec, g1) if codec in (DEFAULT, *_KANJI) else (g0, codec)
        elif run[0] > 127:
            parts.append(run.decode(g1, "replace"))
        elif g0 in _KANJI and b"!" <= run[:1] <= b"~":
            parts.append((_ESCAPE_OF[g0] + run).decode(g0, "replace"))
        else:
            parts.append(run.decode())
            if sets[0] not in (DEFAULT, *_KANJI) and any(_is_delimiter(c, vr) for c in parts[-1]):
                g1 = sets[0]
    return "".join(parts)


def encode(text: str, sets: Sequence[str] = (DEFAULT,), vr: str = "LO") -> bytes:
    """Encode text. A character that is in none of the sets becomes a question mark."""
    if text.isascii():
        return text.encode()
    if sets[0] in _ESCAPE_OF and (len(sets) > 1 or sets[0] in _KANJI):
        return b"".join(_with_escapes(text, sets, vr))
    try:
        return text.encode(sets[0])
    except UnicodeError:  # pydicom reads a set that it does not know as Latin-1
        return b"".join(c.encode(sets[0], "ignore") or c.encode(_LATIN_1, "replace") for c in text)


def _is_delimiter(character: str, vr: str) -> bool:
    """Whether the first character set is active again after this character (PS3.5 6.1.2.5.3)."""
    separators = {"PN": "\\^=", "LT": "", "ST": "", "UT": ""}.get(vr, "\\")
    return character in "\t\n\f\r" or character in separators


def _with_escapes(text: str, sets: Sequence[str], vr: str) -> Iterator[bytes]:
    first = DEFAULT if sets[0] in _KANJI else sets[0]
    g1, g0 = first, DEFAULT
    # Many readers know only the last escape sequence, so a set is selected again after kanji.
    latest = first
    for character in (*text, ""):  # "" is the end of the value
        codec, data = _bytes_of(character, sets)
        if codec in _KANJI:
            if codec != g0:
                yield _ESCAPE_OF[codec]
            g0 = latest = codec
        elif g0 in _KANJI:
            yield _ROMAJI if first == _KATAKANA else _ESCAPE_OF[DEFAULT]
            g0, latest = DEFAULT, first if first == g1 == _KATAKANA else DEFAULT
        if not character or _is_delimiter(character, vr):
            if g1 != first != DEFAULT:
                yield _ESCAPE_OF[first]
            g1, latest = first, first if latest == g1 else DEFAULT
        elif codec not in (DEFAULT, latest):
            yield _ESCAPE_OF[codec]
            g1 = latest = codec
        yield data


def _bytes_of(character: str, sets: Sequence[str]) -> tuple[str, bytes]:
    """The first of the sets that has the character, and its bytes there."""
    if character.isascii():
        return DEFAULT, character.encode()
    for codec in filter(_ESCAPE_OF.__contains__, sets):
        data = character.encode(codec, "ignore")
        if codec in _KANJI:
            if data.startswith(escape := _ESCAPE_OF[codec]):
                return codec, data[len(escape) : len(escape) + 2]
        elif data and min(data) > 127 and (codec != _KATAKANA or len(data) == 1):
            return codec, data
    return DEFAULT, character.encode(_LATIN_1, "replace")
