"""Read a log from standard input or another pipe."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO

from sidecar.tail.files import PIECE, Forward
from sidecar.tail.items import Item, TornLine
from sidecar.tail.stream import Kind, Stream


def is_pipe(name: str) -> bool:
    if name == "-":
        return True
    return os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name)


def items(name: str) -> Iterator[Item]:
    shown = "<stdin>" if name == "-" else name
    stream = Stream(shown)
    with _open(name) as pipe:
        file = Forward(iter(lambda: pipe.read(PIECE), b""))
        while (piece := stream.peek(file)).kind is not Kind.END:
            stream.advance(piece)
            if item := piece.as_item(shown, shown):
                yield item
    if piece.data:
        yield TornLine(shown, shown, piece.data)


@contextmanager
def rereadable(names: Sequence[str]) -> Iterator[list[str]]:
    """The same logs, with pipes copied to files, for work that takes two passes."""
    with ExitStack() as stack:
        files = list(names)
        for index, name in enumerate(names):
            if is_pipe(name):
                copy = stack.enter_context(tempfile.NamedTemporaryFile(suffix="-pipe"))
                with _open(name) as pipe:
                    shutil.copyfileobj(pipe, copy)
                copy.flush()
                files[index] = copy.name
        yield files


def _open(name: str) -> IO[bytes]:
    return open(0, "rb", closefd=False) if name == "-" else open(name, "rb")
