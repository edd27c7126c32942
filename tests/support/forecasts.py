"""Deployed scripts in the schema D.S, and what `impact` says of a change to them, in one line."""

from pipeline_guardian import impact
from tests.support.builders import faults, short, sql

TABLES = "CREATE TABLE o (id INT, amt INT, note TEXT); CREATE TABLE d (id INT, amt INT);"
STREAM = "CREATE STREAM st ON TABLE o;"
DROP_AMT, DROP_NOTE = "ALTER TABLE o DROP COLUMN amt;", "ALTER TABLE o DROP COLUMN note;"
QUIET, BREAKS, MAY_BREAK = "", "BREAKS_READER T high", "BREAKS_READER T medium"
FAILS_THE_GATE = "partial"


def started(body, name="t"):
    return f"CREATE OR REPLACE TASK {name} WAREHOUSE = wh SCHEDULE = '5 MINUTE' AS {body}; ALTER TASK {name} RESUME;"


def block(*statements):
    return started(f"BEGIN {'; '.join(statements)}; END")


def calling(code, language="SQL"):
    return f"CREATE PROCEDURE p() RETURNS TEXT LANGUAGE {language} AS $$ {code} $$; {started('CALL p()')}"


DIRECT = started("INSERT INTO d SELECT id, amt FROM o")
STREAMED = STREAM + started("INSERT INTO d SELECT id, amt FROM st")


def report_on(deployed, change):
    against = {"sql_files": {"deployed.sql": f"USE SCHEMA d.s; {TABLES} {deployed}"}}
    return impact(sql(change), against, settings={"runbook": True})


def in_brief(report):
    found = (
        f"{finding['code'].removeprefix('CHANGE_')} {short(finding['node_id'])} {finding['severity']}"
        for finding in faults(report)
    )
    return ", ".join(sorted(found) + [FAILS_THE_GATE] * report["collector_ingestion"]["partial"])


def forecast(deployed, change):
    return in_brief(report_on(deployed, change))
