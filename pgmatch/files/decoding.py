"""A text file's bytes as UTF-8."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pgmatch.errors import PgmatchError
from pgmatch.files.archives import not_a_table

log = logging.getLogger("pgmatch.files")

ENCODINGS = ["utf-8", "utf-16", "utf-16-le", "utf-32", "cp1252", "cp1250", "cp1251", "cp932", "gb18030"]
# Lists of Western names often score a little higher as Windows-1250, which differs in only a few letters.
PRIOR_ODDS = {"cp1252": 2}
START_BYTES = 1 << 12
SAMPLE_LINES = 2000
CELL_END = re.compile(rb'[,;\t\r\n"]')
CONTROL = re.compile(rb"[\x00-\x08]")  # as in UTF-16, and in files that are not text


def as_utf8(data: bytes, encoding: str | None, file: str) -> bytes:
    """With no byte-order mark. UTF-8 is checked, but not copied."""
    if encoding is None and data.isascii() and not CONTROL.search(data, 0, START_BYTES):
        return data
    try:
        name = codecs.lookup(encoding or _detect(data, file)).name
        text = data.decode(name)
    except LookupError:
        raise PgmatchError(f"There is no encoding {encoding!r}. Try a name such as utf-8 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        if not (encoding or name.startswith("utf")):
            _refuse_a_mix(data, name, file)
        raise PgmatchError(
            f"Line {line} of {file} is not {name} text. If the file mixes encodings, save all of it as UTF-8."
            " Otherwise name its encoding with --encoding."
        ) from None
    if not (encoding or text.isascii() or name.startswith("utf")):
        _refuse_a_mix(data, name, file)
        log.warning("Read %s as %s. If its letters look wrong, name its encoding with --encoding.", file, name)
    return (data if name == "utf-8" else text.encode()).removeprefix(codecs.BOM_UTF8)


def _detect(data: bytes, file: str) -> str:
    """From the cells that are not plain ASCII, since numbers and codes would drown them."""
    import chardet

    if CONTROL.search(sample := data[:START_BYTES]) or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        sample = data[: 16 * START_BYTES]
    else:
        lines = (line for _, line in islice(_lines_beyond_ascii(data.removeprefix(codecs.BOM_UTF8)), SAMPLE_LINES))
        sample = b" ".join(cell for line in lines for cell in CELL_END.split(line) if not cell.isascii()) + b" "
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=ENCODINGS, compat_names=False)
    best = max(guesses, key=lambda guess: guess["confidence"] * PRIOR_ODDS.get(guess["encoding"] or "", 1))
    if best["encoding"] is None:
        raise not_a_table(file, f"a file of the type {best['mime_type']}")
    return "utf-8" if data.startswith(codecs.BOM_UTF8) else best["encoding"]


def _lines_beyond_ascii(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(io.BytesIO(data), start=1) if not line.isascii())


def _refuse_a_mix(data: bytes, name: str, file: str) -> None:
    """A code page reads any bytes, so lines of UTF-8 among its own would come out garbled.

    A short line of Chinese or Japanese can be valid UTF-8 by chance, but many cannot, and neither can a line that
    spells letters of a one-byte code page.
    """
    valid: list[int] = []
    others: list[int] = []
    spells_its_letters = False
    for number, line in _lines_beyond_ascii(data):
        try:
            text = line.decode()
        except UnicodeDecodeError:
            others.append(number)
            continue
        valid.append(number)
        with suppress(UnicodeEncodeError):
            spells_its_letters |= len(text.encode(name)) == len(text)
    if others and (spells_its_letters or 2 * len(valid) >= len(others)):
        raise PgmatchError(
            f"{file} mixes encodings: line {valid[0]} is UTF-8, and line {others[0]} is not."
            " Save all of it as UTF-8, or name one encoding with --encoding."
        )
