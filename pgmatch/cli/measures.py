"""What `evaluate` measured, in words and tables."""

from collections.abc import Sequence

from pgmatch.cli.terminal import results, say, table
from pgmatch.jobs.auditing import Audit
from pgmatch.jobs.evaluating import Evaluation


def audited(audit: Audit) -> None:
    figures = {"Precision": audit.precision, "Recall": audit.recall}
    rows = [
        [
            name,
            _percent(figure.estimate),
            f"{figure.low:.1%} to {figure.high:.1%}" if figure.estimate is not None else "",
            figure.answers,
        ]
        for name, figure in figures.items()
    ]
    table(["Pairwise", "Estimate", "95% interval", "Answers"], rows, to=results)
    say("", to=results)
    if unanswered := audit.questions - audit.recall.answers:
        say(f"{unanswered:,} of the audit's {audit.questions:,} pairs have no answer.", "yellow", results)
    if audit.recall.estimate is not None:
        say(audit.blind_spot, to=results)


def evaluated(evaluation: Evaluation) -> None:
    def percent(quality: object, names: Sequence[str] = ("precision", "recall", "f1")) -> list[str]:
        return [_percent(getattr(quality, name)) for name in names]

    measures = ["Precision", "Recall", "F1"]
    if pairs := evaluation.pairs:
        row = [f"{pairs.pairs:,}", *percent(pairs, ["accuracy", "error_rate"]), *percent(pairs)]
        table(["Pairs", "Accuracy", "Error rate", *measures], [row], to=results)
        say(_basis(pairs.found, pairs.same), to=results)
    if clusters := evaluation.clusters:
        ways = {"Pairwise": clusters.pairwise, "B-cubed": clusters.b_cubed, "Exact clusters": clusters.exact}
        table(["Entities", *measures], [[way, *percent(quality)] for way, quality in ways.items()], to=results)
        say(f"Rows with a true entity: {clusters.rows:,}. {_basis(clusters.found, clusters.same)}", to=results)
    if channels := evaluation.channels:
        say("", to=results)
        table(["Channel", "Recall"], [(name, _percent(share)) for name, share in channels.items()], to=results)
    say("", to=results)
    rows = [[threshold, *percent(q, ["accuracy"]), *percent(q)] for threshold, q in evaluation.thresholds.items()]
    table(["Threshold", "Accuracy", *measures], rows, to=results)


def _basis(found: int, same: int) -> str:
    return f"Pairs found, on which precision rests: {found:,}. True pairs, on which recall rests: {same:,}."


def _percent(share: float | None) -> str:
    return "not measured" if share is None else f"{share:.1%}"
