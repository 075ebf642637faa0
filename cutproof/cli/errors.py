"""How every command ends on bad input: one message, no traceback, exit 2."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer


def stop(message: str) -> NoReturn:
    from cutproof.conformance.reports.rendering.escaping import visible

    # The message may quote a user's file or an agent's output.
    print(f"error: {visible(message)}", file=sys.stderr)
    raise typer.Exit(2)


@contextmanager
def stopping_on(*errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        stop(str(error))
