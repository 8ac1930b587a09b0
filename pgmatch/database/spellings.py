"""The Latin spelling of each letter of other scripts, for sql/10_normalise/7_scripts.sql.

A spelling can hold marks, which SQL resolves by the letters around them:

    ^   replaces the vowel before it, as an Indic vowel sign or a small kana does
    A   an inherent vowel, which is silent at the end of a word
    *   doubles the next letter, as a small tsu does
"""

import re
import unicodedata

from anyascii import anyascii

from pgmatch.domain import storage

_SPELLING = storage.read("scripts.toml")["spelling"]
_INDIC = {"c": "ch", "ch": "chh"}


def alphabets() -> dict[str, str]:
    letters = [chr(code) for first, last in _SPELLING["alphabets"] for code in range(first, last + 1)]
    known = [letter for letter in letters if unicodedata.category(letter) in ("Ll", "Lo", "Lm", "Mn", "Mc")]
    return {letter: _with_marks(letter) for letter in known} | dict(_SPELLING["letters"])


def ideographs() -> dict[str, str]:
    """Each in pinyin. How Japanese reads it cannot be told from the character."""
    first, last = _SPELLING["ideographs"]
    return {letter: _plain(letter) for letter in map(chr, range(first, last + 1))}


def family_names() -> dict[str, str]:
    return dict(entry.split("=") for entry in storage.words(_SPELLING["family_names"]))


def script_starts() -> list[int]:
    """The code point at which each script starts, in order."""
    firsts = {unicodedata.name(letter).split()[0]: ord(letter) for letter in sorted(alphabets(), reverse=True)}
    del firsts["KATAKANA-HIRAGANA"], firsts["COMBINING"]
    return sorted([*firsts.values(), _SPELLING["ideographs"][0], ord("가")])


def _plain(letter: str) -> str:
    return re.sub("[^a-z]", "", anyascii(letter).lower())


def _with_marks(letter: str) -> str:
    name, spelling = unicodedata.name(letter), _plain(letter)
    if "ANA LETTER SMALL" in name:
        return "*" if name.endswith("TU") else f"^{spelling}"
    first, last = _SPELLING["inherent_vowel"]
    if not first <= ord(letter) <= last:
        return spelling
    if "VOWEL SIGN" in name or name.endswith(("VIRAMA", "AL-LAKUNA")):
        return f"^{spelling}" + "i" * ("VOCALIC" in name)
    if name.endswith(("ANUSVARA", "CANDRABINDU", "TIPPI", "BINDI")):
        return "n"
    if " LETTER " in name and name.endswith("A") and spelling.strip("aeiou"):
        return ("sh" if name.endswith((" SHA", " SSA")) else _INDIC.get(spelling, spelling)) + "A"
    return spelling
