"""Writing files so that a failure loses nothing, and nothing of the user's is replaced."""

import hashlib
import json
import os
import shutil
import signal
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from ...em.core.errors import InputError

type Writer = Callable[[Path], Any]
_RECORD, _DRAFTS, _LOCK = ".mixlens.json", ".mixlens-drafts-", "lock"


def _remove_abandoned_drafts(folder: Path) -> None:
    """Those of a process that was killed. A living one holds their lock."""
    from filelock import FileLock

    for scratch in folder.glob(f"{_DRAFTS}*"):
        with suppress(OSError):
            with FileLock(scratch / _LOCK, timeout=0):
                pass
            shutil.rmtree(scratch)


@contextmanager
def _drafts(folder: Path, target: str = "") -> Iterator[Path]:
    """A scratch folder on the same file system, so that moving a file out of it is atomic.

    Only one process at a time has it for the same `target`.
    """
    from filelock import FileLock, Timeout

    scratch = folder / f"{_DRAFTS}{hashlib.sha256(os.fsencode(target)).hexdigest()[:12]}"
    try:
        if not target:  # single files may be saved side by side, by many processes at once
            _remove_abandoned_drafts(folder)
        scratch.mkdir(parents=True, exist_ok=True)
        lock = FileLock(scratch / _LOCK, timeout=0)
        lock.acquire()
        try:
            yield scratch
        finally:
            lock.release()
            shutil.rmtree(scratch, ignore_errors=True)
    except Timeout:
        raise InputError(
            f"Another process is writing to {folder / target}. Wait for it, or write elsewhere."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder / target}: {error.strerror or error}. Nothing there was "
            "changed. Make room, or choose another place."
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
    with _drafts(path.parent, path.name) as scratch:
        write(scratch / "draft")
        os.replace(scratch / "draft", path)


def _with_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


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

    def check(self, names: Iterable[str], outdated: Iterable[str] = ()) -> None:
        """Refuse now, before any long work, if these files could not be written or removed."""
        record = self._record()
        for name in dict.fromkeys([*names, *(name for name in outdated if name in record)]):
            if os.path.lexists(self.path / name) and not self._is_ours(name, record):
                raise _refuse(self.path / name)
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot write to {self.path}. Choose a folder that you can write to.")

    def write(self, files: dict[str, Writer], outdated: Collection[str] = ()) -> None:
        """Write every file and remove our own `outdated` ones, or else change nothing."""
        self.check(files, outdated)
        with _drafts(self.path) as scratch:
            for name, write in files.items():
                write(_with_parent(scratch / "new" / name))
            sums = {name: [_digest(scratch / "new" / name)] for name in files}
            before = {n: s for n, s in self._record().items() if (self.path / n).exists()}
            leaving = [name for name in before if name in files or name in outdated]
            staying = {name: before[name] for name in before if name not in leaving}
            # Until the moves are done, both the old and the new checksums count as ours.
            both = {name: sums.get(name, []) + before.get(name, []) for name in before | sums}
            with _uninterrupted():
                self._save_record(both, scratch)
                self._exchange(leaving, list(files), scratch)
                with suppress(OSError):  # the longer record serves as well
                    self._save_record(staying | sums, scratch)

    def _save_record(self, record: dict[str, list[str]], scratch: Path) -> None:
        (scratch / _RECORD).write_text(json.dumps(record))
        os.replace(scratch / _RECORD, self.path / _RECORD)

    def _exchange(self, leaving: list[str], arriving: list[str], scratch: Path) -> None:
        """Every old file leaves before a new one arrives, so even a kill leaves no mixture.

        The first to arrive replaces its predecessor in one step, and so is never absent.
        """
        old, new, first = scratch / "old", scratch / "new", arriving[0]
        left, arrived = [], []
        try:
            for name in leaving:
                keep = shutil.copy2 if name == first else os.replace
                keep(self.path / name, _with_parent(old / name))
                left.append(name)
            for name in arriving:
                os.replace(new / name, _with_parent(self.path / name))
                arrived.append(name)
        except BaseException as error:
            for each in reversed(arrived):
                if each != first or first not in left:
                    (self.path / each).unlink()
            for each in sorted(left, key=lambda each: each != first):
                if each != first or arrived:
                    shutil.move(old / each, self.path / each)
            if not isinstance(error, OSError):
                raise
            raise InputError(
                f"Cannot replace {self.path / name}: {error.strerror or error}. Nothing was "
                "changed. Close it if it is open, or write elsewhere."
            ) from None
