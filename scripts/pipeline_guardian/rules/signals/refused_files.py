"""Files that were refused, or loaded in part."""

from collections import Counter

from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause, Failure, LoadFault
from pipeline_guardian.model.findings import Severity, Signal
from pipeline_guardian.model.history import Load, Tally
from pipeline_guardian.model.objects import Loaded
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import iso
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


def signal_about_files(each: Loaded, files: Tally[Load], what: str, facts: Facts) -> Signal:
    first, last = files.sample[0], files.sample[-1]
    evidence = f"{counted(files.count, 'file')} {what}"
    evidence += f", the first at {iso(first.at)}." if first.when else "."
    unknowns = ("Whether the same rows were sent again under another name.",)
    signal = Signal(Severity.HIGH, Cause.UNKNOWN, evidence, Confidence.OBSERVED, unknowns, first.when, file=last.path)
    signal = replace(signal, state=f"has {counted(files.count, 'file')} that {what.partition(',')[0]}")
    signal = with_failure(signal, each, last.failure or Failure(), facts)
    fault, count = Counter(load.fault for load in reversed(files.sample)).most_common(1)[0]
    if fault is None or 2 * count < len(files.sample) or signal.cause not in _ABOUT_THE_CONTENT:
        return signal
    return replace(signal, evidence=f"{evidence} {LOAD_FAULTS[fault]}", load_fault=fault)
