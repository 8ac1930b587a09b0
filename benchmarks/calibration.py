"""Whether a score is a probability: the share of scored candidates that are true, by band of score, with no labels."""

from itertools import pairwise

import harness
import numpy as np
from matched import matched
from scorecard import sets_in

BANDS = list(pairwise([0.02, 0.1, 0.5, 0.9, 1.01]))
FEWEST = 10  # pairs in a band, for its share to be shown


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("sets", nargs="*")
    arguments = parser.parse_args()
    harness.show("", "".join(f"{f'from {low}':>16}" for low, _ in BANDS))
    with harness.workplace() as (_, url):
        for name in arguments.sets or sets_in(arguments.data, "none"):
            with matched(url, arguments.data / name) as (matcher, members, wanted):
                edges = matcher.edges(None, with_extras=False)
            true = edges.among(members.ids).among(wanted)
            bands = [true[(edges.scores >= low) & (edges.scores < high)] for low, high in BANDS]
            cells = [f"{np.mean(band):.0%} of {len(band):,}" if len(band) >= FEWEST else "-" for band in bands]
            harness.show(name, "".join(f"{cell:>16}" for cell in cells))


if __name__ == "__main__":
    main()
