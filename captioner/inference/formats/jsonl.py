"""JSON Lines. As `metadata.jsonl` among the photos, it makes a Hugging Face image folder."""

import json
from collections.abc import Iterator

from captioner.inference.formats.base import Format, Piece, Row, is_cut, to_json


class JsonLines(Format):
    suffixes = (".jsonl", ".ndjson")

    def record(self, row: Row) -> str:
        fields: dict[str, object] = {
            "file_name": row.file_name,
            "text": row.text,
            "logprob": row.logprob,
            "confidence": row.confidence,
        }
        if self.keywords or row.keywords:
            fields["keywords"] = list(row.keywords)
        fields["doubtful"] = row.doubtful
        if row.alternatives:
            fields["alternatives"] = [{"text": text, "logprob": logprob} for text, logprob in row.alternatives]
        return to_json(fields) + "\n"

    def parse(self, lines: Iterator[str]) -> Iterator[Piece]:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                yield Piece(line)
                continue
            try:
                fields = json.loads(line)
            except ValueError:
                if is_cut(line, '{"file_name": "'):
                    return
                raise ValueError(f"line {number} is not JSON") from None
            match fields:
                case {"file_name": str(name), "text": _, "logprob": _}:
                    yield Piece(line, name)
                case _:
                    raise ValueError(f"line {number} lacks file_name, text or logprob")
