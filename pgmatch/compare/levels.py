"""The levels at which two values agree. Every kind uses this one scale."""

import numpy as np

from pgmatch.compare.records import Floats, Ints

# From DIFFERENT to CLOSER, less and less was replaced. Two names in CONTRAST differ only in a number, a choice such as
# a colour, a negation, a word such as diet, a measure, or the numeral of a sequel.
DIFFERENT, FAINT, HALF, LOOSE, CLOSE, CLOSER, CONTRAST = range(7)
# In a FRAGMENT or a SHORTENED value, something was only left out. An EQUIVALENT value is another way to write the
# same, such as a nickname.
FRAGMENT, SHORTENED, EQUIVALENT, TYPO, EXACT, MISSING = range(7, 13)
GRADES = np.array([DIFFERENT, FAINT, HALF, LOOSE, CLOSE, EQUIVALENT, TYPO, EXACT])
SIMILARITY_STEPS = (0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 1)


def grade(measured: Floats, steps: tuple[float, ...] = SIMILARITY_STEPS) -> Ints:
    """The level of each measure. It rises by one of the `GRADES` at each of the steps."""
    return np.where(np.isnan(measured), MISSING, GRADES[np.searchsorted(steps, measured, "right")])
