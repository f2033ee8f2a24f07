"""A run's findings, cut to one screen."""

from collections import Counter
from collections.abc import Mapping, Sequence

from gpu.findings import EXIT_CODES, Finding, Verdict

LINES, COLUMNS = 40, 120


def summary(title: str, parts: Mapping[str, Sequence[Finding]]) -> str:
    # Problems come first. The parts then take turns, so each shows its first findings.
    ranked = sorted(
        (finding.verdict not in EXIT_CODES, finding.verdict != Verdict.CANNOT, place, part)
        for part, findings in parts.items()
        for place, finding in enumerate(findings)
    )
    shown = {(part, place) for *_, place, part in ranked[: LINES - len(parts) - 2]}
    lines = [title]
    for part, findings in parts.items():
        counts = Counter(finding.verdict for finding in findings)
        tally = ", ".join(f"{counts[each]} {each.value}" for each in Verdict if counts[each])
        lines.append(f"{part}: {tally}")
        lines += [
            f"  {finding.verdict.value:<8}  {finding.name}: {finding.detail}".removesuffix(": ")
            for place, finding in enumerate(findings)
            if (part, place) in shown
        ]
    if len(ranked) > len(shown):
        lines.append(f"{len(ranked) - len(shown)} more are in the parts' findings.md.")
    return "\n".join(
        line if len(line) <= COLUMNS else line[: COLUMNS - 3] + "..." for line in lines
    )
