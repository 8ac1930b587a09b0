"""The scorer, on a set whose figures can be worked out by hand."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

SCORECARD = Path(__file__).parents[1] / "benchmarks/scorecard.py"


def test_the_scorecard_counts_pairs_against_the_truth(url, tmp_path):
    names = ["Alder Mills Ltd", "Alder Mills Ltd", "Okoye Foods Inc", "Holt Marine GmbH"]
    files = {"records": ["id,company", *(f"{at},{name}" for at, name in enumerate(names))]}
    files["truth"] = ["id,entity", "0,a", "1,a", "2,b", "3,b"]  # no matcher could find the second pair
    (tmp_path / "firms").mkdir()
    for name, lines in files.items():
        (tmp_path / f"firms/{name}.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(
        [sys.executable, SCORECARD, "none", "--data", tmp_path],
        env=os.environ | {"PGMATCH_DATABASE_URL": url, "PATH": path},
        text=True,
    )
    assert printed.split()[:6] == ["firms", "66.7", "P", "100.0", "R", "50.0"]
