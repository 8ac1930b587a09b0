"""Which words of each record of a pair are found in the other, in any field, allowing for typos and abbreviations."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rapidfuzz.distance import OSA, Hamming, LCSseq, Prefix
from rapidfuzz.process import cpdist

from pgmatch.compare.comparisons import NAME_KINDS
from pgmatch.compare.frequencies import UNSEEN, WORDS, TermFrequencies, checksums
from pgmatch.compare.listening import Listener
from pgmatch.compare.profiles import Profiles
from pgmatch.compare.records import Bools, Floats, Ints, Pairs
from pgmatch.compare.words import STOP_WORDS, choices, legal_forms, meetings, spans
from pgmatch.domain import languages

LEADING_WORDS = 20  # of a value; later ones must agree exactly, which bounds the work on long texts
FILLER_RARITY = 1.5
# A typo is rare beside the word that was meant. A word that at least so many entities hold, and at least this share
# of those that hold the other, is a word of its own.
OWN_WORD_HOLDERS, OWN_WORD_SHARE = 3, 0.05
FAMILIAR = 10  # holders of a word
AFFIX = 3  # letters
OTHER_WORD = 0.3  # the likeness of two words that are only spelt alike


@dataclass(frozen=True)
class Side:
    """The words of one record of each pair, and how surely each was found in the other, from 0 to 1."""

    pair: Ints
    word: Ints
    comparison: NDArray[np.int16]
    place: NDArray[np.int8]
    filler: Bools
    found: Floats
    rarity: Floats  # how surprising the word is in a record, in nats

    def of_pairs(self, kept: Bools) -> "Side":
        slots = np.flatnonzero(kept[self.pair])
        columns = {name: column[slots] for name, column in vars(self).items()}
        return replace(Side(**columns), pair=(np.cumsum(kept) - 1)[self.pair[slots]])


class Aligner:
    def __init__(self, profiles: Profiles, counts: TermFrequencies) -> None:
        self.words, self.firms, layout = profiles.words, profiles.firms, profiles.layout
        self.name, self.thing_name, vocabulary = layout.name, layout.thing_name, profiles.words.vocabulary
        self.keys, self.listener = checksums(vocabulary, WORDS), Listener(profiles)
        self.holders = counts[self.keys]
        self.entities = counts.entities + UNSEEN
        self.rarity = self.rarity_of(self.holders)
        # In a small table, a word can be rare without being a name.
        self.small_table = counts.entities < UNSEEN
        self.familiar = (self.holders >= FAMILIAR) | self.small_table
        self.personal = np.isin(np.arange(len(layout.comparisons)), layout.of_kind(*NAME_KINDS, "full_name"))
        self.texts = np.array(vocabulary.to_list(), object)
        self.length = vocabulary.str.len_chars().to_numpy().astype(np.int32)
        self.digits = vocabulary.str.contains(r"\d").to_numpy()
        self.number = vocabulary.str.contains(r"^[\d.]+$").to_numpy()
        self.letter = vocabulary.str.contains("^[a-z0-9]$").to_numpy()
        self.ends_in_s = vocabulary.str.ends_with("s").to_numpy()  # St Mary's and St Mark's are as short as without
        self.vowels_end = vocabulary.str.replace("[^aeiouy]*e?s?$", "").str.len_chars().to_numpy()
        bits = {word: 2 << at for at, words in enumerate(choices()) for word in words}
        # The choice that a word names is the word itself, or its prefix.
        chosen = vocabulary.str.extract(f"^({'|'.join(languages.group_of('opposed_prefixes'))})").fill_null(vocabulary)
        self.chosen = chosen.replace_strict({word: at for at, word in enumerate(bits)}, default=-1).to_numpy()
        # A bit for the kind of that choice. Numbers are the first kind.
        self.choice = np.array([*bits.values(), 0])[self.chosen] | self.digits
        self.variant = vocabulary.is_in(languages.words("variant_words")).to_numpy()
        self.negation = vocabulary.is_in(languages.words("negations")).to_numpy()
        self.negated = vocabulary.str.contains(f"^(?:{'|'.join(languages.words('negating_prefixes'))})").to_numpy()
        self.code = self.digits & (self.length >= np.where(self.number, 5, 4))
        self.filler = vocabulary.is_in([*STOP_WORDS, *legal_forms()]).to_numpy()
        self.ends = [checksums(part, 0) for part in (vocabulary.str.head(1), vocabulary.str.tail(3))]

    def __call__(self, pairs: Pairs) -> tuple[Side, Side]:
        left, right = self._side(pairs.left), self._side(pairs.right)
        keys = [side.pair << 32 | side.word for side in (left, right)]
        if len(keys[1]):
            at = np.minimum(np.searchsorted(keys[1], keys[0]), len(keys[1]) - 1)
            same = keys[1][at] == keys[0]
            # A lone letter or digit, such as a size, means something else in another field.
            same &= ~self.letter[left.word] | (left.comparison == right.comparison[at])
            left.found[same] = right.found[at[same]] = 1
        loose = [np.flatnonzero((side.found == 0) & (side.place < LEADING_WORDS)) for side in (left, right)]
        self._find_within(left, loose[0], pairs.right)
        self._find_within(right, loose[1], pairs.left)
        self._find_alike(left, right, *self._sharing_an_end(left, right, *loose))
        self.listener.find(pairs, left, right)
        if self.firms is not None:
            self._find_initials(left, right, self.firms["letters"].gather(pairs.right))
            self._find_initials(right, left, self.firms["letters"].gather(pairs.left))
        return left, right

    def rarity_of(self, holders: Floats | float) -> Floats:
        """Of a word that so many entities hold."""
        return np.asarray(np.log(self.entities / (holders + 1)), np.float32)

    def _side(self, records: Ints) -> Side:
        words = self.words
        slots, pair = spans(words.starts[records], words.starts[records + 1] - words.starts[records])
        word = words.word[slots].astype(np.int64)
        found = np.zeros(len(slots), np.float32)
        comparison = words.comparison[slots]
        filler = self.filler[word] & ~self.personal[comparison]
        rarity = np.where(filler, np.minimum(self.rarity[word], FILLER_RARITY), self.rarity[word])
        return Side(pair, word, comparison, words.place[slots], filler, found, rarity)

    def _spelling(self, words: Ints) -> pl.Expr:
        return pl.lit(self.words.vocabulary.gather(words))

    def _find_within(self, side: Side, loose: Ints, others: Ints) -> None:
        """Find the words that the other record runs together with its neighbours, or cuts in two."""
        word = side.word[loose]
        loose = loose[self.code[word] | (self.length[word] >= 5)]
        others_text = self.words.joined.gather(others[side.pair[loose]])
        within = others_text.str.contains(self._spelling(side.word[loose]), literal=True)
        side.found[loose[within.to_numpy()]] = 0.9

    def _find_initials(self, side: Side, other: Side, letters: pl.Series) -> None:
        """Find the words of a name that are the first letters of a run of the other's words, themselves not found."""
        lost, others = (np.flatnonzero((each.found < 0.7) & (each.comparison == self.name)) for each in (side, other))
        lost = lost[(self.length[side.word[lost]] >= 2) & (self.length[side.word[lost]] <= 6)]
        first = letters.gather(side.pair[lost]).str.find(self._spelling(side.word[lost]), literal=True)
        lost = lost[first.is_not_null().to_numpy()]
        lengths = self.length[side.word[lost]]
        places, run = spans(side.pair[lost] << 8 | first.drop_nulls().to_numpy(), lengths)
        free = other.pair[others] << 8 | other.place[others]
        whole = np.bincount(run, np.isin(places, free), len(lost)) == lengths
        side.found[lost[whole]] = other.found[others[np.isin(free, places[whole[run]])]] = 0.8

    def _sharing_an_end(self, left: Side, right: Side, ones: Ints, others: Ints) -> tuple[Ints, Ints]:
        """One typo rarely changes both ends of a word, so only words with an end in common are compared."""
        ones, others = ones[~self.number[left.word[ones]]], others[~self.number[right.word[others]]]
        met = []
        for end in self.ends:
            keys = right.pair[others] << 32 | end[right.word[others]]
            order = np.argsort(keys, kind="stable")
            keys, wanted = keys[order], left.pair[ones] << 32 | end[left.word[ones]]
            at, span = meetings(keys, wanted)
            met.append((ones[span], others[order[at]]))
        return np.concatenate([one for one, _ in met]), np.concatenate([other for _, other in met])

    def _find_alike(self, left: Side, right: Side, ones: Ints, others: Ints) -> None:
        if not len(ones):
            return
        codes, back = np.unique(Pairs.between(left.word[ones], right.word[others]).codes(), return_inverse=True)
        likeness, within = self._likeness(codes >> 32, codes & 0xFFFFFFFF)
        likeness, within = likeness[back], within[back]
        longer_by = self.length[right.word[others]] - self.length[left.word[ones]]
        shorter = longer_by > 0
        part = within & (np.where(shorter, right.found[others], left.found[ones]) > 0)  # of a word found run together
        likeness[part] = 0.9
        # Kansas is within Arkansas, but has not been run together with anything, so only their likeness counts.
        stray = within & ~part & (np.abs(longer_by) <= AFFIX)
        stray &= ~self.digits[left.word[ones]] & ~self.digits[right.word[others]]
        left.found[ones[stray & shorter]] = right.found[others[stray & ~shorter]] = 0
        # An initial or a short stem says something only where its word would stand.
        brief = np.minimum(self.length[left.word[ones]], self.length[right.word[others]]) < 3
        in_place = left.comparison[ones] == right.comparison[others]
        if self.firms is not None:
            in_place &= (left.comparison[ones] != self.name) | (left.place[ones] == right.place[others])
        alike: Bools = (likeness > 0) & (~brief | part | in_place)
        ones, others, likeness = ones[alike], others[alike], likeness[alike]
        # A misspelt word is rare, but tells no more than the word that was meant.
        rarity = np.minimum(left.rarity[ones], right.rarity[others])
        for side, slots in ((left, ones), (right, others)):
            np.maximum.at(side.found, slots, likeness)
            np.minimum.at(side.rarity, slots, rarity)

    def _likeness(self, ones: Ints, others: Ints) -> tuple[Floats, Bools]:
        """How alike these different words are, and whether one is all within the other."""
        texts = self.texts[ones].tolist(), self.texts[others].tolist()
        edits, common, prefix = (
            cpdist(*texts, scorer=scorer) for scorer in (OSA.distance, LCSseq.similarity, Prefix.similarity)
        )
        short = np.minimum(self.length[ones], self.length[others])
        long = np.maximum(self.length[ones], self.length[others])
        coded = self.digits[ones] | self.digits[others]
        # Past the letters that both start with, a contraction has no vowels: "mgmt" is one, and "india" is not.
        contracted = self.vowels_end[np.where(self.length[ones] == short, ones, others)] <= prefix
        abbreviated = (prefix == short) | (prefix > 0) & (common == short) & contracted
        one_edit = (edits == 1) & (short == long)
        transposed = one_edit.copy()
        swaps = (self.texts[words[one_edit]].tolist() for words in (ones, others))
        transposed[one_edit] = cpdist(*swaps, scorer=Hamming.distance) == 2
        rules = [
            (coded & (common == short) & (short >= 5), 0.7),
            (coded & (prefix == short) & (short >= 2), 0.5),
            (coded & (edits <= long // 5), 0.3),
            (coded | (self.choice[ones] & self.choice[others] > 0) & (self.chosen[ones] != self.chosen[others]), 0.0),
            ((self.negation[ones] != self.negation[others]) & (edits * 4 > long), 0.0),
            ((edits == 1) & ((long >= 5) | transposed & (long == 4)), 0.9),
            ((edits == 1) & (long == 4), 0.7),
            (abbreviated & (short >= 3), 0.8),
            (edits <= long // 4, 0.7),
            (prefix == short, 0.6),
            ((edits <= long // 3) | (prefix >= 5), 0.5),
        ]
        likeness = np.select([rule for rule, _ in rules], [worth for _, worth in rules], 0)
        other = self._other_words(ones, others, edits, abbreviated, common == short) & ~coded & ~transposed
        likeness[other] = np.minimum(likeness[other], OTHER_WORD)
        return likeness.astype(np.float32), common == short

    def _other_words(self, ones: Ints, others: Ints, edits: Ints, abbreviated: Bools, within: Bools) -> Bools:
        """Which of these words that are spelt alike are two words, by the table's own vocabulary, and no typo."""
        fewer, more = np.sort([self.holders[ones], self.holders[others]], axis=0)
        both_used = fewer >= np.maximum(OWN_WORD_HOLDERS, OWN_WORD_SHARE * more)
        # Typos seldom hit the first letter, so Baylor and Taylor are two names unless one is a familiar word.
        replaced = (edits == 1) & (self.length[ones] == self.length[others])
        other_initial = replaced & (self.ends[0][ones] != self.ends[0][others]) & (more < FAMILIAR)
        negated = (self.negated[ones] != self.negated[others]) & (edits >= 2) & within
        # A small table cannot show what is a word, so there only a plain slip counts as a typo.
        stem = np.maximum(self.length[ones], self.length[others]) - (self.ends_in_s[ones] & self.ends_in_s[others])
        no_slip = self.small_table & ((edits >= 2) | (stem <= 4))
        return np.asarray((both_used | no_slip) & ~abbreviated | other_initial | negated)
