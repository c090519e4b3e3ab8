import json

import pytest

from captioner.metrics import align_files, tokenize
from captioner.runtime.errors import CaptionerError
from tests.metrics.samples import GOOD, POOR, REFERENCES, coco, file_name, results, write


def pairs(aligned):
    [texts] = aligned.systems.values()
    return [
        (tokenize(text), list(map(tokenize, truths))) for text, truths in zip(texts, aligned.references, strict=True)
    ]


def rows(template):
    return "".join(template.format(id=id, name=file_name(id), text=text) for id, text in GOOD.items())


def named(*names):
    return [{"file_name": name, "caption": f"about {name}"} for name in names]


@pytest.fixture
def references(tmp_path):
    return write(tmp_path / "references.json", coco())


CLEAN = [(tokenize(GOOD[id]), list(map(tokenize, REFERENCES[id]))) for id in (100, 42, 7)]

SAME_PREDICTIONS = {
    "plain.json": results(),
    "reversed.json": results()[::-1],
    "string ids.json": results({str(id): text for id, text in GOOD.items()}),
    "padded ids.json": results({f"{id:012}": text for id, text in GOOD.items()}),
    "float ids.json": results({float(id): text for id, text in GOOD.items()}),
    "names as ids.json": results({file_name(id): text for id, text in GOOD.items()}),
    "line breaks.json": results({id: text.replace(" ", "\r\n\u2028\r", 1) for id, text in GOOD.items()}),
    "mark.JSON": "\ufeff" + json.dumps(results()),
    "mapping.json": GOOD,
    "wrapped.json": {"annotations": results()},
    "wrong ids.json": [{"image_id": 7, "file_name": file_name(id), "caption": text} for id, text in GOOD.items()],
    "wrong names.json": [{"image_id": id, "file_name": "x.jpg", "caption": text} for id, text in GOOD.items()],
    "ours.jsonl": rows('{{"file_name": "../photos/{name}", "text": "{text}\u2028", "logprob": -1}}\r\n\n'),
    "converted.jsonl": rows('{{"file_name": "val2017/{id:012}.webp", "text": "{text}"}}\n'),
    "ours.csv": "file_name,text,logprob\n" + rows('./{name},"{text}\n",-1\n'),
    "excel.csv": "\ufeffMy run;;\r\n\r\nFile Name;Text;Logprob\r\n" + rows("C:\\photos\\{name};{text};-1,5\r\n;;\r\n"),
    "typed.csv": "image_id, caption\n" + rows("{id}, {text}\n"),
    "array.jsonl": json.dumps(results(), indent=1),
    "kohya.json": {file_name(id): {"caption": text, "tags": "a, b"} for id, text in GOOD.items()},
    "tabs.tsv": "Caption\tID\n" + rows("{text}\t{id}\n"),
}


@pytest.mark.parametrize("name", SAME_PREDICTIONS)
def test_predictions_as_people_save_them(tmp_path, references, name):
    aligned = align_files(references, [write(tmp_path / name, SAME_PREDICTIONS[name])])
    assert (pairs(aligned), aligned.notes) == (CLEAN, [])


SAME_REFERENCES = {
    "string ids.json": coco() | {"images": [{"id": str(id), "file_name": file_name(id)} for id in REFERENCES][::-1]},
    "no images.json": {"annotations": coco()["annotations"], "categories": []},
    "breaks.json": coco({id: [t.replace(" ", "\r\u2028\n") for t in texts] for id, texts in REFERENCES.items()}),
    "mark.json": "\ufeff" + json.dumps(coco()),
}


@pytest.mark.parametrize("name", SAME_REFERENCES)
@pytest.mark.parametrize("predictions", ["plain.json", "ours.csv"])
def test_references_as_people_save_them(tmp_path, name, predictions):
    paths = write(tmp_path / name, SAME_REFERENCES[name]), write(tmp_path / predictions, SAME_PREDICTIONS[predictions])
    assert pairs(align_files(paths[0], [paths[1]])) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.json", results({7: "a dog", 8: "a cow", 9: "a hen"}), "entry 2: image 8 is not in the references"),
        ("p.json", [*results(), {"image_id": "42", "caption": "a"}], r"two captions for image 42 \(entry 2, entry 4\)"),
        ("p.json", "", "is empty"),
        ("p.json", [], "is empty"),
        ("p.jsonl", "\n", "is empty"),
        ("p.csv", "file_name,text\n", "is empty"),
        ("p.json", coco(), "swapped"),
        ("p.json", coco()["annotations"], "swapped"),
        ("p.txt", "a.jpg#0\tA dog.\n", "swapped"),
        ("p.json", '[{"image_id": 7', "not valid JSON"),
        ("p.json", "7", "holds no predictions"),
        ("p.json", ["a dog"], "entry 1: a prediction needs"),
        ("p.json", results({7: None}), "entry 1: a prediction needs"),
        ("p.json", results({7: ["a", "dog"]}), "must be one string"),
        ("p.json", results({7: "a " * 20_000}), "over the limit"),
        ("p.jsonl", '{"id": 7, "text": "a"}\n{"id": 42, "te', "line 2: not a JSON object"),
        ("p.json", '{"7": "a dog", "7": "a cat"}', 'key "7" occurs twice'),
        ("p.csv", "id,text,text\n7,a dog,a cat\n", "several columns named text"),
        ("p.csv", "7,a dog\n", "no header"),
        ("p.csv", "id,text,logprob\n7,a dog, running,-1\n", "line 2: there are more cells"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_named(tmp_path, references, name, content, message):
    with pytest.raises(CaptionerError, match=message) as error:
        align_files(references, [write(tmp_path / name, content)])
    assert name in str(error.value)


def test_a_swap_is_named(tmp_path, references):
    with pytest.raises(CaptionerError, match="swapped"):
        align_files(write(tmp_path / "p.json", results()), [references])


def test_an_empty_cell_is_an_empty_caption_and_a_formula_guard_is_removed(tmp_path, references):
    aligned = align_files(references, [write(tmp_path / "p.csv", "id,text\n42,\n7,'=1 dog\n")])
    assert aligned.systems == {"p": ["", "=1 dog"]}


def test_images_without_predictions_are_counted(tmp_path, references):
    aligned = align_files(references, [write(tmp_path / "p.json", results()[:2])])
    assert [example.id for example in aligned.examples] == [42, 7]
    assert "2 of the 3 images" in aligned.notes[0]


def test_systems_are_scored_on_the_images_they_share_under_distinct_names(tmp_path, references):
    paths = write(tmp_path / "a" / "p.json", results()[:2]), write(tmp_path / "b" / "p.json", results(POOR)[1:])
    aligned = align_files(references, paths)
    assert aligned.systems == {"a/p.json": [GOOD[42]], "b/p.json": [POOR[42]]}
    assert "all the systems" in aligned.notes[-1]
    with pytest.raises(CaptionerError, match="no image has a prediction in every file"):
        align_files(references, [paths[1], write(tmp_path / "c.json", results()[:1])])


def test_namesakes_are_told_apart_or_refused(tmp_path):
    names = "cats/1.jpg", "dogs/1.jpg", "dogs/1.png", "a.jpg", "A.jpg"
    references = write(tmp_path / "references.json", named(*names))
    aligned = align_files(references, [write(tmp_path / "p.json", named(*(f"data/{name}" for name in names)))])
    assert aligned.systems["p"] == [f"about data/{example.file_name}" for example in aligned.examples]
    for name, message in {"1.jpg": "could be cats/1.jpg or dogs/1.jpg", "birds/1.jpg": "not in the ref"}.items():
        with pytest.raises(CaptionerError, match=message):
            align_files(references, [write(tmp_path / "p.json", named(name))])


def test_an_id_is_not_taken_for_another_images_file_name(tmp_path):
    references = write(tmp_path / "references.json", coco() | {"images": [{"id": 7, "file_name": "5.jpg"}]})
    with pytest.raises(CaptionerError, match="image 5 is not in the references"):
        align_files(references, [write(tmp_path / "p.json", results({5: "a dog"}))])


@pytest.fixture
def karpathy(tmp_path):
    images = [
        {"cocoid": id, "filename": file_name(id), "split": split, "sentences": [{"raw": t} for t in REFERENCES[id]]}
        for id, split in {7: "restval", 42: "val", 100: "test"}.items()
    ]
    return write(tmp_path / "dataset_coco.json", {"images": images})


@pytest.mark.parametrize(("split", "id"), {"train": 7, "restval": 7, "dev": 42, "Validation": 42, "test": 100}.items())
def test_a_split_is_picked(tmp_path, karpathy, split, id):
    aligned = align_files(karpathy, [write(tmp_path / "p.json", results())], split)
    assert aligned.systems == {"p": [GOOD[id]]}
    assert "other splits: 2 of 3" in aligned.notes[0]


def test_splits_that_are_mixed_absent_or_misspelt(tmp_path, karpathy, references):
    paths = [write(tmp_path / "p.json", results()[:2])]
    assert "mix the splits train and val" in align_files(karpathy, paths).notes[-1]
    faults = (karpathy, "test", "none of the 2"), (karpathy, "tset", "must be"), (references, "val", "no splits at all")
    for source, split, message in faults:
        with pytest.raises(CaptionerError, match=message):
            align_files(source, paths, split)
