"""The names of countries and regions, and the suffixes of web domains, for sql/10_normalise/8_places.sql.

Names are given as they are written, best first, and SQL normalises them at install.
"""

import gettext
import re
from collections.abc import Iterator
from pathlib import Path

import pycountry
from babel import Locale
from publicsuffixlist import PSLFILE

from pgmatch.domain import storage

_PLACES = storage.read("places.toml")


def country_names() -> Iterator[tuple[str, str]]:
    """Each name or code of a country, with its two letters."""
    for country in pycountry.countries:
        for attribute in ("alpha_2", "alpha_3", "name", "official_name", "common_name"):
            if attribute in dict(country):
                yield getattr(country, attribute), country.alpha_2.lower()
    for code, names in _PLACES["countries"]["further"].items():
        yield from ((name, code) for name in names)
    codes = {country.alpha_2 for country in pycountry.countries} | {"XK"}
    for language in storage.words(_PLACES["countries"]["languages"]):
        yield from ((name, code.lower()) for code, name in Locale.parse(language).territories.items() if code in codes)


def region_names() -> Iterator[tuple[str, str]]:
    """Each name of a region, in English and in its country's languages, with its code.

    A code of digits keeps its country, since it is no more than a position in a list.
    """
    regions = sorted(pycountry.subdivisions, key=lambda region: region.code)
    for country in storage.words(_PLACES["regions"]["countries"]):
        languages = ["en", country.lower(), *{"CN": ["zh_CN"], "JP": ["ja"], "KR": ["ko"]}.get(country, [])]
        catalogs = [
            gettext.translation("iso3166-2", pycountry.LOCALES_DIR, [each], fallback=True) for each in languages
        ]
        for region in (each for each in regions if each.country_code == country):
            own = region.code.lower().split("-")[1]
            code = own if own.isalpha() else country.lower() + own
            for name in (region.code, region.name, *(catalog.gettext(region.name) for catalog in catalogs)):
                yield from ((form, code) for form in re.split(r" ?[\[\]]", name) if form)


def public_suffixes() -> dict[str, int]:
    """The rules of the Public Suffix List that have several labels. Any one label is a suffix anyway."""
    rules = (line.strip() for line in Path(PSLFILE).read_text("utf-8").splitlines())
    return {rule: 1 for rule in rules if "." in rule and not rule.startswith(("//", "!"))}
