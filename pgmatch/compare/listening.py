"""Finding by their sound the words that the aligner did not find by their spelling.

That is done for any name or address that was written in another script than its partner, and for people's whole names.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from pgmatch.compare import sounds
from pgmatch.compare.comparisons import NAME_KINDS
from pgmatch.compare.profiles import Profiles
from pgmatch.compare.records import Bools, Floats, Ints, Pairs
from pgmatch.compare.words import meetings
from pgmatch.domain.kinds import with_trait

if TYPE_CHECKING:
    from pgmatch.compare.alignment import Side

# From how alike two words sound to how surely each is found. Within the Latin script, more is asked.
ACROSS_SCRIPTS = ((0.5, 0.65, 0.8, 0.87, 0.95), (0, 0.3, 0.7, 0.87, 0.97))
WITHIN_LATIN = ((0.65, 0.72, 0.8, 0.95), (0, 0.6, 0.87, 0.95))
SURELY_FOUND = 0.9
LEADING_WORDS = 8


class Listener:
    def __init__(self, profiles: Profiles) -> None:
        self.profiles, self.readings, layout = profiles, profiles.readings, profiles.layout
        comparisons = np.arange(len(layout.comparisons))
        self.romanised = np.isin(comparisons, layout.of_kind(*with_trait("romanised")))
        self.whole_names = layout.people and layout.name is not None
        named = layout.of_kind(*NAME_KINDS) if layout.people else []
        self.of_name = np.isin(comparisons, named + ([] if layout.name is None else [layout.name]))

    def find(self, pairs: Pairs, left: "Side", right: "Side") -> None:
        across = self.readings.spelt[pairs.left] | self.readings.spelt[pairs.right]
        if self.whole_names or across.any():
            self._find_words(pairs, across, left, right)
            if self.profiles.layout.name is not None:
                self._find_whole_names(pairs, across, left, right)

    @cached_property
    def _words(self) -> tuple[pl.Series, Ints]:
        """Each word of the vocabulary respelt, and a number for its skeleton."""
        vocabulary = self.profiles.words.vocabulary
        respelt = sounds.respelt(vocabulary.set(vocabulary.str.contains(r"\d"), ""))
        return respelt, sounds.skeletons(respelt).rank("dense").to_numpy().astype(np.int64)

    @cached_property
    def _names(self) -> tuple[pl.Series, Ints]:
        """The same for each reading's name."""
        respelt = sounds.respelt(self.profiles.columns[self.profiles.layout.naming])
        return respelt, sounds.skeletons(respelt).rank("dense").to_numpy().astype(np.int64)

    def _find_words(self, pairs: Pairs, across: Bools, left: "Side", right: "Side") -> None:
        respelt, skeleton = self._words
        ones, others = (self._loose(side, across) for side in (left, right))
        # Across scripts every two words of a pair meet, and within one only those with the same skeleton.
        wanted, keys = (
            side.pair[slots] << 32 | np.where(across[side.pair[slots]], 0, skeleton[side.word[slots]])
            for side, slots in ((left, ones), (right, others))
        )
        order = np.argsort(keys, kind="stable")
        at, span = meetings(keys[order], wanted)
        ones, others = ones[span], others[order[at]]
        related = (left.comparison[ones] == right.comparison[others]) | (
            self.of_name[left.comparison[ones]] & self.of_name[right.comparison[others]]
        )
        ones, others = ones[related], others[related]
        pair = left.pair[ones]
        found = self._found(
            respelt.gather(left.word[ones]), respelt.gather(right.word[others]), pairs[pair], across[pair]
        )
        ones, others, found = ones[found > 0], others[found > 0], found[found > 0]
        rarity = np.minimum(left.rarity[ones], right.rarity[others])
        for side, slots in ((left, ones), (right, others)):
            np.maximum.at(side.found, slots, found)
            np.minimum.at(side.rarity, slots[found > 0.5], rarity[found > 0.5])

    def _loose(self, side: "Side", across: Bools) -> Ints:
        heard = np.where(
            across[side.pair], self.romanised[side.comparison], self.whole_names & self.of_name[side.comparison]
        )
        return np.flatnonzero(heard & (side.found < SURELY_FOUND) & (side.place < LEADING_WORDS))

    def _find_whole_names(self, pairs: Pairs, across: Bools, left: "Side", right: "Side") -> None:
        """Scripts and clerks cut a name into words in different places."""
        respelt, skeleton = self._names
        words = sum(
            np.bincount(side.pair, self.of_name[side.comparison], len(pairs)) * sign
            for side, sign in ((left, 1), (right, -1))
        )
        same_skeleton = self.whole_names & (skeleton[pairs.left] == skeleton[pairs.right])
        which = np.flatnonzero((across | same_skeleton) & (words != 0))
        found, heard = np.zeros(len(pairs), np.float32), pairs[which]
        found[which] = self._found(respelt.gather(heard.left), respelt.gather(heard.right), heard, across[which])
        for side in (left, right):
            slots = np.flatnonzero(self.of_name[side.comparison])
            side.found[slots] = np.maximum(side.found[slots], found[side.pair[slots]])

    def _found(self, left: pl.Series, right: pl.Series, pairs: Pairs, across: Bools) -> Floats:
        vowelless = self.readings.vowelless
        likeness = sounds.likeness(left, right, (vowelless[pairs.left], vowelless[pairs.right]))
        found = np.where(across, np.interp(likeness, *ACROSS_SCRIPTS), np.interp(likeness, *WITHIN_LATIN))
        return found.astype(np.float32)
