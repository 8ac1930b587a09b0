"""Comparing names across scripts and cultures, and the kinds for places."""

import random

import numpy as np
import polars as pl
import pytest

from pgmatch.compare import person_names, sounds
from pgmatch.compare.kinds import compare_values
from pgmatch.compare.kinds.numbers import compare_positions
from pgmatch.compare.levels import DIFFERENT, EQUIVALENT, EXACT, FAINT, HALF, MISSING, SHORTENED, TYPO
from tests.compare.test_readings import first_against_the_rest


@pytest.mark.parametrize(
    ("kind", "one", "other", "level"),
    [
        ("given_name", "mohammed", "muhammad", EQUIVALENT),
        ("given_name", "jose", "pepe", EQUIVALENT),
        ("given_name", "ma carmen", "maria del carmen", TYPO),
        ("given_name", "jose luis", "jose antonio", FAINT),
        ("given_name", "александр", "александра", DIFFERENT),
        ("family_name", "garriga fortuny", "garriga lluch", FAINT),
        ("family_name", "garriga fortuny", "fortuny", EQUIVALENT),
        ("family_name", "al zubaydi", "zubaidi", TYPO),
        ("family_name", "de la cruz", "delacruz", TYPO),
        ("family_name", "user181", "user182", DIFFERENT),
        ("family_name", "smith", "smith2", TYPO),
        ("date", "1972", "1972-06-21", SHORTENED),
        ("date", "1972", "1997-06-21", DIFFERENT),
        ("date", "1972", "1979", DIFFERENT),
        ("country", "us", "ru", DIFFERENT),
        ("website", "baylor.edu", "tayloru.edu", DIFFERENT),
        ("website", "larch.com", "larch.com /oak", EQUIVALENT),
        ("website", "psu.edu", "psu.edu berks", HALF),
        ("website", "facebook.com/larch", "facebook.com/larches", DIFFERENT),
    ],
)
def test_levels_either_way_round(kind, one, other, level):
    assert compare_values(kind, pl.Series([one, other]), pl.Series([other, one]))[0].tolist() == [level, level]


@pytest.mark.parametrize(
    ("name", "given", "family"),
    [
        ("иванов иван петрович", "иван", "иванов"),
        ("иванов иван", "иван", "иванов"),
        ("roman arkadyevich abramovich", "roman", "abramovich"),
        ("joao pereira da silva filho", "joao", "silva"),
        ("ヤマダ タロウ", "タロウ", "ヤマダ"),
    ],
)
def test_a_whole_name_is_cut_as_its_culture_builds_it(name, given, family):
    assert [part[0] for part in person_names.given_and_family(pl.Series([name]))] == [given, family]


def name_levels(*names):
    """The worse of the given and the family name's levels, for the first name against each other."""
    return first_against_the_rest(["full_name"], *([name] for name in names)).levels[1:].min(axis=0).tolist()


def test_within_a_script_its_own_letters_decide():
    same_sound, in_latin = name_levels("王伟\twei wang", "王威\twei wang", "wei wang")
    assert same_sound < SHORTENED and in_latin == EXACT


def test_a_name_without_vowels_fits_only_its_own_consonants():
    same, brother = name_levels("محمد الزبيدي\tmhmd al zbidi", "muhammad zubaydi", "khalid zubaydi")
    assert same >= SHORTENED and brother <= FAINT


def test_kanji_are_no_evidence_against_a_japanese_sound_only():
    rows = ["山田 太郎\ttailang yamada"], ["taro yamada"], ["john smith"]
    given, family = first_against_the_rest(["full_name"], *rows).levels[1:].tolist()
    assert (given, family) == ([MISSING, DIFFERENT], [EXACT, DIFFERENT])


def test_a_few_parts_of_a_long_name_fit_it():
    *parts, sister = name_levels("ana maria garriga lluch", "maria garriga", "ana garriga", "eva garriga lluch")
    assert min(parts) >= SHORTENED > sister


def test_likeness_of_sound_is_symmetric_bounded_and_highest_for_the_same_text():
    rng = random.Random(0)
    left, right = (
        sounds.respelt(pl.Series(["".join(rng.choices("abdehikmosuz", k=rng.randrange(40))) for _ in range(500)]))
        for _ in range(2)
    )
    likeness = sounds.likeness(left, right)
    assert likeness == pytest.approx(sounds.likeness(right, left), abs=1e-5)
    assert (likeness >= 0).all() and (likeness <= sounds.likeness(left, left) + 1e-5).all()


def test_positions_are_compared_over_the_earth():
    # Across the date line, half a degree of longitude near the pole, and the same at the equator.
    left, right = np.array([[10, 89.9, 1], [179.9999, 10, 10]]), np.array([[10, 89.9, 1], [-179.9999, 10.5, 10.5]])
    assert compare_positions(left, right)[0].tolist() == [TYPO, EQUIVALENT, DIFFERENT]
