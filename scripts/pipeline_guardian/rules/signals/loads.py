"""What the copy history shows: the last delivery, the files that were refused, and the loads that it forgot."""

from collections import Counter

from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause, Failure, LoadFault
from pipeline_guardian.model.findings import Deadline, Severity, Signal
from pipeline_guardian.model.history import Load, Tally
from pipeline_guardian.model.objects import Loaded, Object, Pipe
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import Instant, iso, latest
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.current_failure import with_failure

_ABOUT_THE_CONTENT = (Cause.DATA_FORMAT, Cause.SCHEMA_CHANGE, Cause.CONSTRAINT)
MISPLACED_VALUES = {
    LoadFault.MISPLACED_EMAIL: "an email address",
    LoadFault.MISPLACED_URL: "a URL",
    LoadFault.MISPLACED_UUID: "a UUID",
    LoadFault.MISPLACED_DATE: "a date",
}
LOAD_FAULTS = {
    **{
        fault: f"The rejected value looks like {kind}, so the file's columns are probably not in the expected order."
        for fault, kind in MISPLACED_VALUES.items()
    },
    LoadFault.HEADER_READ_AS_DATA: "The loader is at fault: it reads the header line as data.",
    LoadFault.WRONG_DELIMITER: "The loader's delimiter is not the file's: a whole line went into one field.",
    LoadFault.OTHER_KIND_OF_FILE: "The loader picks up files of another type than its file format reads.",
    LoadFault.EVERY_ROW_REJECTED: "Every row was rejected, so the file format or the column order is wrong.",
    LoadFault.A_FEW_BAD_ROWS: "The file is at fault: most of its rows were read without an error.",
}


def signal_about_files(loader: Loaded, files: Tally[Load], what: str, facts: Facts) -> Signal:
    first, last = files.sample[0], files.sample[-1]
    evidence = f"{counted(files.count, 'file')} {what}"
    evidence += f", the first at {iso(first.at)}." if first.when else "."
    unknowns = ("Whether the same rows were sent again under another name.",)
    signal = Signal(Severity.HIGH, Cause.UNKNOWN, evidence, Confidence.OBSERVED, unknowns, first.when, file=last.path)
    signal = replace(signal, state=f"has {counted(files.count, 'file')} that {what.partition(',')[0]}")
    signal = with_failure(signal, loader, last.failure or Failure(), facts)
    fault, count = Counter(load.fault for load in reversed(files.sample)).most_common(1)[0]
    if fault is None or 2 * count < len(files.sample) or signal.cause not in _ABOUT_THE_CONTENT:
        return signal
    return replace(signal, evidence=f"{evidence} {LOAD_FAULTS[fault]}", load_fault=fault)


def last_delivery(pipe: Pipe) -> Instant | None:
    return latest(pipe.status.last_ingested if pipe.status else None, *(load.at for load in pipe.loads.recent[-1:]))


def refresh_deadline(last: Instant | None) -> Deadline | None:
    reason = "the first missed files get too old for ALTER PIPE REFRESH"
    return Deadline(last + thresholds.PIPE_REFRESH_REACH, reason) if last else None


def pipes_with_forgotten_loads(table: Object, facts: Facts) -> list[Pipe]:
    """COPY_HISTORY() forgets a pipe's loads when it is recreated. The view keeps them, but runs late."""
    coverage = facts.evidence.coverage.get("copy_history")
    if coverage is None or facts.now is None:
        return []
    start = coverage.since or facts.now - thresholds.PIPE_REFRESH_REACH
    if "ACCOUNT_USAGE" in coverage.sources:
        start = facts.now - DATASETS["copy_history"].view_latency
    return [
        pipe
        for pipe in facts.pipeline.before(table, Pipe)
        if pipe.created_on
        and pipe.created_on > max(start, (table.created_on or 0.0) + thresholds.ONE_DEPLOYMENT)
        and any(load.at > pipe.created_on for load in pipe.loads.recent)
        and (coverage.sources or not (pipe.loads.first_success and pipe.loads.first_success.at < pipe.created_on))
    ]
