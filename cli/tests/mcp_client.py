"""Calls tools through the official SDK's client. Arguments: the program, its home, and the calls as JSON."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


async def main(program: str, home: str, calls: str) -> None:
    server = StdioServerParameters(command=program, args=["mcp", "--home", home])
    async with Client(server) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool(name, arguments) for name, arguments in json.loads(calls)]
    dumped = [result.model_dump(mode="json", by_alias=True) for result in results]
    print(json.dumps({"tools": tools, "results": dumped}))


asyncio.run(main(*sys.argv[1:]))
