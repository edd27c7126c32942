"""Opens the connection, and turns the connector's rows and errors into ours."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from threading import Thread
from typing import Any

from pipeline_guardian.collect.session.faults import ConnectionLost, Refused, SetupError, Unreachable
from pipeline_guardian.collect.session.gate import ResultRow
from pipeline_guardian.collect.session.profiles import KEY_SOURCES, PASSPHRASES
from pipeline_guardian.evidence.privacy.labels import safe_label, shortened
from pipeline_guardian.evidence.privacy.value_shapes import MASK

_QUERY_TAG = "snowflake-pipeline-guardian"
_SECRET_KEYS = ("password", "token", "passcode", "private_key_raw", "oauth_client_secret")
_CLIENT_ERRORS, _SESSION_ERRORS = range(250_000, 260_000), range(390_000, 400_000)
_LOGOUT_WAIT = 3
# The client waits this much longer than Snowflake does, so that it hears of a timeout and can ask for less.
_GRACE = 2
_TIME_FORMAT = "YYYY-MM-DD HH24:MI:SS.FF3 TZHTZM"


@contextmanager
def connect(settings: dict[str, Any], timeout: int) -> Iterator[Callable[[str], list[ResultRow]]]:
    """Log in once, and give the function that sends a statement."""
    os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
    logging.getLogger("snowflake.connector").addHandler(logging.NullHandler())
    import snowflake.connector

    arguments = _arguments(settings, timeout)
    secrets = [str(value) for key in _SECRET_KEYS if (value := arguments.get(key) or settings.get(key))]
    try:
        # Single sign-on prints its instructions, and 5.x warns about the option names that 4.x needs.
        with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
            connection = snowflake.connector.connect(**arguments)
    except Exception as error:  # the classes differ between the connector's versions
        raise ConnectionLost(f"the login failed: {_login_message(_message(error, secrets))}") from None

    def send(sql: str) -> list[ResultRow]:
        try:
            with connection.cursor() as cursor:
                cursor.execute(sql)
                columns = [column[0].lower() for column in cursor.description or ()]
                return [dict(zip(columns, map(plain_cell, row), strict=True)) for row in cursor.fetchall()]
        except Exception as error:
            raise _classified(error, _message(error, secrets)) from None

    def log_out() -> None:
        with suppress(Exception):
            connection.close()

    try:
        yield send
    finally:
        closer = Thread(target=log_out, daemon=True)
        closer.start()
        closer.join(_LOGOUT_WAIT)


def _arguments(settings: dict[str, Any], timeout: int) -> dict[str, Any]:
    arguments = {key: value for key, value in settings.items() if key not in ("database", "schema")}
    passphrases = [arguments.pop(key, None) for key in PASSPHRASES]
    if pem := _private_key(arguments):
        arguments["private_key"] = _der(pem, next(filter(None, passphrases), None))
        arguments.setdefault("authenticator", "SNOWFLAKE_JWT")
    if str(arguments.get("authenticator")).upper() == "USERNAME_PASSWORD_MFA":
        arguments.setdefault("client_request_mfa_token", True)
    if token_file := arguments.pop("token_file_path", None):
        try:
            arguments["token"] = Path(token_file).expanduser().read_text(encoding="utf-8").strip()
        except (OSError, UnicodeDecodeError):
            raise SetupError("token_file_path: the file cannot be read. Check the path.") from None
    if str(arguments.get("port", "")).isdigit():
        arguments["port"] = int(arguments["port"])
    parameters = {
        "QUERY_TAG": _QUERY_TAG,
        "TIMEZONE": "UTC",
        # An account can override these, and would then misread our times or print its own in another form.
        "TIMESTAMP_INPUT_FORMAT": "AUTO",
        **{f"TIMESTAMP_{kind}OUTPUT_FORMAT": _TIME_FORMAT for kind in ("", "LTZ_", "TZ_")},
        "TIMESTAMP_NTZ_OUTPUT_FORMAT": _TIME_FORMAT.removesuffix(" TZHTZM"),
        "STATEMENT_TIMEOUT_IN_SECONDS": timeout,
        "ABORT_DETACHED_QUERY": True,
        "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
        "CLIENT_TELEMETRY_ENABLED": False,
    }
    # Left alone, the connector retries a 503 without end.
    timeouts = dict.fromkeys(("login_timeout", "network_timeout", "socket_timeout"), timeout + _GRACE)
    return arguments | timeouts | {"autocommit": True, "session_parameters": parameters}


def _private_key(arguments: dict[str, Any]) -> bytes | None:
    """Takes the key's settings out of the arguments."""
    raw, *files = (arguments.pop(key, None) for key in KEY_SOURCES)
    if str(arguments.get("authenticator", "SNOWFLAKE_JWT")).upper() != "SNOWFLAKE_JWT":
        return None
    if raw or not (file := next(filter(None, files), None)):
        return str(raw).encode() if raw else None
    try:
        return Path(file).expanduser().read_bytes()
    except OSError as error:
        raise SetupError(f"the private key's file cannot be read ({error.strerror}). Check its path.") from None


def _der(pem: bytes, passphrase: str | None) -> bytes:
    from cryptography.hazmat.primitives import serialization

    is_encrypted = b"ENCRYPTED" in pem
    if is_encrypted and not passphrase:
        raise SetupError("the private key is encrypted. Set PRIVATE_KEY_PASSPHRASE, or private_key_passphrase.")
    try:
        key = serialization.load_pem_private_key(pem, str(passphrase).encode() if is_encrypted else None)
    except (ValueError, TypeError):
        problem = "the passphrase does not open it" if is_encrypted else "it is not in PEM format"
        raise SetupError(f"the private key cannot be used, because {problem}.") from None
    return key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _message(error: Exception, secrets: list[str]) -> str:
    message = str(getattr(error, "raw_msg", None) or error)
    for secret in secrets:
        message = message.replace(secret, MASK)
    return message


def _login_message(message: str) -> str:
    """Our own secrets are gone from it. Its words about passwords and keys are the explanation, and stay."""
    return shortened(" ".join(map(safe_label, message.split())))


def _classified(error: Exception, message: str) -> Exception:
    code = getattr(error, "errno", None)
    if code in _SESSION_ERRORS or any(f"{number}" in message for number in (390111, 390114)):
        return ConnectionLost(f"the login has expired: {safe_label(message)}")
    from_snowflake = isinstance(code, int) and code > 0 and code not in _CLIENT_ERRORS and getattr(error, "sfqid", None)
    return Refused(code, message) if from_snowflake else Unreachable(safe_label(message))


def plain_cell(value: object) -> object:
    """A receipt holds no floats, whose printing differs between JSON libraries."""
    if isinstance(value, datetime):
        moment = value.astimezone(UTC) if value.tzinfo else value
        return moment.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"
    if isinstance(value, Decimal | float):
        return int(value) if value % 1 == 0 else str(value)
    return value if value is None or isinstance(value, str | int) else str(value)
