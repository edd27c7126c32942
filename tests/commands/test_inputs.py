"""Files as people save them: damaged, from a spreadsheet, in an archive, or in a worksheet's comments."""

import bz2
import io
import json
import lzma
import zipfile

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.cli.main import main
from tests.support.builders import BAD_NUMBER, LOADER, ROOT, ago, bundle, run, seen, snapshot, stream, typed
from tests.support.samples import FAILED_RUN_CSV, HEALTHY_FILES

FILES = ROOT / "fixtures/files"
WORKBOOK = (FILES / "two-results.xlsx").read_bytes()
SCRIPT = {"a.sql": "CREATE STREAM d.s.st ON TABLE src;\n"}
STATUS = (
    'select system$pipe_status(\'d.s.p\');\n{0}{{\n{0}  "executionState": "PAUSED",\n{0}  "pendingFileCount": 4}}\n'
)


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def commented(text, mark="-- "):
    return "".join(mark + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.csv.bz2", bz2.compress(FAILED_RUN_CSV.encode())),
        ("x.csv.xz", lzma.compress(FAILED_RUN_CSV.encode())),
        ("x.zip", zipped({"in/x.csv": FAILED_RUN_CSV, "README.md": "Hello", "__MACOSX/._x.csv": b"\0"})),
        ("y.zip", zipped({"x.xlsx": WORKBOOK})),
        ("x.xlsx", WORKBOOK),
        ("x.csv.1", FAILED_RUN_CSV),
        ("x.sql", "select 1;\n" + commented(FAILED_RUN_CSV)),
        ("y.sql", f"select 1; /*\n{FAILED_RUN_CSV}*/\nselect 2;"),
        ("z.sql", STATUS.format("// ")),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
@pytest.mark.parametrize("is_named", [True, False])
def test_a_fault_is_read_from_each_kind_of_file(command, name, content, is_named):
    given = ["rows.json", name] if is_named else ["."]
    _, printed = command(HEALTHY_FILES | {name: content}, "analyze", *given, "--json", "--timezone", "UTC")
    report = json.JSONDecoder().raw_decode(printed)[0]
    assert (bool(seen(report)), report["collector_ingestion"]["partial"]) == (True, False)


def test_every_sheet_is_read(command):
    report = json.loads(command({"x.xlsx": WORKBOOK}, "analyze", "x.xlsx", "--json")[1])
    assert [finding.split()[:2] for finding in seen(report)] == [["STREAM_STALE", "ST"], ["TASK_FAILED", "LOAD"]]


@pytest.mark.parametrize(
    ("beside", "name", "content", "code"),
    [
        (HEALTHY_FILES, "x.parquet", b"PAR1\0", 3),
        (HEALTHY_FILES, "x.tar.gz", b"\x1f\x8b", 3),
        (HEALTHY_FILES, "x.zip", zipped({"x.csv": FAILED_RUN_CSV})[:-30], 3),
        (HEALTHY_FILES, "x.zip", zipped({"y.zip": zipped({"x.csv": FAILED_RUN_CSV})}), 3),
        (HEALTHY_FILES, "x.xlsx", WORKBOOK[:900], 3),
        (HEALTHY_FILES, "x.bz2", b"BZh9", 3),
        (HEALTHY_FILES, "Task history.pdf", b"%PDF\0", 3),
        (HEALTHY_FILES, "x.sql", f"-- T | D | S | FAILED | {ago(5)} | task_name, error_message, name", 3),
        (HEALTHY_FILES, "tasks.png", b"\x89PNG\0", 0),
        (HEALTHY_FILES, "~$x.xlsx", b"\0", 0),
        (HEALTHY_FILES, "x.html", "<table><tr><th>name</th><th>phone</th></tr></table>", 0),
        (
            HEALTHY_FILES,
            "x.sql",
            commented("select name, state,\nscheduled_time, error_message\nwhere state = 'FAILED'"),
            0,
        ),
        (
            HEALTHY_FILES,
            "x.sql",
            "show tasks;\n-- name, state, error_message\n-- The state is SUCCEEDED, FAILED, SKIPPED",
            0,
        ),
        (SCRIPT, "seed.parquet", b"PAR1\0", 0),
        (SCRIPT, "udf.zip", zipped({"udf.py": "pass"}), 0),
        (SCRIPT, "b.sql", "CREATE PIPE d.s.p AS COPY INTO t FROM @s;\n" + STATUS.format("-- "), 0),
        (SCRIPT, "b.sql", STATUS.format("-- "), 1),
        (SCRIPT, "task_history.parquet", b"PAR1\0", 3),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 22 else "",
)
def test_only_what_may_hide_a_fault_fails_a_folders_gate(command, beside, name, content, code):
    assert command(beside | {name: content})[0] == code


@pytest.mark.parametrize("form", ["html", "junit"])
def test_our_own_page_is_no_export(command, tmp_path, form):
    (tmp_path / "old").write_text(json.dumps(bundle(LOADER, run("LOAD", 30, BAD_NUMBER))))
    page = command({}, "analyze", "old", "--format", form)[1]
    (tmp_path / "old").unlink()
    assert command(HEALTHY_FILES | {"report.html" if form == "html" else "report.xml": page})[0] == 0


@pytest.mark.parametrize("name", ["x.zip", "x.xlsx"])
def test_the_limits_hold_for_an_archive(command, name):
    code, printed = command({name: zipped({str(n): bytes(1 << 24) for n in range(5)})}, "analyze", name)
    assert (code, "500-fold" in printed) == (2, True)


@pytest.mark.parametrize("mark", ["-- ", "--", "// ", "# "])
def test_a_commented_result_reads_as_a_plain_one(mark):
    assert seen(analyze(STATUS.format(mark))) == seen(analyze(STATUS.format(""))) != []
    assert seen(analyze(commented(FAILED_RUN_CSV, mark))) == seen(analyze(FAILED_RUN_CSV)) != []


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"", "this is not evidence"),
        (b'{"datasets": {"tasks": [', "line 1, column 25"),
        (b'{"datasets": {"tasks": [], "tasks": []}}', "'tasks' appears twice"),
        (b"[" * 100_000, "nested too deeply"),
        ({"hello": 1}, "this is not evidence"),
        ({"datasets": {"task": []}}, "Rename it to 'tasks'"),
        ({"datasets": {"tasks": 3}}, "datasets.tasks: expected a list"),
        ({"datasets": {"tasks": [{"state": "started"}]}}, "datasets.tasks[0].name"),
        ({"datasets": {"tasks": {"columns": ["name"], "rows": [["a", "b"]]}}}, "rows[0]: expected a list of 1"),
        (bundle(run("T", 5), run("T", 9, completed_time="noon")), "task_history[1].completed_time: not a time"),
        (bundle(stream("S", stale="perhaps")), "streams[0].stale: expected true or false"),
        (snapshot({"id": "a", "kind": "TASK"}, {"id": "a", "kind": "PIPE"}), "'a' is used twice"),
        (typed("TASK", password="hush"), "nodes[0].password is named like a credential"),
        (typed("STAGE"), "nodes[0].kind: expected one of"),
        (typed("TASK") | {"edges": [{"from": "x"}]}, "edges[0].to"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_exits_2_with_one_message(saved, capsys, value, message):
    path = saved(value)
    assert main(["analyze", path]) == 2
    output, errors = capsys.readouterr()
    assert (output, errors.count("\n")) == ("", 1)
    assert path in errors and message in errors and "hush" not in errors
