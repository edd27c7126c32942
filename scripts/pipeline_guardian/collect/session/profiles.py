"""Finds a connection's settings where the `snow` command does."""

import os
import stat
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline_guardian.collect.session.faults import SetupError

KEY_SOURCES = ("private_key_raw", "private_key_file", "private_key_path")
PASSPHRASES = ("private_key_passphrase", "private_key_file_pwd")
_SWITCHES = (
    *("oauth_disable_pkce", "oauth_enable_refresh_tokens", "oauth_enable_single_use_refresh_tokens"),
    "client_store_temporary_credential",
)
_KEYS = (
    *("account", "user", "password", "role", "warehouse", "host", "port", "protocol", "region", "authenticator"),
    *("token", "token_file_path", "passcode", "workload_identity_provider", "secondary_roles"),
    *("oauth_client_id", "oauth_client_secret", "oauth_authorization_url", "oauth_token_request_url"),
    *("oauth_redirect_uri", "oauth_scope", *KEY_SOURCES, *PASSPHRASES, *_SWITCHES),
)


def _home() -> Path:
    if chosen := os.environ.get("SNOWFLAKE_HOME"):
        return Path(chosen).expanduser()
    if (Path.home() / ".snowflake").is_dir():
        return Path.home() / ".snowflake"
    defaults = {"darwin": "Library/Application Support", "win32": "AppData/Local"}
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / defaults.get(sys.platform, ".config")) / "snowflake"


def _read(path: Path) -> dict[str, Any]:
    try:
        if os.name == "posix" and path.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise SetupError(f"{path}: others can write to it. Run: chmod 600 {path}")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, UnicodeDecodeError):
        raise SetupError(f"{path}: cannot be read as UTF-8 text. Check the file.") from None
    except tomllib.TOMLDecodeError as error:  # its message can quote a character of a secret
        raise SetupError(f"{path}: invalid TOML {str(error)[str(error).rfind('(') :]}. Correct that line.") from None


def find_profile(name: str | None, flags: Mapping[str, str | None]) -> tuple[str, dict[str, Any]]:
    """Flags win, then SNOWFLAKE_CONNECTIONS_<NAME>_<KEY>, then the file, then SNOWFLAKE_<KEY>."""
    home = _home()
    config = _read(home / "config.toml")
    profiles = {**config.get("connections", {}), **_read(home / "connections.toml")}
    asked = name or os.environ.get("SNOWFLAKE_DEFAULT_CONNECTION_NAME") or config.get("default_connection_name")
    name = str(asked or "default")
    prefix = f"SNOWFLAKE_CONNECTIONS_{name.upper()}_"
    own = {key: os.environ[prefix + key.upper()] for key in _KEYS if prefix + key.upper() in os.environ}
    general = {key: value for key in _KEYS if (value := os.environ.get(f"SNOWFLAKE_{key.upper()}"))}
    in_file = profiles[name] if isinstance(profiles.get(name), dict) else {}
    # A named connection that is missing must not fall back on variables that may be another account's.
    if not in_file and not own and (asked or "account" not in general):
        names = ", ".join(sorted(profiles)) or "none"
        raise SetupError(f"no connection is called {name!r} in {home} (found: {names}). See: snow connection add")
    # A key that is only in the environment must not turn a connection with a password into one with a key.
    if "authenticator" not in {**general, **in_file, **own} and "password" in {**in_file, **own}:
        general = _without(general, KEY_SOURCES)
    from_variable = {"private_key_passphrase": phrase} if (phrase := os.environ.get("PRIVATE_KEY_PASSPHRASE")) else {}
    settings = _merged(general, in_file, own, from_variable, {key: value for key, value in flags.items() if value})
    if "account" not in settings:
        raise SetupError(f"the connection {name!r} has no account. Add one to it in {home}.")
    return name, settings


def _without(settings: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}


def _merged(*sources: Mapping[str, Any]) -> dict[str, Any]:
    """A later source wins."""
    settings: dict[str, Any] = {}
    for source in sources:
        for spellings in (KEY_SOURCES, PASSPHRASES):  # each is one setting, however it is spelt
            if not source.keys().isdisjoint(spellings):
                settings = _without(settings, spellings)
        settings |= source
    return settings | {
        key: settings[key].lower() in ("true", "1") for key in _SWITCHES if isinstance(settings.get(key), str)
    }
