"""Text, JSON and JSON Lines files, with errors that name the file."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from captioner.runtime.errors import DataError

MAX_BYTES = 2 * 10**9


class LayoutError(DataError):
    """A file is intact, but doesn't hold what was looked for."""


class Record(NamedTuple):
    line: int
    cells: dict[str, Any]  # keyed by `column_name`


def column_name(heading: str) -> str:
    """One spelling for "File Name", "file-name" and "FILE_NAME": "filename"."""
    return re.sub(r"[\W_]+", "", heading.lower())


def decode_text(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text without its byte-order mark, and the encoding that was taken.

    That is the mark's, else UTF-8, else `encoding` or Windows-1252, else a guess.
    """
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", encoding or "windows-1252"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def read_text(path: Path) -> str:
    """A file's text, with any kind of line end turned into a newline."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"{path} is over the limit of {MAX_BYTES // 10**9} GB; split it into smaller files")
        data = path.read_bytes()
    except OSError as error:
        raise DataError(f"can't read {path}: {error.strerror}") from error
    text = decode_text(data)[0]
    if "\0" in text[:16]:
        raise LayoutError(f"{path} is not a text file; if it is a spreadsheet, save it as CSV")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")


def read_json(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    text = read_text(path)
    try:
        return json.loads(text, object_hook=object_hook, strict=False)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON ({error}); if it holds an object a line, name it .jsonl") from error


def read_json_lines(path: Path) -> tuple[list[Record], list[str]]:
    """The objects of a JSON Lines file, and a message for each line that isn't one."""
    rows, problems = [], []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not (record := line.strip().strip("[],")):  # as left where the lines were once an array
            continue
        try:
            rows.append(as_record(number, json.loads(record, strict=False)))
        except (ValueError, AttributeError, RecursionError):
            problems.append(f"{path}, line {number}: not a JSON object")
    return rows, problems


def as_record(line: int, record: dict[str, Any]) -> Record:
    return Record(line, {column_name(key): value for key, value in record.items()})


Row, as_row = Record, as_record  # their names in 0.1
