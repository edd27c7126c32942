"""`explain`, on a code and on a cause."""

import json


def test_explain(output):
    assert json.loads(output("explain", "stream-stale", "--json"))["severity"].startswith("critical;")
    assert "resource monitor" in output("explain", "quota")
    assert "Did you mean STREAM_STALE" in output("explain", "STREAM_STAL", code=2)
