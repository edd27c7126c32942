"""Writes fixtures/receipts/ by running the collector against the loopback server. Run by `make receipts`."""

import os
import tempfile
from pathlib import Path

from pipeline_guardian.cli.main import main
from tests.support.builders import ROOT, load_case
from tests.support.loopback.server import Server

SOURCES = {
    "failing-task": "failing-task.json",
    "stale-stream": "incidents/ts-base-table-recreated.json",
    "silent-pipe": "incidents/dp-sns-subscription-deleted.json",
    "quiet": "incidents/dp-quiet-recovered-failure.json",
}

if __name__ == "__main__":
    with Server() as server, tempfile.TemporaryDirectory() as home:
        os.environ["SNOWFLAKE_HOME"] = home
        Path(home, "connections.toml").touch(mode=0o600)
        Path(home, "connections.toml").write_text(f"[loopback]\n{server.profile()}")
        for name, source in SOURCES.items():
            case = load_case(ROOT / "fixtures" / source)
            server.load(case.get("evidence", case))
            main(["collect", "-c", "loopback", "-o", str(ROOT / f"fixtures/receipts/{name}.json")])
