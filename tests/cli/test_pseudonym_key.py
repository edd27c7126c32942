"""The key that --pseudonymize makes and keeps."""

import hmac
import json
import stat

import pytest

from pipeline_guardian.cli.main import main
from tests.support.builders import bundle, origins, report_of, run


@pytest.fixture
def key_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    return tmp_path / "settings/pipeline-guardian/pseudonym-key"


@pytest.fixture
def pseudonymized(tmp_path, capsys, key_file):
    def origin_or_error(code=0):
        (tmp_path / "in.json").write_text(json.dumps(bundle(run("T", 5, "e"))))
        assert main(["analyze", "--json", "--pseudonymize", str(tmp_path / "in.json")]) == code
        printed = capsys.readouterr()
        return printed.err if code else origins(json.loads(printed.out))

    return origin_or_error


def test_the_command_makes_a_private_key_and_keeps_it(pseudonymized, key_file):
    first = pseudonymized()
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600 and list(key_file.parent.iterdir()) == [key_file]
    assert pseudonymized() == first
    key_file.unlink()
    assert pseudonymized() != first


def test_a_key_that_is_not_utf_8_is_named(pseudonymized, monkeypatch):
    monkeypatch.setenv("PIPELINE_GUARDIAN_KEY", "caf\udce9")
    assert "pseudonym_key" in pseudonymized(code=2)


def test_a_given_key_is_used_and_no_file_is_made(pseudonymized, key_file, monkeypatch):
    key = "ours"
    monkeypatch.setenv("PIPELINE_GUARDIAN_KEY", key)
    given = report_of(run("T", 5, "e"), settings={"pseudonymize": True, "pseudonym_key": key})
    assert pseudonymized() == origins(given) and not key_file.exists()


def test_an_empty_key_file_is_refused(pseudonymized, key_file):
    key_file.parent.mkdir(parents=True)
    key_file.touch()
    assert f"{key_file} is empty" in pseudonymized(code=2)


def test_a_folder_that_cannot_be_made_is_named(pseudonymized, key_file):
    key_file.parent.parent.touch()
    assert "Set PIPELINE_GUARDIAN_KEY" in pseudonymized(code=2)


def test_the_library_uses_no_empty_key_and_writes_no_file(key_file):
    (origin,) = origins(report_of(run("T", 5, "e"), settings={"pseudonymize": True}))
    assert origin.startswith("N_") and hmac.digest(b"", b"T", "sha256").hex()[:8].upper() not in origin
    assert not key_file.parent.parent.exists()
