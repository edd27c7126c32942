"""Files as people save them: from a spreadsheet, in an archive, or in a worksheet's comments."""

import bz2
import io
import json
import lzma
import zipfile

import pytest

from builders import BAD_NUMBER, LOADER, ROOT, ago, bundle, copy, edges, load_case, report_of, run, seen
from pipeline_guardian import EvidenceError, analyze
from pipeline_guardian.cli.main import main

FILES = ROOT / "fixtures/files"
WORKBOOK = (FILES / "two-results.xlsx").read_bytes()
HEALTHY = {"rows.json": json.dumps(bundle(LOADER, run("LOAD", 30)))}
SCRIPT = {"a.sql": "CREATE STREAM d.s.st ON TABLE src;\n"}
FAILED = f"name,database_name,schema_name,state,scheduled_time,error_message\nT,D,S,FAILED,{ago(5)},Oops\n"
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


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    def result(files, *words):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        monkeypatch.chdir(tmp_path)
        return main(list(words or ("analyze", ".", "--fail-on", "high"))), "".join(capsys.readouterr())

    return result


@pytest.mark.parametrize("path", sorted(FILES.glob("*.json")), ids=lambda path: path.stem)
def test_a_fixture_exits_as_it_expects(command, path):
    case = load_case(path)
    assert command(case["files"], *case["command"])[0] in case["expect"]["exit"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.csv.bz2", bz2.compress(FAILED.encode())),
        ("x.csv.xz", lzma.compress(FAILED.encode())),
        ("x.zip", zipped({"in/x.csv": FAILED, "README.md": "Hello", "__MACOSX/._x.csv": b"\0"})),
        ("y.zip", zipped({"x.xlsx": WORKBOOK})),
        ("x.xlsx", WORKBOOK),
        ("x.csv.1", FAILED),
        ("x.sql", "select 1;\n" + commented(FAILED)),
        ("y.sql", f"select 1; /*\n{FAILED}*/\nselect 2;"),
        ("z.sql", STATUS.format("// ")),
    ],
    ids=lambda each: each if len(each) < 12 else "",
)
@pytest.mark.parametrize("is_named", [True, False])
def test_a_fault_is_read_from_each_kind_of_file(command, name, content, is_named):
    given = ["rows.json", name] if is_named else ["."]
    _, printed = command(HEALTHY | {name: content}, "analyze", *given, "--json", "--timezone", "UTC")
    report = json.JSONDecoder().raw_decode(printed)[0]
    assert (bool(seen(report)), report["collector_ingestion"]["partial"]) == (True, False)


def test_every_sheet_is_read(command):
    report = json.loads(command({"x.xlsx": WORKBOOK}, "analyze", "x.xlsx", "--json")[1])
    assert [each.split()[:2] for each in seen(report)] == [["STREAM_STALE", "ST"], ["TASK_FAILED", "LOAD"]]


@pytest.mark.parametrize(
    ("beside", "name", "content", "code"),
    [
        (HEALTHY, "x.parquet", b"PAR1\0", 3),
        (HEALTHY, "x.tar.gz", b"\x1f\x8b", 3),
        (HEALTHY, "x.zip", zipped({"x.csv": FAILED})[:-30], 3),
        (HEALTHY, "x.zip", zipped({"y.zip": zipped({"x.csv": FAILED})}), 3),
        (HEALTHY, "x.xlsx", WORKBOOK[:900], 3),
        (HEALTHY, "x.bz2", b"BZh9", 3),
        (HEALTHY, "Task history.pdf", b"%PDF\0", 3),
        (HEALTHY, "x.sql", f"-- T | D | S | FAILED | {ago(5)} | task_name, error_message, name", 3),
        (HEALTHY, "tasks.png", b"\x89PNG\0", 0),
        (HEALTHY, "~$x.xlsx", b"\0", 0),
        (HEALTHY, "x.html", "<table><tr><th>name</th><th>phone</th></tr></table>", 0),
        (HEALTHY, "x.sql", commented("select name, state,\nscheduled_time, error_message\nwhere state = 'FAILED'"), 0),
        (HEALTHY, "x.sql", "show tasks;\n-- name, state, error_message\n-- The state is SUCCEEDED, FAILED, SKIPPED", 0),
        (SCRIPT, "seed.parquet", b"PAR1\0", 0),
        (SCRIPT, "udf.zip", zipped({"udf.py": "pass"}), 0),
        (SCRIPT, "b.sql", "CREATE PIPE d.s.p AS COPY INTO t FROM @s;\n" + STATUS.format("-- "), 0),
        (SCRIPT, "b.sql", STATUS.format("-- "), 1),
        (SCRIPT, "task_history.parquet", b"PAR1\0", 3),
    ],
    ids=lambda each: each if isinstance(each, str) and len(each) < 22 else "",
)
def test_only_what_may_hide_a_fault_fails_a_folders_gate(command, beside, name, content, code):
    assert command(beside | {name: content})[0] == code


@pytest.mark.parametrize("form", ["html", "junit"])
def test_our_own_page_is_no_export(command, tmp_path, form):
    (tmp_path / "old").write_text(json.dumps(bundle(LOADER, run("LOAD", 30, BAD_NUMBER))))
    page = command({}, "analyze", "old", "--format", form)[1]
    (tmp_path / "old").unlink()
    assert command(HEALTHY | {"report.html" if form == "html" else "report.xml": page})[0] == 0


@pytest.mark.parametrize("name", ["x.zip", "x.xlsx"])
def test_the_limits_hold_for_an_archive(command, name):
    code, printed = command({name: zipped({str(n): bytes(1 << 24) for n in range(5)})}, "analyze", name)
    assert (code, "500-fold" in printed) == (2, True)


@pytest.mark.parametrize("mark", ["-- ", "--", "// ", "# "])
def test_a_commented_result_reads_as_a_plain_one(mark):
    assert seen(analyze(STATUS.format(mark))) == seen(analyze(STATUS.format(""))) != []
    assert seen(analyze(commented(FAILED, mark))) == seen(analyze(FAILED))


def counts(*cells, header="source_count;target_count"):
    return analyze(f"table_name;{header}\n" + "".join(f"{row}\n" for row in cells), as_of=ago(0))


@pytest.mark.parametrize(
    "written", ["1.250", "1,250", "1\u202f250", "\uff11.250", "1'250", "1.250,00", "1,250.00", "1250.0", "1,25E+03"]
)
def test_a_count_is_whole_however_it_is_grouped(written):
    assert (seen(counts(f"D.S.T;{written};1250")), len(seen(counts(f"D.S.T;{written};1")))) == ([], 1)


def test_a_number_that_could_be_either_is_settled_by_its_neighbours_or_refused():
    totals = "source_total;target_total"
    assert seen(counts("D.S.T;1.250;1250,0", header=totals)) == []
    with pytest.raises(EvidenceError, match=r"1\.250 could be a fraction or thousands"):
        counts("D.S.T;1.250;1250", header=totals)
    with pytest.raises(EvidenceError, match="expected a whole number"):
        counts("D.S.T;1.25;1250")


@pytest.mark.parametrize(
    "row", ["Total,,,,,", "GRAND TOTAL,,,1,,", "Yhteensä,,,,,", "Total,1", ",,,Total,,1", "1 row,,,,,"]
)
def test_a_total_is_no_object(row):
    report = analyze(FAILED + row)
    assert ([each["id"] for each in report["nodes"]], report["collector_ingestion"]["partial"]) == (["D.S.T"], False)


def test_sums_are_skipped_and_an_object_may_be_called_total():
    for last in ("Total;12;7", ";12;7"):
        assert seen(counts("D.S.A;10;5", "D.S.B;2;2", last)) == seen(counts("D.S.A;10;5", "D.S.B;2;2"))
    assert seen(analyze(FAILED.replace("T,D", "TOTAL,D")))[0].startswith("TASK_FAILED TOTAL")


@pytest.mark.parametrize(
    ("later", "columns", "is_twice"),
    [
        ("00.035", {}, False),
        ("00.999", {"pipe_name": None}, False),
        ("04", {"pipe_received_time": ago(6)}, False),
        ("04", {}, True),
        ("00.035", {"pipe_name": "Q"}, True),
        ("00.035", {"row_count": 7}, True),
    ],
)
def test_one_load_may_have_two_stamps(later, columns, is_twice):
    second = "copy_history", copy("P", 5, last_load_time=ago(5).replace("00Z", f"{later}Z"))[1] | columns
    assert bool(seen(report_of(copy("P", 5, pipe_received_time=ago(6)), second), "DUPLICATE_DELIVERY")) == is_twice


def test_a_whole_name_in_the_name_column_is_split():
    report = analyze(load_case(ROOT / "fixtures/pasted/real-whole-name-in-the-name-column.json")["evidence"])
    assert (len(edges(report)), len(report["nodes"])) == (3, 4)


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 2000 + "]" * 2000, "[" + ".".join("a" * 200) + "]"], ids=["list", "key"]
)
def test_settings_that_nest_too_deeply_are_named(command, text):
    code, printed = command(HEALTHY | {"s.toml": text}, "analyze", "rows.json", "--settings", "s.toml")
    assert (code, "s.toml: " in printed, "nested too deeply" in printed) == (2, True, True)


def test_half_a_character_is_named(command):
    with pytest.raises(EvidenceError, match=r"settings: date_order: it holds half"):
        analyze(FAILED, settings={"date_order": "\ud800"})
    saved = {"old.json": json.dumps(analyze(FAILED) | {"verdict": "\ud800"})}
    code, printed = command(HEALTHY | saved, "analyze", "rows.json", "--previous", "old.json")
    assert (code, "old.json: verdict: it holds half" in printed) == (2, True)
