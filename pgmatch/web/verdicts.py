"""The report's first words: whether to trust the result. Only an audit can say yes."""

from typing import Any, NamedTuple

from pgmatch.jobs.auditing import Audit

SOUND_PRECISION, SOUND_RECALL = 0.9, 0.8


class Verdict(NamedTuple):
    tone: str  # good, open or bad
    headline: str
    reason: str


def judge(status: dict[str, Any], audit: Audit | None) -> Verdict:
    if status["state"] == "paused":
        reason = "Nothing written to the table since the pause is in these figures. Resume it, and report again."
        return Verdict("bad", "Out of date: the matcher is paused", reason)
    if audit and not audit.outdated and (verdict := _by_audit(audit)):
        return verdict
    reason = "No audit has measured this result, so nobody knows yet how many of its merges are wrong."
    if audit and audit.outdated:
        reason = "The entities have changed since the audit was drawn, so its figures are those of an earlier result."
    elif audit:
        reason = "The audit has too few answers to give figures, or found no match to measure by."
    if status["model_unsure"]:
        advice = " The model is unsure of this data, and a few dozen decisions would help it."
        return Verdict("bad", "Do not rely on this result yet", reason + advice)
    return Verdict("open", "Not measured yet", reason)


def _by_audit(audit: Audit) -> Verdict | None:
    """A figure is taken to be above or below its bar only if its whole interval is."""
    precision, recall = audit.precision, audit.recall
    right, found = f"{SOUND_PRECISION:.0%} of the joined pairs are right", f"{SOUND_RECALL:.0%} of the matches"
    if precision.high is not None and precision.high < SOUND_PRECISION:
        return Verdict("bad", "Do not merge on this result", f"Fewer than {right}. Decide some pairs, and retrain.")
    if precision.low is not None and precision.low < SOUND_PRECISION:
        return Verdict("open", "Check before you merge", f"The audit cannot confirm that {right}.")
    if recall.high is not None and recall.high < SOUND_RECALL:
        reason = f"Fewer than {found} were found. Decide some pairs, and retrain."
        return Verdict("open", "Many matches are missed", reason)
    if precision.low is None:
        return None
    if recall.low is None or recall.low < SOUND_RECALL or audit.misses_beyond:
        reason = f"At least {right}. The audit cannot confirm that {found} were found."
        return Verdict("open", "The merges can be trusted, but matches may be missed", reason)
    return Verdict("good", "This result can be trusted", f"At least {right}, and at least {found} were found.")
