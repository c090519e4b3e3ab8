"""Telling which layout a caption file has."""

from pathlib import Path
from typing import Any

from captioner.data.dataset import Dataset
from captioner.data.folders import is_image_name
from captioner.data.layouts.coco import read_coco
from captioner.data.layouts.flickr import is_token_file, read_token_file
from captioner.data.layouts.karpathy import read_karpathy, without_tokens
from captioner.data.layouts.records import assumed_header, find_caption_header, read_records, read_table
from captioner.data.splits import with_listed_splits
from captioner.data.text import LayoutError, Record, as_record, read_json, read_json_lines, read_text

CAPTION_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".token"})


def read_caption_file(path: Path) -> Dataset:
    suffix = path.suffix.lower()
    if suffix == ".json":
        dataset = _from_json(path, read_json(path, without_tokens))
    elif suffix in (".jsonl", ".ndjson"):
        dataset = read_records(path, *read_json_lines(path))
    else:
        dataset = _from_lines(path, read_text(path).split("\n"))
    if not dataset.examples:
        raise LayoutError("\n  ".join([f"found no captions in {path}", *dataset.problems[:3]]))
    return with_listed_splits(dataset, path.parent)


def _from_lines(path: Path, lines: list[str]) -> Dataset:
    if not any(map(str.strip, lines)):
        raise LayoutError(f"found no captions in {path}: it is empty")
    if header := find_caption_header(lines):
        return read_table(path, lines, header)
    if is_token_file(lines):
        return read_token_file(path, lines)
    return read_table(path, lines, assumed_header(path, lines))


def _from_json(path: Path, document: Any) -> Dataset:
    match document:
        case {"annotations": list()}:
            return read_coco(path, document)
        case {"images": list(images)} if any(isinstance(image, dict) and "sentences" in image for image in images):
            return read_karpathy(path, images)
        case [{"image_id": _, "caption": _, **rest}, *_] if not rest.keys() & {"file_name", "image"}:
            raise LayoutError(f"{path} holds a system's results, not a data set's captions")
        case list():
            rows = [as_record(n, entry if isinstance(entry, dict) else {}) for n, entry in enumerate(document, start=1)]
            return read_records(path, rows, unit="entry")
        case dict() if any(map(is_image_name, document)):
            rows = [Record(n, {"image": name, "caption": text}) for n, (name, text) in enumerate(document.items(), 1)]
            return read_records(path, rows, unit="entry")
    raise LayoutError(f'found no captions in {path}: it has neither COCO\'s "annotations" nor Karpathy\'s "sentences"')
