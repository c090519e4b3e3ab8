"""CSV that is safe to open in a spreadsheet, and that can still be added to once a spreadsheet has saved it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

from captioner.inference.formats.base import Format, Piece, Row, is_cut

COLUMNS = ("file_name", "text", "logprob", "confidence", "alternatives", "doubtful")
_LINES_ABOVE_HEADER = 20
_FRAGILE_NAME = re.compile(r"[=+\-@\s]|[^/].*\s\Z", re.DOTALL)
_FORMULA = re.compile(r"'*\s*[=+\-@]")


class Table(Format):
    suffixes = (".csv",)
    header = ",".join(COLUMNS) + "\n"

    def __init__(self, *, keywords: bool = False, excel: bool = False) -> None:
        """With `excel` it starts with a byte-order mark, without which Excel doesn't read it as UTF-8."""
        super().__init__(keywords=keywords)
        # `parse` replaces these with an existing file's own, so that new rows match the old ones.
        self._columns = [*COLUMNS[:-1], "keywords", COLUMNS[-1]] if keywords else list(COLUMNS)
        self._delimiter = ","
        self._line_end = "\n"
        self.header = "\ufeff" * excel + ",".join(self._columns) + "\n"

    def record(self, row: Row) -> str:
        cells = {
            "file_name": f"./{row.file_name}" if _FRAGILE_NAME.match(row.file_name) else row.file_name,
            "text": _as_text(row.text),
            "logprob": row.logprob,
            "confidence": row.confidence,
            "alternatives": _as_text(" | ".join(text for text, _ in row.alternatives)),
            "keywords": _as_text(", ".join(row.keywords)),
            "doubtful": str(row.doubtful).lower(),
        }
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(cells.get(column) for column in self._columns)
        return line.getvalue().removesuffix("\r\n") + self._line_end

    def parse(self, lines: Iterator[str]) -> Iterator[Piece]:
        head = ""
        for number, line in enumerate(lines, 1):
            if not head and line != self.header.strip() and is_cut(line, self.header):
                return
            head += line
            if self._adopt_header(line):
                yield Piece(head)
                yield from self._rows(lines)
                return
            if number > _LINES_ABOVE_HEADER:
                break
        if head.strip():
            raise ValueError("it has no header with the columns file_name, text and logprob")

    def _adopt_header(self, line: str) -> bool:
        for delimiter in ",;\t|":
            if set(COLUMNS[:3]) <= set(map(_column_name, line.split(delimiter))):
                self._columns = [_column_name(cell) for cell in self._cells([line], delimiter)]
                self._delimiter, self._line_end = delimiter, "\r\n" if line.endswith("\r\n") else "\n"
                return True
        return False

    def _rows(self, lines: Iterator[str]) -> Iterator[Piece]:
        for first in lines:
            taken = [first]
            try:
                cells = self._cells(_noting(first, lines, taken), self._delimiter)
            except ValueError:
                # A quote left open swallows what follows it, and whole rows must not go with a cut one.
                if next(lines, None) is None and all(line.count(self._delimiter) < 2 for line in taken[:-1]):
                    return
                raise ValueError(f"a quote is out of place in the row that starts {first[:40]!r}") from None
            if not taken[-1].endswith(("\n", "\r")) and not self._is_whole(cells):
                return
            name = dict(zip(self._columns, cells, strict=False)).get("file_name", "")
            yield Piece("".join(taken), (name if name.startswith(("./", "/")) else name.strip()) or None)

    def _is_whole(self, cells: list[str]) -> bool:
        """Whether a last row without a line end is complete, as when an editor has saved it."""
        if len(cells) < len(self._columns):
            return False
        return self._columns[-1] != "doubtful" or cells[-1].strip().lower() in ("true", "false")

    @staticmethod
    def _cells(lines: Iterable[str], delimiter: str) -> list[str]:
        try:
            return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise ValueError(error) from None


def _column_name(cell: str) -> str:
    return "_".join(cell.replace('"', "").lower().split())


def _noting(first: str, rest: Iterator[str], taken: list[str]) -> Iterator[str]:
    """The lines in turn, noting in `taken` each further one that a quoted cell runs on into."""
    yield first
    for line in rest:
        taken.append(line)
        yield line


def _as_text(caption: str) -> str:
    return f"'{caption}" if _FORMULA.match(caption) else caption
