"""The report for a pull request: SARIF 2.1.0, and GitHub's workflow annotations."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from pipeline_guardian.model.reports.diagnosis import FindingEntry, Location, Report
from pipeline_guardian.render.index import Index, plain
from pipeline_guardian.rules.catalog import RULES

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


def _messages(report: Report) -> Iterator[tuple[FindingEntry, str]]:
    fixes = Index(report).safe_forms
    for finding in report.findings:
        fix = fixes.get((finding.code, finding.node_id))
        speaks_of_a_statement = finding.code.startswith("CHANGE_") and finding.location
        what = finding.evidence if speaks_of_a_statement else f"{finding.node_id} {finding.state}. {finding.evidence}"
        yield finding, plain(f"{what} {fix.action if fix else finding.read_only_action}")


def _path(location: Location) -> str:
    return location.file.replace("\\", "/").removeprefix("./")


def sarif_of(report: Report) -> dict[str, Any]:
    meanings = {str(rule.code): rule.meaning for rule in RULES}
    codes = sorted({finding.code for finding in report.findings})
    rules = [{"id": code, "shortDescription": {"text": meanings.get(code, code)}} for code in codes]
    is_partial = report.collector_ingestion.partial
    notifications = [
        {"level": "warning" if is_partial and not number else "note", "message": _text(gap)}
        for number, gap in enumerate(report.evidence_gaps)
    ]
    run = {
        "tool": {"driver": {"name": "pipeline-guardian", "rules": rules}},
        "invocations": [{"executionSuccessful": not is_partial, "toolExecutionNotifications": notifications}],
        "results": [_result(finding, message) for finding, message in _messages(report)],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _text(message: str) -> dict[str, str]:
    """In SARIF, brackets make a link and braces a placeholder."""
    return {"text": re.sub(r"[\[\]]", r"\\\g<0>", plain(message)).replace("{", "{{").replace("}", "}}")}


def _result(finding: FindingEntry, message: str) -> dict[str, Any]:
    location: dict[str, Any] = {
        "logicalLocations": [{"fullyQualifiedName": finding.node_id, "kind": finding.kind.noun}]
    }
    if finding.location:
        file = {"uri": quote(_path(finding.location), errors="replace")}
        location["physicalLocation"] = {"artifactLocation": file, "region": {"startLine": finding.location.line}}
    return {
        "ruleId": finding.code,
        "level": _LEVELS[finding.severity],
        "message": _text(message),
        "locations": [location],
        "partialFingerprints": {"finding/v1": finding.id},
    }


def render_annotations(report: Report) -> str:
    lines = []
    for finding, message in _messages(report):
        place = {"file": _path(finding.location), "line": str(finding.location.line)} if finding.location else {}
        lines.append(_annotation(_COMMANDS[_LEVELS[finding.severity]], message, **place, title=finding.code))
    if warning := Index(report).warning():
        first_gap = next(iter(report.evidence_gaps), "")
        lines.append(_annotation("warning", f"{warning} {first_gap}", title="Not all checked"))
    lines += (f"Not checked: {_escaped(plain(gap))}".replace("##[", "## [") for gap in report.evidence_gaps)
    return "".join(f"{line}\n" for line in lines)


def _annotation(command: str, message: str, **properties: str) -> str:
    escaped = (
        f"{key}={_escaped(plain(value)).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items()
    )
    return f"::{command} {','.join(escaped)}::{_escaped(plain(message))}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25")
