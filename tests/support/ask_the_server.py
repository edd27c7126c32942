"""Has an installed command analyze a file over MCP: ask_the_server.py COMMAND FILE"""

import asyncio
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters


async def ask(command, file):
    async with Client(StdioServerParameters(command=command, args=["mcp"])) as client:
        result = await client.call_tool("analyze", {"evidence": Path(file).read_text(encoding="utf-8")})
        print(result.content[0].text)


asyncio.run(ask(*sys.argv[1:]))
