import json
import os
import re

import pytest
import sqlglot
from sqlglot import exp

from pipeline_guardian.cli.main import main
from pipeline_guardian.notify import posting
from tests.support.loopback.outage import Outage
from tests.support.loopback.receiver import Receiver
from tests.support.loopback.server import Server
from tests.support.notifications import KEY, SECRET

# Without these, Snowflake's connector probes cloud metadata addresses when it connects.
os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

pytest.register_assert_rewrite("tests.support.expectations")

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


@pytest.fixture
def outage(server, monkeypatch):
    """Use it in place of `server.fault` wherever a test gives a short --timeout."""
    import snowflake.connector

    def begin(fault):
        monkeypatch.setattr(snowflake.connector, "connect", Outage(server, fault, snowflake.connector.connect).connect)

    return begin


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Writes files into the working directory, which is empty at first."""

    def write(files):
        monkeypatch.chdir(tmp_path)
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    return write


@pytest.fixture
def command(folder, capsys):
    """Runs the command among the files, and gives its exit code and all that it printed. By default it is a gate."""

    def result(files, *words):
        folder(files)
        return main(list(words or ("analyze", ".", "--fail-on", "high"))), "".join(capsys.readouterr())

    return result


@pytest.fixture
def saved(tmp_path):
    def save(value, name="in.json"):
        path = tmp_path / name
        path.write_bytes(value if isinstance(value, bytes) else json.dumps(value).encode())
        return str(path)

    return save


@pytest.fixture
def output(capsys):
    def run_command(*words, code=0):
        assert main(list(map(str, words))) == code
        captured = capsys.readouterr()
        return captured.err if code == 2 else captured.out

    return run_command


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(posting.time, "sleep", lambda seconds: seconds and waited.append(seconds))
    return waited


@pytest.fixture
def receiver(monkeypatch, waits, tmp_path):
    with Receiver() as running:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(posting, "TIMEOUT", 300)  # so that only a receiver that hangs runs out of time
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("SLACK_WEBHOOK_URL", f"{running.url}/{SECRET}")
        monkeypatch.setenv("PAGERDUTY_EVENTS_URL", f"{running.url}/v2/enqueue")
        monkeypatch.setenv("PAGERDUTY_ROUTING_KEY", KEY)
        yield running


@pytest.fixture
def check(receiver, tmp_path, capsys):
    """One scheduled run, which gives what the receiver accepted. No secret may be printed or stored."""

    def once(evidence, *flags, service="pagerduty", code=0):
        (tmp_path / "evidence.json").write_text(evidence if isinstance(evidence, str) else json.dumps(evidence))
        words = ["analyze", "evidence.json", "--format", "brief", "--state", "state.json", "--notify", service]
        result = main([*words, *flags])
        once.said, once.code = "".join(capsys.readouterr()), result
        assert code is None or result == code, once.said
        kept = "".join(path.read_text("latin-1") for path in tmp_path.glob("state.json"))
        assert SECRET not in once.said + kept
        assert KEY not in once.said + kept
        return receiver.take()

    return once
