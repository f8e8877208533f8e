"""Writing files so that a failure loses nothing, and nothing of the user's is replaced."""

import hashlib
import json
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from ...em.core.errors import InputError

type Writer = Callable[[Path], Any]
_RECORD = ".mixlens.json"


@contextmanager
def _drafts(folder: Path) -> Iterator[Path]:
    """A scratch folder on the same file system, so that moving a file out of it is atomic."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".mixlens-", dir=folder) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Choose another place."
        ) from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _refuse(path: Path) -> InputError:
    return InputError(
        f"{path} exists, and mixlens did not write it as it stands. Move it, or write elsewhere."
    )


def write_own_file(path: str | PathLike, write: Writer, is_ours: Callable[[Path], bool]) -> None:
    path = Path(path)
    if os.path.lexists(path) and not (path.is_file() and is_ours(path)):
        raise _refuse(path)
    with _drafts(path.parent) as scratch:
        write(scratch / "draft")
        os.replace(scratch / "draft", path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Folder:
    """An output folder. A hidden record of checksums tells our files from the user's."""

    def __init__(self, path: str | PathLike) -> None:
        self.path = Path(path)

    def _record(self) -> dict[str, list[str]]:
        try:
            record = json.loads((self.path / _RECORD).read_bytes())
        except OSError, ValueError:
            return {}
        inside = self.path.resolve()
        return {
            name: sums
            for name, sums in record.items()
            if inside in (inside / name).resolve().parents
        }

    def _is_ours(self, name: str, record: dict[str, list[str]]) -> bool:
        path = self.path / name
        return path.is_file() and not path.is_symlink() and _digest(path) in record.get(name, ())

    def check(self, names: Iterable[str]) -> None:
        """Refuse now, before any long work, if these files could not be written."""
        record = self._record()
        for name in names:
            if os.path.lexists(self.path / name) and not self._is_ours(name, record):
                raise _refuse(self.path / name)
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot write to {self.path}. Choose a folder that you can write to.")

    def write(self, files: dict[str, Writer], outdated: Iterable[str] = ()) -> None:
        """Write every file or none. Our own `outdated` files are then removed."""
        self.check(files)
        with _drafts(self.path) as scratch:
            sums = {}
            for name, write in files.items():
                (scratch / name).parent.mkdir(exist_ok=True)
                write(scratch / name)
                sums[name] = [_digest(scratch / name)]
            record = self._record()
            stale = [name for name in outdated if name not in files and self._is_ours(name, record)]
            # Until the moves are done, both the old and the new checksums count as ours.
            both = {name: sums.get(name, []) + record.get(name, [])[:1] for name in record | sums}
            (scratch / _RECORD).write_text(json.dumps(both))
            for name in files:
                (self.path / name).parent.mkdir(exist_ok=True)
            with _uninterrupted():
                for name in (_RECORD, *files):
                    os.replace(scratch / name, self.path / name)
                for name in stale:
                    (self.path / name).unlink()
