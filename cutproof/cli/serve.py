"""`cutproof serve`: the fake provider on its own."""

import gc
import signal
import time
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from cutproof.cli.errors import stop, stopping_on
from cutproof.cli.scenarios import Folders, say

commands = typer.Typer()


@commands.command()
def serve(
    scenario: Annotated[str, typer.Option(metavar="ID_OR_FILE", help="What to play.")] = "control/clean-call",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free port.")] = 0,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    stall: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long a stall lasts.")] = 2.0,
    folders: Folders = None,
) -> None:
    """Serve the fake provider. It answers in every dialect, until it is stopped."""
    from cutproof.fakeserver.scripted.fake_llm import FakeLLM
    from cutproof.scenarios.documents import DocumentError
    from cutproof.scenarios.loader import find_scenario

    if not host:
        stop("--host is empty; give an address, such as 127.0.0.1")
    with stopping_on(DocumentError):
        played = find_scenario(scenario, folders or [])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        try:
            fake = stack.enter_context(FakeLLM(played, host=host, port=port, stall=stall))
        except OSError as error:
            stop(f"cannot listen on {host}:{port}: {error.strerror or error}")
        gc.freeze()  # Or every full collection walks all the imported modules.
        say(f"Serving {played.id} on {fake.base_url}")
        say(f"Journal: {fake.base_url}/_cutproof/journal")
        while True:
            time.sleep(3600)
