"""Which captions a person has corrected or accepted. A sidecar alone doesn't say: a model may have written it."""

import json
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from captioner.runtime.errors import OutputError

RECORD_NAME = ".captioner-reviewed"


class Reviewed:
    """A file that only grows, by a line of `[photo's name, checksum of its caption]`. A name's last line holds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._checksums: dict[str, int] = {}
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            with suppress(ValueError, TypeError):  # a line that a kill cut off
                self._set(*json.loads(line))

    def __contains__(self, name: str) -> bool:
        return name in self._checksums

    def __len__(self) -> int:
        return len(self._checksums)

    def keep_only(self, names: Collection[str]) -> None:
        self._checksums = {name: checksum for name, checksum in self._checksums.items() if name in names}

    def check(self, name: str, caption: str) -> None:
        """A caption that has changed since it was reviewed is unreviewed again."""
        if self._checksums.get(name) != _checksum(caption):
            self._set(name, None)

    def note(self, name: str, caption: str) -> None:
        """An empty caption withdraws the review."""
        checksum = _checksum(caption) if caption else None
        if checksum == self._checksums.get(name):
            return
        try:
            with self.path.open("a", encoding="ascii") as file:
                file.write("\n" + json.dumps([name, checksum]))  # the break comes first, in case the last line was cut
        except OSError as error:
            raise OutputError(
                f"the sidecar is right, but {self.path.name} can't be written: {error.strerror}"
            ) from None
        self._set(name, checksum)

    def _set(self, name: str, checksum: int | None) -> None:
        if checksum is None:
            self._checksums.pop(name, None)
        else:
            self._checksums[name] = checksum


def _checksum(caption: str) -> int:
    return zlib.crc32(caption.encode(errors="replace"))
