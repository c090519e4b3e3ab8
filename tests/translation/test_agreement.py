import pytest

from captioner.translation.agreement import agreeing


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Ein steiniges Strand", "Ein steiniger Strand"),
        ("ein rotes Feuerhydrant an einem Straße", "ein roter Feuerhydrant an einer Straße"),
        ("Eine Mann schaut auf einen Fass.", "Ein Mann schaut auf ein Fass."),
        ("ein Hund mit eine große Ball", "ein Hund mit einem großen Ball"),
        ("ein Haufen von toten Blätter", "ein Haufen von toten Blättern"),
    ],
)
def test_endings_agree_with_the_noun(written, expected):
    assert agreeing(written) == expected == agreeing(expected)


@pytest.mark.parametrize(
    "sentence",
    [
        "Ein Gitarre spielender Mann mit Messer",
        "Ein orange gekleideter Mann",
        "Einer der Männer hält in der einen Hand ein paar Blumen",
        "eine Frau mit einem □ und einer Xyzzy",
    ],
)
def test_what_is_right_or_unknown_stays(sentence):
    assert agreeing(sentence) == sentence
