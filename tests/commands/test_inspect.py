"""`inspect`, on an object and on a run."""

import json

from tests.support.builders import BAD_NUMBER, ROOT, bundle, load_case, run, short, task


def test_inspect_gives_timings_over_every_run_and_traces_an_old_one(output, tmp_path):
    roots = [run("R", 60 * n, took=n / 10, query_id=f"01aa-{n:04}", run_id=10**12 + n) for n in range(1, 101)]
    child = run("C", 5990, BAD_NUMBER, run_id=10**12 + 100)
    (tmp_path / "in.json").write_text(
        json.dumps(bundle(task("R"), task("C", after=["R"]), task("LAST", after=["C"]), roots, child))
    )
    view = json.loads(output("inspect", "r", tmp_path, "--json"))
    assert view["duration_seconds"] == {"count": 100, "p50": 300, "p95": 570, "max": 600}
    assert [node["node_id"] for node in view["outputs"]] == ["D.S.C"]
    for key in ("01aa-0100", 10**12 + 100):
        trace = json.loads(output("inspect", key, tmp_path, "--json"))["trace"]
        assert [(short(step["node_id"]), step["outcome"]) for step in trace] == [
            ("R", "succeeded"),
            ("C", "failed"),
            ("LAST", "no_run"),
        ]
    assert "Did you mean D.S.LAST?" in output("inspect", "lsat", tmp_path, code=2)


def test_inspect_collects_only_around_its_object(server, output):
    server.load(load_case(ROOT / "fixtures/failing-task.json"))
    assert "Oldest pending work" in output("inspect", "SHOP.RAW.NEW_ORDERS", "-c", "prod")
