"""The same captions, written out in every layout."""

import csv
import io
import json
from xml.sax.saxutils import escape

CAPTIONS = {
    "a.jpg": ("A dog, wet and happy, runs .", 'A sign says "STOP" ; go | stay'),
    "b 2.jpg": ("Player #7 at a café", "A man’s hat & <coat>"),
    "c.png": ('"Hello" is on a wall', "Two cats"),
}


def pairs(captions):
    return [(name, number, text) for name, texts in captions.items() for number, text in enumerate(texts)]


def table(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def coco(captions, first_id=10):
    ids = {name: first_id + number for number, name in enumerate(captions)}
    return {
        "images": [{"id": id, "file_name": name} for name, id in ids.items()],
        "annotations": [
            {"id": number, "image_id": ids[name], "caption": text}
            for number, (name, _, text) in enumerate(pairs(captions))
        ],
    }


def karpathy(captions):
    def sentences(texts):
        return [{"raw": text, "tokens": text.lower().split()} for text in texts]

    return {"images": [{"filename": name, "sentences": sentences(texts)} for name, texts in captions.items()]}


def xmp(description):
    return (
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:description><rdf:Alt>'
        f'<rdf:li xml:lang="de">Ein Hund</rdf:li><rdf:li xml:lang="x-default">{escape(description)}</rdf:li>'
        '</rdf:Alt></dc:description></rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    )


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def spreadsheet(captions, delimiter):
    rows = [[text, "", name] for name, _, text in pairs(captions)]
    return table([["My photos, 2024", "", ""], [], ["CAPTION", "Comment", "File Name"], ["", "", ""], *rows], delimiter)


def sidecars(captions, suffix):
    return {name.rpartition(".")[0] + suffix: "\n".join(texts) + "\n" for name, texts in captions.items()}


LAYOUTS = {
    "coco": lambda c: {"annotations/captions.json": json.dumps(coco(c))},
    "karpathy": lambda c: {"dataset_flickr8k.json": json.dumps(karpathy(c))},
    "token file": lambda c: {"Flickr8k.token.txt": "".join(f"{n}#{i}\t{t}\n" for n, i, t in pairs(c))},
    "flickr30k token file": lambda c: {"results.token": "".join(f"{n}#{i}\t{t}\r\n" for n, i, t in pairs(c))},
    "kaggle 8k": lambda c: {"captions.txt": table([("image", "caption"), *((n, t) for n, _, t in pairs(c))])},
    "kaggle 30k": lambda c: {
        "results.csv": "image_name| comment_number| comment\n" + "".join(f"{n}| {i}| {t}\n" for n, i, t in pairs(c))
    },
    "typed without quotes": lambda c: {"a.csv": "image,text\n" + "".join(f"{n},{t}\n" for n, _, t in pairs(c))},
    "no header": lambda c: {"photos.tsv": table([(n, t) for n, _, t in pairs(c)], "\t")},
    "a column for each caption": lambda c: {
        "photos.csv": table([("photo", "Caption 1", "Caption 2"), *((name, *texts) for name, texts in c.items())])
    },
    "semicolons and a byte-order mark": lambda c: {"export.csv": spreadsheet(c, ";").encode("utf-8-sig")},
    "windows-1252": lambda c: {"export.CSV": spreadsheet(c, ",").encode("cp1252")},
    "tabs in utf-16": lambda c: {"export.txt": spreadsheet(c, "\t").encode("utf-16")},
    "metadata.csv": lambda c: {"metadata.csv": table([("file_name", "text"), *((n, t) for n, _, t in pairs(c))])},
    **{
        f"metadata.jsonl with {key}": lambda c, key=key: {
            "metadata.jsonl": json_lines({"file_name": n, key: t, "logprob": -1.5} for n, _, t in pairs(c))
        }
        for key in ("text", "caption", "prompt")
    },
    "json list": lambda c: {"list.json": json.dumps([{"image": n, "caption": texts} for n, texts in c.items()])},
    "json array named .jsonl": lambda c: {
        "metadata.jsonl": json.dumps([{"file_name": n, "text": t} for n, _, t in pairs(c)], indent=2)
    },
    "kohya": lambda c: {"meta.json": json.dumps({n: {"tags": "a, b", "caption": texts} for n, texts in c.items()})},
    "flickr8k-cn": lambda c: {"flickr8kzhc.caption.txt": "".join(f"{n}#zhc#{i} {t}\n" for n, i, t in pairs(c))},
    "json in sidecars": lambda c: sidecars({n: [json.dumps({"captions": t}, indent=2)] for n, t in c.items()}, ".txt"),
    "json mapping": lambda c: {"captions.json": json.dumps(c)},
    **{f"{end} sidecars": lambda c, end=end: sidecars(c, end) for end in (".txt", ".TXT", ".caption", ".words")},
}


def write(folder, files, images=()):
    """Readers never open an image, so each holds only its name."""
    for name, content in {**{name: name for name in images}, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict | list) else content
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def captions_of(dataset):
    return {example.file_name: example.captions for example in dataset.examples}
