"""`status`, once and as a watch."""

import json

from pipeline_guardian.cli.main import main
from pipeline_guardian.commands import status as status_command
from tests.support.builders import ROOT, load_case
from tests.support.commands import guardian
from tests.support.samples import TWO_INCIDENTS


def test_status_has_a_line_for_each_pipeline(output):
    stuck, quiet = json.loads(output("status", "--json", TWO_INCIDENTS))["pipelines"]
    assert (stuck["state"], stuck["pending_files"], stuck["stuck_at"]) == ("critical", 653, "COVER.RAW.CLAIMS_PIPE")
    assert (quiet["state"], quiet["lag_seconds"], quiet["stuck_at"]) == ("no_signal", 600, None)
    assert max(map(len, guardian("status", TWO_INCIDENTS).stdout.splitlines())) <= 80


def test_watch_logs_in_once_and_waits_at_least_a_minute(server, monkeypatch, capsys):
    server.load(load_case(ROOT / "fixtures/failing-task.json"))
    waits = []

    class Clock:
        def sleep(seconds):
            waits.append(seconds)
            if len(waits) == 2:
                raise KeyboardInterrupt

    monkeypatch.setattr(status_command, "time", Clock)
    main(["status", "-c", "prod", "--watch", "--interval", "5"])
    captured = capsys.readouterr()
    assert (waits, len(server.logins), captured.out.count("STUCK AT")) == ([60, 60], 1, 2)
    assert "keeps a warehouse running" in captured.err
