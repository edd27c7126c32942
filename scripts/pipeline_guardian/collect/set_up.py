"""Everything that a scheduled check needs, for a person to review and run."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from pipeline_guardian.collect.grants import ROLE, grants
from pipeline_guardian.collect.scope import Scope

_WAREHOUSE, _MONITOR, _USER = f"{ROLE}_WH", f"{ROLE}_MONITOR", f"{ROLE}_SERVICE"
# About twice what the schedule below is estimated to use.
_CREDITS_A_MONTH = 150


def _in_cron(path: Path) -> str:
    return shlex.quote(str(path)).replace("%", r"\%")


def set_up(scope: Scope, command: Path, settings: Path) -> Iterator[str]:
    yield f"""\
1. Make a key pair, on the machine that will run the check:

mkdir -p ~/.snowflake
(umask 077 && openssl genrsa 2048 | openssl pkcs8 -topk8 -nocrypt -out ~/.snowflake/guardian.p8)
openssl rsa -in ~/.snowflake/guardian.p8 -pubout | grep -v -- -----

2. Have an administrator run this, with that public key. The optional grants at its end are worth having: without the
first three, the check cannot see a table that is wrong while every run succeeds, or who changed what.

USE ROLE ACCOUNTADMIN;
CREATE RESOURCE MONITOR IF NOT EXISTS {_MONITOR} WITH CREDIT_QUOTA = {_CREDITS_A_MONTH}
  TRIGGERS ON 80 PERCENT DO NOTIFY ON 100 PERCENT DO SUSPEND;
CREATE WAREHOUSE IF NOT EXISTS {_WAREHOUSE} WITH WAREHOUSE_SIZE = XSMALL GENERATION = '1'
  AUTO_SUSPEND = 60 AUTO_RESUME = TRUE INITIALLY_SUSPENDED = TRUE RESOURCE_MONITOR = {_MONITOR};
CREATE USER IF NOT EXISTS {_USER} TYPE = SERVICE RSA_PUBLIC_KEY = '<public key>'
  DEFAULT_ROLE = {ROLE} DEFAULT_WAREHOUSE = {_WAREHOUSE} DEFAULT_SECONDARY_ROLES = ();"""
    yield from grants(scope, (_WAREHOUSE,), _USER)
    yield f"""
3. Add this to ~/.snowflake/connections.toml, and run chmod 600 on that file:

[guardian]
account = "<organization>-<account>"
user = "{_USER}"
authenticator = "SNOWFLAKE_JWT"
private_key_file = "<home folder>/.snowflake/guardian.p8"
role = "{ROLE}"
warehouse = "{_WAREHOUSE}"

4. Put this in ~/.guardian.env, and run chmod 600 on it. The heartbeat is optional:

export SLACK_WEBHOOK_URL='<incoming webhook>'
# export PIPELINE_GUARDIAN_HEARTBEAT_URL='<a URL that alerts when it is no longer called>'

5. Add this with crontab -e:

*/15 * * * * . ~/.guardian.env; {_in_cron(command)} analyze -c guardian --settings {_in_cron(settings)} \
--state ~/guardian.db --notify slack > /dev/null

That is an estimated 72 credits a month: 2,880 checks, each of which keeps the warehouse on for 30 s, and idle for 60 s.
An hourly check costs a quarter of that. At {_CREDITS_A_MONTH} the monitor stops it, and it posts that it failed."""
