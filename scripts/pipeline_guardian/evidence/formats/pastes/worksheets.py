"""Reads the results that a SQL file keeps under its queries."""

from pipeline_guardian.evidence.formats.pastes.leftovers import shows_a_fault
from pipeline_guardian.evidence.formats.pastes.reader import Paste, read_paste
from pipeline_guardian.model.evidence import EvidenceError, Gap, remark
from pipeline_guardian.model.settings import Settings

_SAMPLES = remark(
    "The results in these scripts' comments were taken for samples, and were not read",
    "Name the file to have them read.",
)


def results_kept_in(path: str, text: str, settings: Settings, *, only_samples: bool, creates: bool) -> Paste:
    """Even among samples, a fault in a file that only asks questions is someone's notes on an incident."""
    try:
        paste = read_paste(text, f"{path}: ", settings, incidental=True, is_sql=True)
    except EvidenceError as error:
        why = str(error).removeprefix(f"{path}: ")
        paste = Paste(gaps=[Gap(f"A result in {path} could not be read", why[:1].upper() + why[1:])])
    paste.gaps = paste.gaps if paste.datasets else [gap for gap in paste.gaps if gap.fails_gate]
    if only_samples and (creates or not shows_a_fault(text)) and (paste.datasets or paste.gaps):
        return Paste(gaps=[_SAMPLES._replace(subject=path)])
    return paste
