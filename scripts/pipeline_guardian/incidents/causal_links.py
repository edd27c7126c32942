"""Which finding accounts for which. A link needs a mechanism and timing that both fit; order alone is not enough."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from pipeline_guardian.model.findings import Finding
from pipeline_guardian.rules.catalog import RULE_BY_CODE
from pipeline_guardian.rules.engine.facts import Facts


def candidates_for(findings: list[Finding], facts: Facts) -> Callable[[Finding], Iterator[Finding]]:
    """Gives the findings that could account for one of these, the best first."""
    claimed_by: dict[Finding, list[Finding]] = defaultdict(list)
    for finding in findings:
        explains = RULE_BY_CODE[finding.code].explains
        for effect in filter(None, explains(finding, facts) if explains else ()):
            claimed_by[effect].append(finding)

    def candidates(finding: Finding) -> Iterator[Finding]:
        yield from claimed_by.get(finding, ())
        explained_by = RULE_BY_CODE[finding.code].explained_by
        yield from filter(None, explained_by(finding, facts) if explained_by else ())

    return candidates
