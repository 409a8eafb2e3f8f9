"""Output files that appear whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from somcli.errors import SomError

STANDARD_STREAM = "-"


@contextmanager
def open_output(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write to a hidden neighbour of `path`, which replaces it only if the block succeeds."""
    if str(path) == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if Path(path).is_char_device() or Path(path).is_fifo():  # /dev/null and pipes must not be replaced
        with Path(path).open("wb") as stream:
            yield stream
        return

    target = Path(path).resolve()
    draft = target.with_name(f".somcli-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename not in (None, str(draft)):
            raise
        raise SomError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)
