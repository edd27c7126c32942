"""The MCP server, as a process, through the SDK's own client."""

import asyncio
import json
import os
import re
import sys

import pytest
from mcp import Client, StdioServerParameters

from pipeline_guardian.mcp.session import KEPT
from tests.support.builders import BAD_COLUMN, ROOT, broken, bundle, load_case, run
from tests.support.commands import COMMAND, guardian

pytestmark = pytest.mark.slow
FIXTURES = ROOT / "fixtures"
BROKEN = json.dumps(bundle(broken(BAD_COLUMN)))
MENDED = json.dumps(bundle(broken(BAD_COLUMN), run("T", -55), at=-60))


class Agent:
    def __init__(self, client):
        self.client = client

    async def ask(self, tool, *, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error == fails, result.content[0].text
        return result.content[0].text


def converse(talk, *flags):
    async def connected():
        server = StdioServerParameters(command=COMMAND, args=["mcp", *map(str, flags)], env=dict(os.environ))
        async with Client(server) as client:
            await talk(Agent(client))

    asyncio.run(connected())


def handle_in(answer):
    return re.search(r"Handle: (\S+)", answer)[1]


def test_seven_read_only_tools_answer_from_one_handle():
    async def talk(agent):
        tools = (await agent.client.list_tools()).tools
        assert [tool.name for tool in tools] == ["trace", "analyze", "impact", "verify", "status", "inspect", "explain"]
        assert all(tool.annotations.read_only_hint for tool in tools)
        answer = await agent.ask("analyze", evidence=BROKEN)
        assert "D.S.T is failing" in answer
        assert "--" not in answer
        handle = handle_in(answer)
        again = await agent.ask("analyze", handle=handle, incident="1", runbook=True)
        assert ("EXECUTE TASK" in again, handle_in(again)) == (True, handle)
        assert "Affected tables" in await agent.ask("analyze", handle=handle, object="OUT", details=True)
        assert (await agent.ask("trace", handle=handle, table="out")).startswith("LATE")
        assert "D.S.SRC" in await agent.ask("inspect", handle=handle, name="T")
        assert "D.S.T" in await agent.ask("status", handle=handle)
        assert "CHANGE_BREAKS_READER" in await agent.ask("impact", handle=handle, change="DROP TABLE d.s.src;")
        assert (await agent.ask("verify", before=handle, after=MENDED)).startswith("MENDED")
        assert "STREAM_STALE" in await agent.ask("explain", code="stream-stale")

    converse(talk)


def test_bad_input_is_an_error_that_names_the_cause_and_the_server_lives_on():
    async def talk(agent):
        assert "no evidence was given" in await agent.ask("analyze", fails=True)
        assert "datasets" in await agent.ask("analyze", evidence='{"datasets": 7}', fails=True)
        assert "STREAM_STALE" in await agent.ask("explain", code="STREAM_STAL", fails=True)
        assert "no object called" in await agent.ask("inspect", evidence=BROKEN, name="NOPE", fails=True)
        assert "not named at the start" in await agent.ask("analyze", connection="prod", fails=True)
        assert "outside the folders" in await agent.ask("analyze", paths=[str(FIXTURES / "demo.json")], fails=True)
        handles = [handle_in(await agent.ask("status", evidence=BROKEN)) for _ in range(KEPT + 1)]
        assert "Give the evidence again" in await agent.ask("analyze", handle=handles[0], fails=True)
        assert "D.S.T is failing" in await agent.ask("analyze", handle=handles[1])

    converse(talk)


def test_it_reads_only_under_its_folders(tmp_path):
    inside, outside = tmp_path / "inside", tmp_path / "inside-not"
    for folder in (inside, outside):
        folder.mkdir()
    (inside / "ours.json").write_text(BROKEN)
    (outside / "theirs.json").write_text(json.dumps(bundle(broken(BAD_COLUMN, name="PRIVATE"))))
    (inside / "link.json").symlink_to(outside / "theirs.json")

    async def talk(agent):
        assert "D.S.T is failing" in await agent.ask("analyze", paths=["ours.json"])
        for path in ("../inside-not/theirs.json", str(outside), "link.json"):
            assert "outside the folders" in await agent.ask("analyze", paths=[path], fails=True)
            assert "outside the folders" in await agent.ask("impact", change_paths=[path], evidence=BROKEN, fails=True)
        assert "cannot be read" in await agent.ask("analyze", paths=["-"], fails=True)
        whole_folder = await agent.ask("analyze", paths=["."], details=True)
        assert ("PRIVATE" in whole_folder, "link.json" in whole_folder) == (False, True)

    converse(talk, inside)


def test_it_collects_once_through_a_named_connection(server):
    server.load(load_case(FIXTURES / "demo.json"))

    async def talk(agent):
        answer = await agent.ask("analyze", connection="prod", databases=["PROD"])
        assert "PROD.RAW.ORDERS_STRM is stale" in answer
        sent = len(server.statements)
        assert "PROD.RAW.ORDERS_STRM" in await agent.ask("inspect", handle=handle_in(answer), name="MERGE_ORDERS")
        assert len(server.statements) == sent
        assert "ORDERS" in await agent.ask("verify", before=handle_in(answer), connection="prod")
        assert "CHANGE_BREAKS" in await agent.ask("impact", change="DROP TABLE prod.core.orders;", connection="prod")

    converse(talk, "-c", "prod")
    assert not [statement for statement in server.statements if "DROP TABLE" in statement.upper()[:20]]


def test_without_the_extra_it_says_how_to_get_it_and_other_commands_never_import_it():
    program = "import sys; sys.modules['mcp'] = None; from pipeline_guardian.cli.main import main; sys.exit(main())"
    result = guardian("mcp", program=(sys.executable, "-c", program))
    assert (result.returncode, "[mcp]" in result.stderr) == (2, True)
    assert guardian("analyze", FIXTURES / "demo.json", program=(sys.executable, "-c", program)).returncode == 0
