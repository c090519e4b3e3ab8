"""Writes that leave the old file or the new one, never half of either; and where caches live."""

import ctypes
import errno
import mmap
import os
import shutil
import sys
import tempfile
import uuid
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

CHECKSUM_SIZE = 4  # bytes, with which a cache entry begins


def cache_folder() -> Path:
    """Where features and encoder exports are kept. It may not exist yet, or be writable."""
    return Path(os.environ.get("CAPTIONER_CACHE") or user_cache_path("captioner", appauthor=False))


def make_private_folder(folder: Path) -> None:
    """For a cache, which tells what a user's photos show. A folder that is there already keeps its mode."""
    for missing in reversed([own for own in (folder, *folder.parents) if not own.exists()]):
        missing.mkdir(0o700, exist_ok=True)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block succeeds.

    A link stays a link to the new content, and a file keeps its permissions and, where we may give it away, its owner.
    """
    path = Path(os.path.realpath(path))
    temporary = _hidden_sibling(path)
    try:
        yield temporary
        _sync(temporary)
        if path.exists():
            _copy_access(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def find_temporaries(folder: Path) -> list[Path]:
    """This module's temporary files in a folder: those being written, and those that a kill left behind."""
    return list(folder.glob(".captioner-*.tmp"))


def remove_leftovers(path: Path, temporaries: Iterable[Path] | None = None) -> None:
    """Remove what killed writes of `path` left. `temporaries` saves listing its folder again for each file."""
    if temporaries is None or path.is_symlink():
        path = Path(os.path.realpath(path))
        temporaries = find_temporaries(path.parent)
    for temporary in temporaries:
        if temporary.name.startswith(_temporary_prefix(path)):
            with suppress(OSError):
                temporary.unlink()


def check_writable(folder: Path) -> None:
    """Raise the OSError that making a file in the folder would."""
    if os.name == "nt":  # there `tempfile` takes a refusal for a clash of names, and tries two billion more
        probe = _hidden_sibling(folder / "probe")
        probe.touch(exist_ok=False)
        probe.unlink()
    else:
        tempfile.TemporaryFile(dir=folder, prefix=".").close()  # nameless, so a kill leaves nothing


@contextmanager
def atomic_folder(path: Path, ours: Collection[str] | None = None) -> Iterator[Path]:
    """Yield an empty folder to fill, which replaces `path` if the block succeeds. A link stays a link.

    `ours` names all that we ever write there. Whatever else the old folder holds is its user's, and moves to the new.
    After a kill, `whole_folder(path)` is the old folder or the new one, and the next write tidies up.
    """
    path = Path(os.path.realpath(path))
    _tidy_up(path, ours)
    temporary = _hidden_sibling(path)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        for written in (*temporary.rglob("*"), temporary):
            _sync(written)
        if not path.exists():
            temporary.rename(path)
        elif not path.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), str(path))
        elif not _exchange(temporary, path):
            path.rename(_set_aside(path))
            temporary.rename(path)
        _sync(path.parent)
    finally:
        _tidy_up(path, ours)


def whole_folder(path: Path) -> Path:
    """`path`, or where its content waits if `atomic_folder` is, or was killed, between its two renames."""
    if path.exists():
        return path
    previous = _set_aside(Path(os.path.realpath(path)))
    return previous if previous.is_dir() else path


def write_cache_entry(path: Path, data: bytes) -> None:
    """Store bytes with a checksum. That catches a power cut too, so there is no waiting for the disk."""
    make_private_folder(path.parent)
    temporary = _hidden_sibling(path)
    try:
        temporary.touch(0o600)
        with temporary.open("wb") as file:
            file.writelines([_checksum(data), data])
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_cache_entry(path: Path) -> bytes | None:
    """The stored bytes, or None if they are missing or damaged."""
    try:
        with path.open("rb", buffering=0) as file:
            checksum, data = file.read(CHECKSUM_SIZE), file.read()
    except OSError:
        return None
    return data if data and checksum == _checksum(data) else None


def is_sound_cache_entry(path: Path) -> bool:
    """For a large one that another library will read. Mapping it is faster than a copy."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as entry:
            return entry[:CHECKSUM_SIZE] == _checksum(memoryview(entry)[CHECKSUM_SIZE:])
    except (OSError, ValueError):  # an empty file can't be mapped
        return False


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(CHECKSUM_SIZE)


def _copy_access(old: Path, new: Path) -> None:
    """As much as this user may set, and as this file system holds."""
    if hasattr(os, "chown"):
        status = old.stat()
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):
        shutil.copystat(old, new)  # with access lists and extended attributes
        os.utime(new)  # but not the old time: photo libraries and backups go by it


def _sync(path: Path) -> None:
    if path.is_file():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        return
    with suppress(OSError):  # Windows and some network file systems can't sync a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can: Linux, on a local file system."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    at_cwd, exchange = -100, 2
    return rename is not None and rename(at_cwd, os.fsencode(first), at_cwd, os.fsencode(second), exchange) == 0


def _tidy_up(path: Path, ours: Collection[str] | None) -> None:
    """Put back a folder that was set aside but not replaced, and clear away replaced and unfinished ones."""
    if whole_folder(path) != path:
        _set_aside(path).rename(path)
    for leftover in list(path.parent.glob(f"{_temporary_prefix(path)}*.tmp")):
        with suppress(OSError):  # then it stays, with all that couldn't be moved
            for entry in list(leftover.iterdir()):
                if ours is not None and entry.name not in ours:
                    if os.path.lexists(path / entry.name):
                        raise FileExistsError
                    entry.rename(path / entry.name)
            shutil.rmtree(leftover)


def _set_aside(path: Path) -> Path:
    return path.with_name(f"{_temporary_prefix(path)}previous.tmp")


def _hidden_sibling(path: Path) -> Path:
    return path.with_name(f"{_temporary_prefix(path)}{uuid.uuid4().hex[:16]}.tmp")


def _temporary_prefix(path: Path) -> str:
    """Says whose temporary it is, in few enough letters for a name of any length."""
    return f".captioner-{zlib.crc32(os.fsencode(path.name)):08x}-"
