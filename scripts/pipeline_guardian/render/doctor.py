"""What a role can see, as plain text for a terminal or a bug report."""

from collections.abc import Iterator

from pipeline_guardian.model.reports.doctor import Checkup
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.render.index import plain

_RESULTS = {
    "visible": "yes",
    "empty": "none seen",
    "hidden": "HIDDEN",
    "denied": "DENIED",
    "failed": "FAILED",
    "not_tried": "not tried",
}


def render_doctor(checkup: Checkup) -> str:
    return "".join(f"{plain(line)}\n" for text in _lines(checkup) for line in text.split("\n"))


def _lines(checkup: Checkup) -> Iterator[str]:
    checks = checkup.checks
    if checkup.holes:
        yield f"The role {checkup.role} cannot read {quantity(checkup.holes, 'source')} that a diagnosis needs."
    else:
        yield f"The role {checkup.role} can read every source that a diagnosis needs."
    yield "Snowflake leaves out objects that a role cannot see, so compare these counts with what you expect."
    for title, required in (("Needed", True), ("Optional", False)):
        yield f"\n{title:54}{'readable':11}objects"
        for check in (check for check in checks if check.required is required):
            objects = "" if check.objects is None else f"{check.objects:,}"
            yield f"  {check.source:52}{_RESULTS[check.result]:11}{objects:>7}".rstrip()
            yield from [f"      {check.note}"] if check.note else ()
            if check.missing_columns:
                yield f"      Expected columns that are absent: {', '.join(check.missing_columns)}."
    printed: set[str] = set()
    for title, wanted in (
        ("To close the holes, have an administrator run:", lambda check: check.hole),
        ("If there should be objects where none were seen:", lambda check: check.required),
        ("For the optional sources:", lambda check: True),
    ):
        grants = dict.fromkeys(grant for check in filter(wanted, checks) for grant in check.grants)
        if new := [grant for grant in grants if grant not in printed]:
            yield from (f"\n-- {title}", *new)
            printed.update(new)
    versions = ", ".join(f"{name} {number}" for name, number in checkup.versions.items())
    yield f"\n{quantity(checkup.statement_count, 'read-only statement')}; {versions}."
