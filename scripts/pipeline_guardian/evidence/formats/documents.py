"""Opens the envelopes: which documents there are, and the rows of each dataset."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, field

from pipeline_guardian.evidence.batches import Batch, batches_of
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.formats.envelopes import ENVELOPES, check_envelope, is_envelope, is_report
from pipeline_guardian.evidence.formats.receipt import check_receipt, is_receipt
from pipeline_guardian.evidence.formats.tool_outputs import Artifact, NotRead, Tool, records, tool_that_wrote
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.evidence.rows import Origin, Row, keyed_index
from pipeline_guardian.model.evidence import EvidenceError, Gap, Integrity, remark
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.settings import Settings
from pipeline_guardian.model.times import Instant
from pipeline_guardian.model.timestamps import TimeFormat

if TYPE_CHECKING:
    from pipeline_guardian.evidence.formats.pastes.reader import Paste

_NOT_EVIDENCE = (
    "this is not evidence. Give a result of Snowflake's with its header, as JSON, CSV or a table:"
    " pipeline-guardian collect --print-sql prints the statements."
)
_CREATES = regex(r"^[ \t]*+CREATE\s[\w\s]{0,40}?(?:TASK|STREAM|PIPE|TABLE|VIEW|PROCEDURE)\s", re.I | re.M)
_MAY_KEEP_A_RESULT = regex(r"--|//|/\*|executionState")


class NamedInput(NamedTuple):
    """A document, with the name that errors call it by."""

    name: str
    value: object
    # It lay in a folder that was given, and may have nothing to do with the incident.
    incidental: bool = False


class DatasetRows(Struct):
    """One dataset of one document."""

    dataset: str
    origin: Origin
    batches: list[Batch]
    status: str | None = None
    source: str | None = None
    remedy: str | None = None

    @property
    def rows(self) -> Iterator[Row]:
        return chain.from_iterable(self.batches)

    @property
    def size(self) -> int:
        return sum(map(len, self.batches))


class Document(Struct):
    # The top-level keys, read like a row.
    head: Row
    at: Instant | None
    form: str
    integrity: Integrity = "not_used"
    parts: list[DatasetRows] = field(default_factory=list)
    nodes: list[Row] = field(default_factory=list)
    edges: list[Row] = field(default_factory=list)
    sql_files: dict[str, str] = field(default_factory=dict)
    artifacts: list[Artifact] = field(default_factory=list)
    # Files that define objects in a form that is not read.
    hidden: list[NotRead] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    incidental: bool = False

    @property
    def is_of_a_project(self) -> bool:
        return bool(self.sql_files or self.artifacts or self.hidden)


def open_documents(value: object, settings: Settings) -> list[Document]:
    """Accepts a document, a result or a paste, or a list of them to merge."""
    if isinstance(value, list) and value and all(map(_is_a_document, value)):
        inputs = [
            given if isinstance(given, NamedInput) else NamedInput(f"input {number}", given)
            for number, given in enumerate(value, 1)
        ]
        # A folder with a single file in it is that file.
        opener = _open_what_opens if len(inputs) > 1 else _open
        documents = [document for given in inputs for document in opener(given, _prefix(given), settings)]
        first_prefix = _prefix(inputs[0])
    else:
        first_prefix, documents = "", list(_open(NamedInput("", value), "", settings))
    documents += _results_in_scripts(documents, settings)
    if not any(document.form for document in documents):
        failing = [gap for document in documents for gap in document.gaps if gap.fails_gate]
        if gap := next((gap for gap in failing if re.search(r"line \d+$", gap.subject)), None):
            raise EvidenceError(f"{gap.subject}: {gap.problem[0].lower()}{gap.problem[1:]}. {gap.remedy}")
        refused = next((gap for gap in failing if not gap.subject), None)
        raise EvidenceError(f"{refused.problem}. {refused.remedy}" if refused else first_prefix + _NOT_EVIDENCE)
    return documents


def _prefix(given: NamedInput) -> str:
    return f"{safe_label(given.name)}: "


def _results_in_scripts(documents: list[Document], settings: Settings) -> list[Document]:
    """A worksheet keeps results under its queries. In a repository that is given alone, they are only samples."""
    scripts = [(*file, document.incidental) for document in documents for file in document.sql_files.items()]
    has_rows = any(document.parts or document.nodes for document in documents)
    is_a_review = not has_rows and any(_CREATES.search(text) for _, text, _ in scripts)
    found: list[Document] = []
    for path, text, incidental in scripts:
        if not _MAY_KEEP_A_RESULT.search(text):
            continue
        from pipeline_guardian.evidence.formats.pastes.reader import results_kept_in

        creates = bool(_CREATES.search(text))
        paste = results_kept_in(path, text, settings, only_samples=incidental and is_a_review, creates=creates)
        found += [_of_a_paste(paste, f"{path}: ")] if paste.datasets or paste.gaps else []
    return found


def _is_a_document(value: object) -> bool:
    return isinstance(value, NamedInput | str) or is_envelope(value) or tool_that_wrote(value) is not None


def _empty(prefix: str, form: str = "") -> Document:
    return Document(Row({}, {}, Origin(prefix), ""), None, form)


def _open_what_opens(given: NamedInput, prefix: str, settings: Settings) -> list[Document]:
    """One file of a folder does not stop the run."""
    try:
        return list(_open(given, prefix, settings))
    except EvidenceError as error:
        if not given.incidental:
            raise
        not_read = could_not_be_read(given.name, str(error).removeprefix(prefix))
        return [replace(_empty(prefix), gaps=[not_read.gap])]


def could_not_be_read(path: str, why: str) -> NotRead:
    return NotRead(Gap(f"{safe_label(path)} could not be read", why[:1].upper() + why[1:]))


def _of_a_tool(tool: Tool, value: dict[str, Any], prefix: str) -> Document:
    path = prefix.removesuffix(": ") or "input"
    if tool is Tool.TERRAFORM_STATE_FILE:
        raise EvidenceError(f"{prefix}this is Terraform's own state file. Give the output of: terraform show -json")
    if tool is Tool.DBT_OTHER:
        remedy = "dbt's manifest.json and run_results.json are."
        gap = remark("These files of dbt's are not used", remedy, path)
        if any(result.get("status") in ("error", "runtime error") for result in records(value, "results")):
            gap = Gap("A source failed dbt's freshness check, and was not judged, in", "See dbt's own output.", path)
        return replace(_empty(prefix), gaps=[gap])
    form = "Terraform" if tool is Tool.TERRAFORM else "dbt"
    return replace(_empty(prefix, form), artifacts=[Artifact(tool, path, value)])


def _open(given: NamedInput, prefix: str, settings: Settings) -> Iterator[Document]:
    value = given.value
    if isinstance(value, NotRead) and value.hides_objects:
        yield replace(_empty(prefix, "project files"), hidden=[value])
    elif isinstance(value, NotRead):
        yield replace(_empty(prefix), gaps=[value.gap])
    elif isinstance(value, dict) and (tool := tool_that_wrote(value)):
        yield _of_a_tool(tool, value, prefix)
    elif isinstance(value, dict) and is_envelope(value):
        for document in _open_envelope(value, prefix, settings.time_format):
            yield replace(document, incidental=given.incidental)
    else:
        yield from _open_paste(given, prefix, settings)


def _open_paste(given: NamedInput, prefix: str, settings: Settings) -> Iterator[Document]:
    from pipeline_guardian.evidence.formats.pastes.reader import Paste, read_paste

    value = given.value
    paste = read_paste(value, prefix, settings, incidental=given.incidental)
    if isinstance(value, str) and not paste.has_results and not paste.documents and _CREATES.search(value):
        still_unread = [gap for gap in paste.gaps if gap.fails_gate]
        paste = Paste([{"sql_files": {prefix.removesuffix(": ") or "input": value}}], gaps=still_unread)
    for envelope in paste.documents:
        yield from _open_envelope(envelope, prefix, settings.time_format)
    document = _of_a_paste(paste, prefix)
    if not (paste.documents or paste.datasets or paste.gaps or paste.now):
        remedy = "Give each result with its header, as JSON, CSV or a table."
        document.gaps.append(Gap("No result was found in", remedy, prefix.removesuffix(": "), not given.incidental))
    yield document


def _of_a_paste(paste: "Paste", prefix: str) -> Document:
    head = paste.now or Row({}, {}, Origin(prefix), "")
    parts = [DatasetRows(dataset, origin, rows) for dataset, origin, rows in paste.datasets]
    return Document(head, head.time("observed_at"), "paste" if paste.has_results else "", parts=parts, gaps=paste.gaps)


def _open_envelope(value: dict[str, Any], prefix: str, time_format: TimeFormat) -> Iterator[Document]:
    if "expect" in value and "evidence" in value:  # a test case
        value = value["evidence"]
    if is_report(value):
        raise EvidenceError(f"{prefix}this is a report, not evidence. Give the evidence that it was made from.")
    if not isinstance(value, dict) or value.keys().isdisjoint(ENVELOPES):
        raise EvidenceError(prefix + _NOT_EVIDENCE)
    check_envelope(value, prefix)
    if "collector_receipt" in value:
        inner = f"{prefix}collector_receipt."
        check_envelope(value["collector_receipt"], inner)
        yield _document(value["collector_receipt"], inner, time_format, sealed=True)
    yield _document(value, prefix, time_format, sealed=is_receipt(value))


def _document(value: dict[str, Any], prefix: str, time_format: TimeFormat, *, sealed: bool) -> Document:
    head = Row(value, keyed_index(value, f"{prefix}the document"), Origin(prefix.rstrip("."), time_format), "")
    form = "receipt" if sealed else "bundle" if "datasets" in value else "snapshot" if "nodes" in value else ""
    form = form or ("SQL files" if "sql_files" in value else "")
    document = Document(head, head.time(head.first_filled("observed_at", "collected_at")), form)
    if sealed:
        document.integrity, document.gaps = check_receipt(value)
    document.sql_files = dict(value.get("sql_files", {}))  # the paths are masked once all files are together
    document.nodes = _rows(value.get("nodes", []), Origin(f"{prefix}nodes", time_format))
    document.edges = _rows(value.get("edges", []), Origin(f"{prefix}edges", time_format))
    coverage = head.nested("coverage")
    supplied = {str(name).lower(): name for name in value.get("datasets", {})}
    if len(supplied) != len(value.get("datasets", {})):
        raise EvidenceError(f"{prefix}datasets: one dataset is given twice, in different cases. Join its rows.")
    for name in sorted(supplied.keys() | {name for name in DATASETS if coverage.has(name)}):
        if name in DATASETS:
            rows = value["datasets"][supplied[name]] if name in supplied else []
            document.parts.append(_dataset_rows(name, rows, coverage.nested(name), prefix))
        else:
            document.gaps.append(_unknown_dataset(name, prefix, alone=supplied.keys().isdisjoint(DATASETS)))
    if stray := DATASETS.keys() & value.keys():
        raise EvidenceError(f'{prefix}{min(stray)}: this dataset stands outside "datasets". Move it inside.')
    return document


def _unknown_dataset(name: str, prefix: str, *, alone: bool) -> Gap:
    close = get_close_matches(name[:100], DATASETS, n=1, cutoff=0.8)
    if close or alone:
        fix = f"Rename it to {close[0]!r}." if close else f"Use one of: {', '.join(DATASETS)}."
        raise EvidenceError(f"{prefix}datasets.{safe_label(name)}: no dataset has this name. {fix}")
    return Gap("Unknown datasets were not read", "references/evidence.md lists the known ones.", safe_label(name))


def _dataset_rows(name: str, rows: Any, coverage: Row, prefix: str) -> DatasetRows:
    window = coverage.nested("window")
    origin = Origin(
        f"{prefix}datasets.{name}",
        coverage.origin.time_format,
        at=coverage.time("collected_at"),
        since=window.time("start"),
        through=coverage.time("settled_through") or window.time("end"),
    )
    status, batches = coverage.text("status"), batches_of(rows, origin)
    return DatasetRows(name, origin, batches, status, coverage.word("source"), coverage.label("remedy"))


def _rows(value: Any, origin: Origin) -> list[Row]:
    return sorted(chain.from_iterable(batches_of(value, origin)), key=lambda row: row.position)
