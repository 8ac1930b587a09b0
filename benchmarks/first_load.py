"""`pgmatch dedupe`, file to file, beside a tuned Splink on the same generated people."""

import sys

import harness
from harness import PGMATCH, show, timed


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--splink", default=sys.executable, help="a Python that has Splink; empty to leave it out")
    arguments = parser.parse_args()
    with harness.workplace() as (work, _):
        show("pgmatch --help", f"{min(timed(PGMATCH, '--help').seconds for _ in range(5)):.2f} s")
        for rows in arguments.rows:
            folder, out = harness.people(arguments.data, rows, arguments.seed), work / "out.csv"
            ours = timed(PGMATCH, "dedupe", folder / "records.csv", "--out", out)
            figures = f"{ours.seconds:6.1f} s  F1 {harness.f1(out, folder / 'truth.csv'):.1f}  {ours.peak_gb:.2f} GB"
            show(f"{rows:,} rows, pgmatch", f"{figures}  {1e6 * ours.seconds / rows:.0f} µs a row")
            if arguments.splink:
                peer = harness.splink(arguments.splink, folder, out)
                figures = (
                    f"{peer.seconds:6.1f} s  F1 {harness.f1(out, folder / 'truth.csv'):.1f}  {peer.peak_gb:.2f} GB"
                )
                show(f"{rows:,} rows, Splink", f"{figures}  pgmatch takes {ours.seconds / peer.seconds:.1f}x")


if __name__ == "__main__":
    main()
