"""Offers the stock tools over MCP on standard input and output."""

from contextlib import suppress
from pathlib import Path

from cutproof.conformance.targets.inside.stock_tools import stock_tools
from cutproof.conformance.targets.inside.watching import Watcher

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    # Its name in mcp 1.x, to which crewAI keeps.
    from mcp.server.fastmcp import FastMCP as MCPServer  # type: ignore[attr-defined, no-redef]


def serve(workdir: Path, effect_url: str | None) -> None:
    server = MCPServer("cutproof", log_level="WARNING")
    watcher = Watcher(effect_url)
    for tool in stock_tools(lambda: str(workdir)):
        server.add_tool(watcher.watch(tool), structured_output=False)
    with suppress(KeyboardInterrupt):
        server.run()
