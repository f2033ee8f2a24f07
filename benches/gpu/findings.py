"""What a part can find, and how that sets the exit code."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum


class Verdict(Enum):
    FAILED = "FAILED"
    MISSED = "MISSED"
    TIMEOUT = "TIMEOUT"
    MISSING = "MISSING"
    CANNOT = "cannot"
    MEASURED = "measured"
    PASSED = "passed"


# The gravest is first. Python's own parser takes 2, for bad usage.
EXIT_CODES = {Verdict.FAILED: 1, Verdict.MISSED: 3, Verdict.TIMEOUT: 4, Verdict.MISSING: 5}


@dataclass(frozen=True)
class Finding:
    name: str
    verdict: Verdict
    detail: str


class Problem(Exception):
    """Ends one attempt, and becomes its finding."""

    def __init__(self, verdict: Verdict, detail: str) -> None:
        super().__init__(detail)
        self.verdict = verdict


def exit_code(findings: Iterable[Finding]) -> int:
    verdicts = {finding.verdict for finding in findings}
    return next((code for verdict, code in EXIT_CODES.items() if verdict in verdicts), 0)
