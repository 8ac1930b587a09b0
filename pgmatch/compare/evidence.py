"""What the records of a pair have in common, comparison by comparison, and how unlikely that is by chance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pgmatch.compare.alignment import Aligner
from pgmatch.compare.comparisons import NAME_KINDS
from pgmatch.compare.cores import CORES, Result, on_every_core
from pgmatch.compare.crowds import shareable
from pgmatch.compare.directions import opposed
from pgmatch.compare.frequencies import FILLED, UNSEEN, TermFrequencies, checksums, pair_keys
from pgmatch.compare.kinds import compare_values
from pgmatch.compare.kinds.numbers import compare_numbers, compare_positions
from pgmatch.compare.levels import (
    CONTRAST,
    DIFFERENT,
    EQUIVALENT,
    EXACT,
    FRAGMENT,
    HALF,
    MISSING,
    SHORTENED,
    TYPO,
    grade,
)
from pgmatch.compare.measures import measured_apart
from pgmatch.compare.overlap import Overlap
from pgmatch.compare.person_names import FEMALE, MALE
from pgmatch.compare.profiles import Profiles
from pgmatch.compare.records import Bools, Floats, Ints, Pairs, once_per_value
from pgmatch.compare.similarities import MENU, measure
from pgmatch.domain.kinds import kinds

BATCH_WORDS = 300_000  # larger batches take more memory, and are hardly quicker
LEAST_BATCH = 2_000  # pairs; fewer are not worth spreading over cores
PHRASE = 0.45  # words come in phrases, so all but the rarest shared word count only for this share
SAME_LENGTH = 1.5  # the surprise that two names have nothing but their shared words
OWN_WORD = 2.5  # and that they share a word which no third entity has
NAME_FOUND = 0.85  # how surely a word of a person's name must be found in the other record
CHOSEN_NAME = 7  # firms choose names that no other has: the odds on that, in nats


@dataclass(frozen=True)
class Evidence:
    """Comparison by pair, but for the whole records' `closeness`. `surprise` is that of the shared value, in nats."""

    levels: NDArray[np.int8]
    surprise: Floats
    similarity: Floats
    closeness: Floats

    def __getitem__(self, which: Ints | Bools | slice) -> "Evidence":
        return Evidence(*(np.ascontiguousarray(column[..., which]) for column in vars(self).values()))

    def adopt(self, comparisons: list[int], which: Ints, other: "Evidence") -> None:
        """Take some comparisons of some pairs from the `other` evidence, which is of just those pairs."""
        for at in comparisons:
            self.levels[at, which], self.surprise[at, which] = other.levels[at], other.surprise[at]
            self.similarity[at, which] = other.similarity[at]
        self.closeness[which] = np.maximum(self.closeness[which], other.closeness)

    def withdraw(self, comparisons: list[int], which: Bools) -> None:
        """Make no evidence of these comparisons of some pairs, unless they agree."""
        for at in comparisons:
            unknown = which & (self.levels[at] < EQUIVALENT)
            self.levels[at, unknown], self.similarity[at, unknown] = MISSING, np.nan

    def set_different(self, comparison: int, which: Bools) -> None:
        self.levels[comparison, which] = DIFFERENT
        self.similarity[comparison, which] = self.surprise[comparison, which] = 0

    @staticmethod
    def stack(parts: list["Evidence"]) -> "Evidence":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Evidence(*(np.concatenate(column, axis=-1) for column in columns))


class Comparer:
    def __init__(self, profiles: Profiles, counts: TermFrequencies) -> None:
        self.profiles, self.layout = profiles, profiles.layout
        self.align = Aligner(profiles, counts)
        self.unique = np.log(counts.entities + UNSEEN)
        surprises = on_every_core(lambda at: self._surprise_of_values(counts, at), profiles.whole)
        self.surprise = dict(zip(profiles.whole, surprises, strict=True))
        self.wordings = counts.wordings
        fields = range(len(self.layout.fields))
        self.reworded = {at: checksums(profiles.columns[at], at) for at in fields if self.wordings.has_space(at)}
        self.crowd_surprise = {
            at: counts.crowds.get(checksums(profiles.columns[at], at), np.nan)
            for at in shareable(self.layout)
            if counts.crowds.has_space(at)
        }

    def _surprise_of_values(self, counts: TermFrequencies, at: int) -> Floats:
        holders = once_per_value(lambda values: counts[checksums(values, at)], self.profiles.columns[at])
        others = np.maximum(holders - 2, 0)
        filled = counts[np.array([(FILLED << 32) + at])] + UNSEEN
        unseen = kinds()[self.layout.comparisons[at].kind].priors.unseen_frequency
        return np.asarray(np.log(filled / (others + unseen)))

    def __call__(self, pairs: Pairs) -> Evidence:
        return Evidence.stack(self.in_batches(lambda batch: self.compare(batch)[0], pairs))

    def in_batches(self, work: Callable[[Pairs], Result], pairs: Pairs) -> list[Result]:
        """The result for each batch in turn. No pairs make one empty batch."""
        words = self.profiles.words
        batches = len(pairs) * (len(words.word) / len(words.starts) + 1) / BATCH_WORDS
        batches = CORES * int(np.ceil(batches / CORES)) if len(pairs) > LEAST_BATCH else 1
        return on_every_core(work, [pairs[part] for part in np.array_split(np.arange(len(pairs)), batches)])

    def compare(self, pairs: Pairs) -> tuple[Evidence, Overlap]:
        """Compare one batch. Of several values, the best pair counts, but for less the more pairs there were."""
        readings = self.profiles.readings
        choices = readings.choose(pairs)
        leading = choices[self.layout.naming].rows if self.layout.naming in choices else pairs
        evidence, overlap = self._compare_readings(leading)
        for field, choice in choices.items():
            own = [at for at, comparison in enumerate(self.layout.comparisons) if comparison.field == field]
            if len(elsewhere := np.flatnonzero(~readings.hold_the_same(field, choice.rows, leading))):
                evidence.adopt(own, elsewhere, self._compare_readings(choice.rows[elsewhere])[0])
            evidence.surprise[own] = np.maximum(evidence.surprise[own] - np.log(choice.tries), 0)
            if self.layout.people:
                evidence.withdraw(own, choice.unreadable)
        return evidence, overlap

    def _compare_readings(self, pairs: Pairs) -> tuple[Evidence, Overlap]:
        layout = self.layout
        overlap = Overlap(self.align, self.align(pairs), len(layout.comparisons), len(pairs))
        texts = [at for at in range(len(layout.comparisons)) if at not in self.profiles.whole]
        levels, similarity = np.empty(overlap.most.shape, np.int8), np.empty(overlap.most.shape, np.float32)
        levels[texts], similarity[texts] = overlap.texts(texts)
        surprise = np.minimum(overlap.shared, overlap.rarest + PHRASE * (overlap.shared - overlap.rarest))
        # The better covered record counts twice, since a word left out says less than a word replaced.
        closeness = np.nan_to_num(np.cbrt(overlap.record_cover.prod(axis=0) * overlap.record_cover.max(axis=0)))
        evidence = Evidence(levels, surprise, similarity, closeness)
        for at in self.profiles.whole:
            self._whole_value(evidence, overlap, at, pairs)
        if layout.thing_name is not None:
            self._thing_name(evidence, overlap, layout.thing_name, pairs)
        if layout.people and layout.name is not None:
            self._parts_of_long_name(evidence, overlap)
            if not layout.fields[layout.name].similarities:  # or else the name is not cut into parts
                self._middle_names(evidence)
        if layout.people:
            self._generations(evidence, pairs)
            self._sexes(evidence, pairs)
            self._spouses(evidence, pairs)
            self._births(evidence)
        self._other_wordings(evidence, pairs)
        self._count_once(evidence)
        self._count_place_once(evidence, pairs)
        for at, field in enumerate(layout.fields):
            if field.similarities:
                evidence.similarity[at] = np.mean(self.chosen(at, pairs), axis=0)
                evidence.levels[at] = grade(evidence.similarity[at])
        return evidence, overlap

    def chosen(self, field: int, pairs: Pairs) -> list[Floats]:
        """The similarities that this field asked for."""
        left, right = (self.profiles.columns[field].gather(side) for side in (pairs.left, pairs.right))
        return [measure(MENU[name], left, right) for name in self.layout.fields[field].similarities]

    def _whole_value(self, evidence: Evidence, overlap: Overlap, at: int, pairs: Pairs) -> None:
        kind, column = self.layout.comparisons[at].kind, self.profiles.columns[at]
        if (longitude := self.layout.positions.get(at)) is not None:
            axes = self.profiles.numbers[at], self.profiles.numbers[longitude]
            level, similarity = compare_positions(
                *(np.stack([axis[end] for axis in axes]) for end in (pairs.left, pairs.right))
            )
        elif (numbers := self.profiles.numbers.get(at)) is not None:
            level, similarity = compare_numbers(kind, numbers[pairs.left], numbers[pairs.right])
        else:
            level, similarity = compare_values(kind, column.gather(pairs.left), column.gather(pairs.right))
        surprise = np.minimum(self.surprise[at][pairs.left], self.surprise[at][pairs.right])
        if kind in (*NAME_KINDS, "identifier"):  # swapped names, or a model number inside the other's name
            cover = overlap.least if kind in NAME_KINDS else overlap.most
            moved = (cover[at] >= NAME_FOUND) & ((level < EQUIVALENT) | (level == MISSING))
            if kind == "given_name":
                moved &= ~((level <= HALF) & (similarity >= 0.85))  # no swap, but another name that is spelt alike
            level[moved], similarity[moved], surprise[moved] = EQUIVALENT, 0.9, overlap.rarest[at, moved]
        evidence.levels[at], evidence.similarity[at], evidence.surprise[at] = level, similarity, surprise

    def _thing_name(self, evidence: Evidence, overlap: Overlap, name: int, pairs: Pairs) -> None:
        level, surprise = evidence.levels[name], evidence.surprise[name]
        firms, column, exact = self.profiles.firms, self.profiles.columns[name], np.flatnonzero(level == EXACT)
        # The same words in another order, or repeated, are not quite the same name.
        one, other = column.gather(pairs.left[exact]), column.gather(pairs.right[exact])
        reordered = one.ne_missing(other)
        turned_round = opposed(one.filter(reordered), other.filter(reordered))
        level[exact[reordered.to_numpy()]] = np.where(turned_round, CONTRAST, TYPO)
        whole = (level >= (TYPO if firms is None else FRAGMENT)) & (level != MISSING)
        surprise[whole] = overlap.shared[name, whole] + SAME_LENGTH
        surprise[whole & (overlap.rarest[name] > self.align.rarity_of(holders=2.5))] += OWN_WORD
        if firms is not None:
            left, right = (firms.select("core", "initials")[side] for side in (pairs.left, pairs.right))
            acronym = (left["core"] == right["initials"]) | (left["initials"] == right["core"])
            short = acronym.fill_null(False).to_numpy() & (level < FRAGMENT)
            level[short], surprise[short], evidence.similarity[name, short] = SHORTENED, self.unique, 0.7
            respaced = ((left["core"] == right["core"]) & (left["core"] != "")).fill_null(False).to_numpy() & (
                level < TYPO
            )
            level[respaced], evidence.similarity[name, respaced] = TYPO, 0.9
            surprise[level == TYPO] = self.unique + CHOSEN_NAME - 1
            surprise[level == EXACT] = self.unique + max(CHOSEN_NAME, self.unique)
        level[self._sequels(overlap, name, pairs)] = level[self._other_measures(overlap, name, pairs)] = CONTRAST
        for at in self.layout.of_kind("model_code"):
            found = overlap.codes(name, self.layout.of_kind("identifier"))
            evidence.levels[at], evidence.surprise[at], evidence.similarity[at] = found

    def _sequels(self, overlap: Overlap, name: int, pairs: Pairs) -> Bools:
        """Fund II is not Fund. A number in digits is weaker: it may be a shop's, which others leave out."""
        numbered = self.profiles.has_roman_numeral[np.stack([pairs.left, pairs.right])]
        if not numbered.any():
            return np.zeros(len(pairs), np.bool_)
        one_word_lost = overlap.total(overlap.lost & ~overlap.filler)[:, name].sum(axis=0) == 1
        only_one = numbered & ~numbered[::-1] & (overlap.lost_numbers[:, name] == 1)
        # A longer name may quote another field, such as a song's album, and have its numeral from there.
        words = overlap.total(~overlap.filler)[:, name]
        return np.asarray((only_one & (words == words[::-1] + 1)).any(axis=0) & one_word_lost)

    def _other_measures(self, overlap: Overlap, name: int, pairs: Pairs) -> Ints:
        """1/2 is not 1-1/2, and 12 in is not 12 cm, though each name has all the other's numbers."""
        numbered = (overlap.found_numbers[:, name] > 0) & (overlap.lost_numbers[:, name] == 0)
        which = np.flatnonzero(numbered.all(axis=0) & (overlap.total(overlap.lost)[:, name] <= 1).all(axis=0))
        left, right = (self.profiles.columns[name].gather(side[which]) for side in (pairs.left, pairs.right))
        unequal = (left != right).fill_null(False)
        return np.asarray(which[unequal.to_numpy()][measured_apart(left.filter(unequal), right.filter(unequal))])

    def _parts_of_long_name(self, evidence: Evidence, overlap: Overlap) -> None:
        """A whole name that is all within another has its given and family names there, wherever they stand.

        So it is with one surname of two, a middle name that somebody goes by, and a few parts of a long legal name.
        """
        parts = [at for at in self.layout.of_kind(*NAME_KINDS) if self.layout.comparisons[at].field == self.layout.name]
        spelt_out = (self.align.length[overlap.word] > 2) & (overlap.found >= NAME_FOUND)
        found = overlap.total(spelt_out)[:, parts]
        lost = overlap.total(overlap.lost)[:, [*parts, self.layout.naming]].sum(axis=1)
        within = ((found > 0).all(axis=1) & (lost == 0)).any(axis=0)
        for at in parts:
            raised = within & (evidence.levels[at] < SHORTENED)
            evidence.levels[at, raised], evidence.similarity[at, raised] = SHORTENED, 0.8
            evidence.surprise[at, raised] = overlap.rarest[at, raised]

    def _middle_names(self, evidence: Evidence) -> None:
        """John Adam and John Robert count as two given names, as do John A and John R."""
        given, family = self.layout.of_kind(*NAME_KINDS)[-2:]
        levels = evidence.levels
        apart = (levels[[given, family]] == EXACT).all(axis=0) & (levels[self.layout.naming] == DIFFERENT)
        evidence.set_different(given, apart)

    def _generations(self, evidence: Evidence, pairs: Pairs) -> None:
        """Sr and Jr count as two given names. Beside a name with neither, they are only half alike."""
        left, right = self.profiles.generations[pairs.left], self.profiles.generations[pairs.right]
        differing = np.flatnonzero(left != right)
        most = np.where((left * right)[differing] > 0, DIFFERENT, HALF)
        for at in self.layout.of_kind("given_name"):
            lowered = differing[known := evidence.levels[at, differing] != MISSING]
            evidence.levels[at, lowered] = np.minimum(evidence.levels[at, lowered], most[known])
            evidence.similarity[at, lowered] /= 2

    def _sexes(self, evidence: Evidence, pairs: Pairs) -> None:
        """Mr and Mrs count as two given names, whether the same initial follows them or none.

        A column of genders is wrong more often, so it only parts names that differ too, as Francis and Frances do.
        """
        by_title, by_gender = (
            sexes[pairs.left] * sexes[pairs.right] == MALE * FEMALE
            for sexes in (self.profiles.sexes, self.profiles.genders)
        )
        for at in self.layout.of_kind("given_name"):
            evidence.set_different(at, by_title | by_gender & (evidence.levels[at] < EXACT))

    def _spouses(self, evidence: Evidence, pairs: Pairs) -> None:
        """A. Ivanov and A. Ivanova count as two given names."""
        for given, forms in self.profiles.family_forms.items():
            evidence.set_different(given, forms.couples(pairs, evidence.levels[given] == EXACT))

    def _births(self, evidence: Evidence) -> None:
        """People who were born years apart are not close, however rare the name that they share."""
        for at, field in enumerate(self.layout.fields):
            if "birth" in field.roles:
                evidence.closeness[evidence.levels[at] == DIFFERENT] = 0

    def _other_wordings(self, evidence: Evidence, pairs: Pairs) -> None:
        """Two values that training found to say the same, such as Spurs and Tottenham, count as equal."""
        for at, keys in self.reworded.items():
            surprise = self.wordings.get(pair_keys(keys[pairs.left], keys[pairs.right]), np.nan)
            known = ~np.isnan(surprise)
            evidence.levels[at, known], evidence.similarity[at, known] = EXACT, 1
            evidence.surprise[at, known] = surprise[known]

    def _count_place_once(self, evidence: Evidence, pairs: Pairs) -> None:
        """A crowd's details, its postcode and its town are one fact. The first of them that agrees speaks for all."""
        levels, spoken = evidence.levels, np.zeros(len(pairs), np.bool_)
        for at, surprise in self.crowd_surprise.items():
            shared = (levels[at] == EXACT) & ~np.isnan(surprise[pairs.left] + surprise[pairs.right])
            evidence.surprise[at, shared] = surprise[pairs.left[shared]]
            levels[at, shared & spoken] = MISSING
            spoken |= shared
        for at in self.layout.of_kind("postcode") + self.layout.towns:
            levels[at, (levels[at] == EXACT) & spoken] = MISSING

    def _count_once(self, evidence: Evidence) -> None:
        """Two coordinates are one place, and namesakes have similar email addresses."""
        levels, of_kind = evidence.levels, self.layout.of_kind
        levels[list(self.layout.positions.values())] = MISSING
        names = levels[of_kind(*NAME_KINDS)]
        namesakes = ((names >= HALF) & (names != MISSING)).any(axis=0)
        for email in of_kind("email"):
            echo = namesakes & (levels[email] < EXACT)
            near = levels[email, echo]
            evidence.surprise[email, echo] = np.select([near == TYPO, near == EQUIVALENT], [6, 3], 0)
