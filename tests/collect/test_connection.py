"""Profiles, keys and the login."""

import json
import os
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from pipeline_guardian import analyze
from pipeline_guardian.cli.main import main
from tests.support.builders import LOADER, ROOT, bundle
from tests.support.commands import guardian
from tests.support.loopback.server import PASSWORD

LIVE = os.environ.get("GUARDIAN_LIVE_CONNECTION")


@pytest.fixture
def loaded(server):
    server.load(bundle(LOADER))
    return server


def test_one_tagged_login_in_utc(loaded, collect):
    collect("--role", "WATCHER")
    (login,) = loaded.logins
    assert "roleName=WATCHER" in login["path"]
    wanted = {"QUERY_TAG": "snowflake-pipeline-guardian", "TIMEZONE": "UTC", "STATEMENT_TIMEOUT_IN_SECONDS": "120"}
    assert {key: str(login["SESSION_PARAMETERS"][key]) for key in wanted} == wanted


def test_the_default_connection_in_config_toml_with_a_password_from_the_environment(loaded, home, monkeypatch, capsys):
    (home / "connections.toml").unlink()
    (home / "config.toml").write_text(
        f'default_connection_name = "main"\n[connections.main]\n{loaded.profile(password="old")}'
    )
    monkeypatch.setenv("SNOWFLAKE_CONNECTIONS_MAIN_PASSWORD", PASSWORD)
    assert main(["collect"]) == 0
    assert json.loads(capsys.readouterr().out)["connection_profile"] == "main"


@pytest.mark.parametrize("setting", ["private_key_path", "private_key_raw"])
def test_an_encrypted_key_pair(loaded, home, collect, monkeypatch, setting):
    encryption = serialization.BestAvailableEncryption(b"phrase")
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
    )
    (home / "key.p8").touch(mode=0o600), (home / "key.p8").write_bytes(pem)
    value = str(home / "key.p8") if setting == "private_key_path" else pem.decode()
    (home / "connections.toml").write_text(f"[prod]\n{loaded.profile(password=None, **{setting: value})}")
    monkeypatch.setenv("PRIVATE_KEY_PASSPHRASE", "phrase")
    collect()
    assert loaded.logins[0]["AUTHENTICATOR"] == "SNOWFLAKE_JWT"


def pem(passphrase=None):
    encryption = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption).decode()


@pytest.mark.parametrize(
    ("passphrase", "in_file", "environment"),
    [
        (b"phrase", {}, {"SNOWFLAKE_CONNECTIONS_PROD_PRIVATE_KEY_PASSPHRASE": "phrase"}),
        (b"phrase", {"private_key_passphrase": "phrase"}, {}),
        (b"phrase", {"private_key_file_pwd": "old"}, {"PRIVATE_KEY_PASSPHRASE": "phrase"}),
        (None, {}, {"PRIVATE_KEY_PASSPHRASE": "another key's"}),
        (None, {}, {"SNOWFLAKE_PRIVATE_KEY_PATH": "/nowhere"}),
    ],
)
@pytest.mark.parametrize("setting", ["private_key_file", "private_key_raw"])
def test_a_key_that_snow_accepts(loaded, home, collect, monkeypatch, setting, passphrase, in_file, environment):
    (home / "key.p8").write_text(key := pem(passphrase))
    profile = {setting: key if setting == "private_key_raw" else str(home / "key.p8"), **in_file}
    (home / "connections.toml").write_text(f"[prod]\n{loaded.profile(password=None, **profile)}")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    collect()
    assert loaded.logins[0]["AUTHENTICATOR"] == "SNOWFLAKE_JWT"


def test_a_wrong_passphrase_is_explained(loaded, home, collect, capsys):
    profile = loaded.profile(password=None, private_key_raw=pem(b"phrase"), private_key_passphrase="hush")
    (home / "connections.toml").write_text(f"[prod]\n{profile}")
    collect(code=2)
    assert "the passphrase does not open it" in capsys.readouterr().err


def test_secondary_roles_oauth_and_mfa_settings_reach_the_connector(loaded, home, collect, monkeypatch):
    given = {}
    monkeypatch.setattr("snowflake.connector.connect", lambda **arguments: given.update(arguments) or 1 / 0)
    (home / "connections.toml").write_text(f"[prod]\n{loaded.profile(authenticator='username_password_mfa')}")
    monkeypatch.setenv("SNOWFLAKE_SECONDARY_ROLES", "NONE")
    monkeypatch.setenv("SNOWFLAKE_CONNECTIONS_PROD_OAUTH_DISABLE_PKCE", "false")
    collect(code=3)
    assert (given["secondary_roles"], given["oauth_disable_pkce"], given["client_request_mfa_token"]) == (
        "NONE",
        False,
        True,
    )


def test_an_access_token_from_a_file(loaded, home, collect):
    (home / "token").write_text("hush\n")
    profile = loaded.profile(
        password=None, authenticator="PROGRAMMATIC_ACCESS_TOKEN", token_file_path=str(home / "token")
    )
    (home / "connections.toml").write_text(f"[prod]\n{profile}")
    assert "hush" not in json.dumps(collect())
    assert loaded.logins[0]["TOKEN"] == "hush"


def test_a_refused_login_exits_3_and_shows_no_secret(loaded, home):
    (home / "connections.toml").write_text(f"[prod]\n{loaded.profile(password='hush-hush')}")
    script = (sys.executable, ROOT / "scripts/collect_snowflake_evidence.py")
    result = guardian("--surface", "pipeline", "--connection", "prod", "--output", home / "r.json", program=script)
    assert (result.returncode, result.stderr.count("\n")) == (3, 1)
    assert "login failed" in result.stderr and "hush" not in result.stderr


def test_an_unknown_connection_lists_the_known_ones(loaded, capsys):
    assert main(["collect", "-c", "prd"]) == 2
    assert "(found: prod)" in capsys.readouterr().err


def test_a_file_that_others_can_write_is_refused(loaded, home, collect, capsys):
    (home / "connections.toml").chmod(0o664)
    collect(code=2)
    assert "chmod 600" in capsys.readouterr().err


@pytest.mark.skipif(not LIVE, reason="needs a real account")
def test_a_live_account(capsys):
    assert main(["collect", "-c", LIVE, "--since", "1h"]) == 0
    receipt = json.loads(capsys.readouterr().out)
    assert receipt["errors"] == []
    assert analyze(receipt)["collector_ingestion"]["integrity"] == "verified"


def test_the_client_waits_longer_than_snowflake_so_that_it_hears_of_a_timeout(loaded, collect, monkeypatch):
    given = {}
    monkeypatch.setattr("snowflake.connector.connect", lambda **arguments: given.update(arguments) or 1 / 0)
    collect("--timeout", "7", code=3)
    assert given["session_parameters"]["STATEMENT_TIMEOUT_IN_SECONDS"] == 7
    assert 7 < given["network_timeout"] == given["socket_timeout"] == given["login_timeout"] < 14
