"""Drives `labloop mcp` with the official SDK. tests/it/rights.rs runs it in a scratch folder."""

import asyncio
import contextlib
import json
import subprocess

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


@contextlib.asynccontextmanager
async def connect(*arguments):
    server = StdioServerParameters(command="labloop", args=["mcp", "--state", *arguments])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call(verb, **flags):
            text = (await session.call_tool(verb, flags)).content[0].text
            assert len(text) < 30_000
            envelope = json.loads(text)
            if following := envelope.get("page", {}).get("next"):
                return envelope["result"] + await call("next-page", page=following)
            return envelope["result"] if envelope["ok"] else envelope["error"]

        yield call, {tool.name for tool in (await session.list_tools()).tools}


async def main():
    async with connect("own.labloop") as (call, tools):
        assert {"create", "suggest", "observe"} <= tools and not {"set-budget", "release", "instruct"} & tools
        assert "no study" in await call("status")
        space = {"x": {"kind": "range", "lower": 0, "upper": 1}}
        await call("create", space=space, objectives={"y": "min"}, budget=12, seed=1)
        for _ in range(12):
            config = (await call("suggest"))[0]["config"]
            trial = await call("submit", config=config)
            await call("observe", trial=trial["trial_id"], metrics={"y": (config["x"] - 0.3) ** 2})
        assert abs((await call("incumbent"))["config"]["x"] - 0.3) < 0.05
        assert "budget is spent" in await call("submit", config={"x": 0.123})
        assert "for a person alone" in await call("set-budget", budget=99)
        assert "never overwrites" in await call("create", space=space, objectives={"y": "min"})

    for command in (["init"], ["create", "--campaign", "campaign.toml"]):
        subprocess.run(["labloop", *command], check=True, capture_output=True)
    async with connect("campaign.labloop") as (call, _):
        await call("submit", config=(await call("suggest"))[0]["config"], reason="a start")
        assert "an oracle runs trial 1" in await call("observe", trial=1, metrics={"yield_pct": 100})
    async with connect("campaign.labloop", "--operator") as (call, _):
        assert (await call("set-budget", budget=99))["budget"] == 99
    subprocess.run(["labloop", "backup", "--state", "own.labloop", "--out", "long.labloop"], check=True)
    async with connect("long.labloop", "--operator") as (call, _):
        await call("import", csv="x,y\n" + "".join(f"{row / 1000},{row}\n" for row in range(300)))
        assert [trial["trial_id"] for trial in await call("trials")] == list(range(1, 313))
        assert json.loads(await call("export"))["rows"] == 312
        assert "call that verb again" in await call("next-page", page="99:1")


asyncio.run(main())
