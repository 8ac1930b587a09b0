"""How often an audit's 95% intervals hold the true pairwise precision and recall, and how wide they are.

Each set is matched once. Audits are then drawn with many seeds, and answered from the set's truth.
"""

from pathlib import Path

import harness
import numpy as np
import polars as pl
from matched import matched

from pgmatch.compare.records import Pairs
from pgmatch.learning.audit_estimate import Interval, estimate
from pgmatch.learning.audit_sample import Frame
from pgmatch.worker import auditing

SETS = [
    *["fake-1000", "febrl3", "chicago-ecp", "reviews-haematology", "cddb", "cora", "patstat", "affiliations"],
    *["wdc-products", "dblp-acm", "footballers", "osm-yelp-pittsburgh", "abt-buy", "powerplants-uk", "amazon-google"],
    *["cities-other-scripts", "autofj-hospital", "ofac-people", "ferc-eia-plants", "autofj-drug"],
]
WIDEST = 0.2


def match(url: str, folder: Path) -> tuple[Frame, Pairs, int]:
    """What audits of this set are drawn from, its true pairs, and how many of them share an entity."""
    with matched(url, folder) as (matcher, members, wanted):
        frame = Frame(auditing.population(matcher, members))
    return frame, wanted, int((members.entities[wanted.left] == members.entities[wanted.right]).sum())


def describe(intervals: list[Interval], truth: float) -> str:
    """The truth, the share of intervals that hold it, their median width, and the share that are too wide."""
    low, high = np.array([(interval.low, interval.high) for interval in intervals], float).T
    figures = truth, np.mean((low <= truth) & (truth <= high)), np.median(high - low), np.mean(high - low > WIDEST)
    return "".join(f"{100 * figure:9.1f}" for figure in figures)


def measure(frame: Frame, wanted: Pairs, found: int, answers: int, seeds: range) -> str:
    true_codes = pl.Series(wanted.codes()).sort().to_numpy()
    audits = []
    for seed in seeds:
        sample = frame.draw(answers, np.random.default_rng(seed))
        nearest = np.searchsorted(true_codes, sample.pairs.codes()).clip(max=len(true_codes) - 1)
        audits.append(estimate(sample.design, sample.strata, true_codes[nearest] == sample.pairs.codes()))
    precision = describe([audit.precision for audit in audits], found / max(audits[0].inside_pairs, 1))
    recall = describe([audit.recall for audit in audits], found / len(wanted))
    return f"{precision} |{recall}{100 * np.mean([audit.misses_beyond for audit in audits]):9.1f}"


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--answers", type=int, default=200)
    parser.add_argument("--audits", type=int, default=300)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.audits)
    harness.show("", "precision     held    width  over 20 |   recall     held    width  over 20   warned")
    with harness.workplace() as (_, url):
        for name in arguments.sets:
            harness.show(name, measure(*match(url, arguments.data / name), arguments.answers, seeds))


if __name__ == "__main__":
    main()
