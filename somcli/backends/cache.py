"""A place for compiled kernels, also where the home folder is read-only."""

import atexit
import shutil
import tempfile
from pathlib import Path


def writable_cache(preferred: Path) -> Path:
    """`preferred` if it can be written, else a private folder that goes when the process ends."""
    try:
        preferred.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=preferred).close()
    except OSError:
        preferred = Path(tempfile.mkdtemp(prefix="somcli-"))
        atexit.register(shutil.rmtree, preferred, ignore_errors=True)
    return preferred
