import json
import os
import re

import pytest
import sqlglot
from sqlglot import exp

from loopback.server import Server
from pipeline_guardian.cli.main import main

# Without these, Snowflake's connector probes cloud metadata addresses when it connects.
os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

SNOWFLAKES_OWN = {"", "INFORMATION_SCHEMA", "ACCOUNT_USAGE", "LOCAL", "TELEMETRY"}


def pytest_collection_modifyitems(items):
    for item in items:
        if "home" in item.fixturenames:  # it connects to the loopback server
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def settings_folder(tmp_path_factory, monkeypatch):
    """Where --pseudonymize keeps its key, so that no test writes to a developer's home folder."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "settings"))
    monkeypatch.delenv("PIPELINE_GUARDIAN_KEY", raising=False)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty SNOWFLAKE_HOME, so that no test can find a developer's real connections."""
    for name in [name for name in os.environ if name.startswith("SNOWFLAKE_") and "PLATFORM" not in name]:
        monkeypatch.delenv(name)
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("SNOWFLAKE_HOME", str(folder))
    for name in ("connections.toml", "config.toml"):
        (folder / name).touch(mode=0o600)
    return folder


@pytest.fixture
def server(home):
    """The connection `prod`. Whatever a test does, the server must have been sent nothing but reads."""
    with Server() as running:
        (home / "connections.toml").write_text(f"[prod]\n{running.profile()}")
        yield running
    assert running.crashes == []
    assert not [path for path in running.paths if "telemetry" in path]
    for sql in set(running.statements):
        assert "STREAM_HAS_DATA" not in sql.upper()
        if sql.startswith("SHOW "):
            assert ";" not in re.sub(r"""'(?:[^'\\]|\\.)*'|"[^"]*\"""", "", sql)
            continue
        (tree,) = sqlglot.parse(sql, "snowflake")
        assert isinstance(tree, exp.Query)
        assert {table.db for table in tree.find_all(exp.Table)} <= SNOWFLAKES_OWN


@pytest.fixture
def collect(server, tmp_path):
    def run(*flags, code=0):
        path = tmp_path / "receipt.json"
        assert main(["collect", "-c", "prod", "-o", str(path), *flags]) == code
        return json.loads(path.read_text()) if code == 0 else None

    return run
