"""COCO results as they are written: a JSON list that pycocotools' `loadRes` reads, with one entry on each line."""

import json

HEADER, SEPARATOR, FOOTER = "[", ",", "\n]\n"


def entry(image_id: int | str, file_name: str, caption: str, **more: object) -> str:
    """One image's line. It is ASCII, since pycocotools reads in the locale's encoding."""
    return "\n" + json.dumps({"image_id": image_id, "file_name": file_name, "caption": caption, **more})
