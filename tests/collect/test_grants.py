"""The grants that `collect --print-grants` prints."""

import re

import sqlglot

from pipeline_guardian.cli.main import main


def test_the_printed_grants_are_read_only(capsys):
    assert main(["collect", "--print-grants", "--database", "sales", "--warehouse", "wh"]) == 0
    output = capsys.readouterr().out
    assert 'GRANT MONITOR ON ALL TASKS IN DATABASE "SALES"' in output
    assert not re.search("ACCOUNTADMIN|OPERATE|STAGE|ALL PIPES|SELECT ON \\w+ TABLES", output)


def test_the_printed_role_can_be_used_as_it_is(capsys):
    assert main(["collect", "--print-grants", "--database", "d"]) == 0
    output = capsys.readouterr().out
    for needed in ("TO USER <user>", "FOR one IN pipes DO", "ALL ICEBERG TABLES", "FUTURE GRANTS IN SCHEMA"):
        assert needed in output
    assert sqlglot.parse_one(output.partition("RESULTSET := ")[2].partition(";")[0], "snowflake").is_star is False
