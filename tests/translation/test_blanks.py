"""What the network is given to read, and what is made of its writing. No model is needed."""

import csv
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import captioner
from captioner.data.datasets.parallel import Pair
from captioner.translation.blanks import Reading, blanked
from captioner.translation.checks import FailedCheck, check_shape, made_up_words
from captioner.translation.glossary import LANGUAGES, glossary, in_plural, stand_ins
from captioner.translation.lexicon import learn_lexicons, with_blanks
from captioner.translation.sentences import framed, sentences_of

KNOWN = """a an the in on of with and is not without at says named near over flies flying reads runs wearing , . " ' -
s baker jack rose berlin Berlin asian Asian number people young man men woman dog dogs cat cats book books bottle
bottles park kitchen building sign hat cars green four three two sand mud"""
USES = dict.fromkeys(KNOWN.split(), 500) | {"whale": 5, "recital": 2}


def read(sentence, to="de", **reading):
    return blanked(sentence, USES, "en", to, Reading(10, 100, **reading))


@pytest.mark.parametrize(
    ("sentence", "text", "meanings"),
    [
        ("a dog runs in Berlin at 10:30", "a dog runs in □ at □", ["Berlin", "10:30"]),
        ("Mrs. Baker reads.", "□ reads.", ["Mrs. Baker"]),
        ("Rose reads with Jack O'Neil-Smith", "□ reads with □", ["Rose", "Jack O'Neil-Smith"]),
        ("an Asian man of 3.5 kg with $4.99", "an Asian man of □ with □", ["3.5 kg", "$4.99"]),
        ("1,250 young people and the number 80", "four young people and the number □", ["1,250", "80"]),
        ('a sign says "No dogs, Jack"', 'a sign says "□"', ["No dogs, Jack"]),
        ("A DOG RUNS IN THE PARK NEAR NASA", "a dog runs in the park near □", ["NASA"]),
        ("a man at www.example.org/a.", "a man at □.", ["www.example.org/a"]),
        ("a dog and Baker and a baker", "a dog and □ and a baker", ["Baker"]),
        ("a dog 🐕 and □", "a dog □ and □", ["🐕", "□"]),
        ("an eagle flies over a whale", "a dog flies over a hat", ["eagle", "whale"]),
        ("a man reads Jean-Luc O'Neil's green book", "a man reads the green book of □", ["of", "Jean-Luc O'Neil"]),
        ("a McDonald's sign", "a □ sign", ["McDonald's"]),
        ("a dog on a plain sign in a plain", "a dog on a green sign in a kitchen", ["plain", "plain"]),
        ("Jack flies over a park", "□ flies over a park", ["Jack"]),
    ],
)
def test_names_numbers_and_rare_words_are_not_left_to_the_network(sentence, text, meanings):
    source = read(sentence)
    assert (source.text, [slot.meaning for slot in source.slots], source.unknown) == (text, meanings, ())


def test_training_blanks_numbers_and_what_is_rare_if_they_were_copied():
    common = [Pair(n, "A Taxi stops.", ("Ein Taxi hält.",), "train", language="de") for n in range(5)]
    named = [
        Pair(n, f"Ann{n} Lee{n} has 30 zithers.", (f"Ann{n} Lee{n} hat 30 Zithern.",), "train", language="de")
        for n in range(5)
    ]
    pairs = with_blanks(common + named)
    assert pairs[:5] == common and (pairs[5].source, pairs[5].target) == ("□ has □ zithers.", "□ hat □ Zithern.")
    lexicon = learn_lexicons(pairs, "en")["de"]
    assert lexicon.uses == dict.fromkeys(["A", "a", "Taxi", "taxi", "stops", "has", "zithers"], 5) | {".": 10}
    assert lexicon.written == {"ein", "taxi", "hält", "hat", "zithern"}


def test_a_word_that_was_seen_twice_is_not_known():
    assert (read("a man at a recital").text, read("a man at a recital").unknown) == ("a man at a □", ("recital",))
    assert read("twenty-five dogs").unknown


@pytest.mark.parametrize(
    ("sentence", "to", "text", "written", "expected"),
    [
        ("a man with hedgehogs", "de", "a man with dogs", "Ein Mann mit Hunden", "Ein Mann mit Igeln"),
        ("the hat of the walrus", "fr", "the hat of the dog", "Le chapeau du chien", "Le chapeau du morse"),
        ("the hat of the eagle", "fr", "the hat of the dog", "Le chapeau du chien", "Le chapeau de l'aigle"),
        ("the hedgehog", "fr", "the dog", "Le chien", "Le hérisson"),
        ("a foggy lagoon", "de", "a green kitchen", "Eine grüne Küche", "Eine neblige Lagune"),
        ("foggy valleys", "fr", "green bottles", "Des bouteilles vertes", "Des vallées brumeuses"),
        ("a marble counter", "fr", "a book", "Un livre", "Un comptoir en marbre"),
        ("a man with pliers", "de", "a man with a bottle", "Ein Mann mit einer Flasche", "Ein Mann mit einer Zange"),
        ("seventeen deer", "de", "four dogs", "Vier Hunde", "Siebzehn Hirsche"),
        ("Anna's dog", "fr", "the dog of □", "Le chien de □", "Le chien d'Anna"),
        ("a book near Jean", "fr", "a book near □", "Un livre près d'□", "Un livre près de Jean"),
        ("a book near Anna", "fr", "a book near □", "Un livre près d'□", "Un livre près d'Anna"),
        ("a book of valleys", "fr", "a book of bottles", "Un livre d' bouteilles", "Un livre de vallées"),
    ],
)
def test_a_stand_in_gives_way_to_the_word_in_the_same_form(sentence, to, text, written, expected):
    source = read(sentence, to)
    assert (source.text, source.filled(written, to)) == (text, expected)


@pytest.mark.parametrize(
    ("sentence", "written", "message"),
    [
        ("a man is not wearing a hat", "Ein Mann trägt einen Hut", "lost 'not'"),
        ("a dog runs in Berlin", "Ein Hund rennt in der Nähe", "lost 'Berlin'"),
        ("three dogs", "Zwei Hunde", "lost 'three'"),
        ("a dog", "Ein □", "has a gap"),
        ("a whale", "Ein Hund mit Hunden", "garbled 'whale'"),
        ("a park without cars", "Bücher ohne Park", "moved 'without'"),
    ],
)
def test_a_translation_that_lost_something_fails(sentence, written, message):
    with pytest.raises(FailedCheck, match=message):
        read(sentence).filled(written, "de")


@pytest.mark.parametrize(
    ("english", "to", "translation", "is_in"),
    [
        ("leaf", "de", "ein Ahornblatt", True),
        ("leaf", "de", "ein Laub", False),
        ("page", "fr", "deux pages", True),
        ("page", "fr", "un page", False),
        ("brick", "fr", "un briquet", False),
        ("white", "fr", "des robes blanches", True),
    ],
)
def test_a_word_is_found_in_any_form_but_not_with_a_wrong_article(english, to, translation, is_in):
    assert glossary(to)[english].is_in(translation) == is_in


def test_a_food_without_a_plural_is_read_as_another_food():
    assert {word.english for word in stand_ins(glossary("de")["guacamole"])[:1]} == {"soup"}


def test_another_reading_has_other_stand_ins():
    assert read("a whale", passed_over=1).text not in ("a whale", read("a whale").text)
    assert read("a cat").text == "a cat" != read("a cat", doubted=frozenset({"cat"})).text


def test_a_negation_that_training_hardly_had_is_not_tried():
    with pytest.raises(FailedCheck, match="hasn't learnt 'not'"):
        blanked("a man is not a dog", {**USES, "not": 40}, "en", "de", Reading())


@pytest.mark.parametrize(
    ("translation", "message"),
    [("ein Mann " * 13, "too long"), ("ein Mann", "too short"), ("er fährt auf dem Weg hin " * 2, "repeats")],
)
def test_a_translation_of_the_wrong_shape_fails(translation, message):
    with pytest.raises(FailedCheck, match=message):
        check_shape(["a", "man", "is", "riding", "his", "bike", "on", "that", "path"], translation.split())


def test_a_made_up_word_is_told_from_a_compound():
    assert made_up_words("Ein Wabel auf Holzbrücke", {"ein", "auf", "holz", "brücke"}) == ["Wabel"]
    assert made_up_words("Ein Wabel", set()) == []


@pytest.mark.parametrize(
    ("line", "sentences"),
    [
        ("It says “Stop.” A cat sleeps.", ['It says "Stop."', "A cat sleeps."]),
        ("Dr. Lee isn’t in St. Louis at 10 a.m. today", ["Dr. Lee is not in St. Louis at 10 a.m. today"]),
        ("It's a dog with no hat—no one can't", ["It is a dog without hat, nobody can not"]),
        ('a sign says "Don\'t"', ['a sign says "Don\'t"']),
        ("a dog runs " * 7 + "while " + "a cat sits " * 7, ["a dog runs " * 7, "while " + "a cat sits " * 7]),
    ],
)
def test_a_line_is_cut_into_plain_sentences(line, sentences):
    assert sentences_of(line, "en") == list(map(str.strip, sentences))


def test_what_stands_around_a_sentence_is_kept_from_the_network():
    assert framed("• a dog! 🐶 #pets") == ("• ", "a dog", "! 🐶 #pets")
    assert framed('"A dog runs."') == ('"', "A dog runs.", '"')


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*USES, "Zoë", "7", "whale", "□", "-", "İ"]) | st.text(max_size=3), max_size=9))
def test_every_slot_lies_where_it_says(words):
    for sentence in sentences_of(" ".join(words), "en"):
        frame = framed(sentence)
        assert "".join(frame) == sentence
        source = read(frame.body)
        blanks = [slot for slot in source.slots if "□" in slot.forms]
        assert [source.text[slot.start : slot.end] for slot in blanks] == ["□"] * source.text.count("□")
        assert all(slot.meaning in sentence for slot in source.slots)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_glossary_has_every_word_of_the_captioners_table_and_a_stand_in_for_it(language):
    words = glossary(language)
    with (Path(captioner.__file__).parent / "text" / "words.tsv").open(encoding="utf-8") as file:
        table = list(csv.DictReader(file, delimiter="\t"))
    assert [form for row in table for form in (row["word"], row["plural"]) if form and form not in words] == []
    assert [word.english for one in words.values() for word in (one, in_plural(one)) if not stand_ins(word)] == []
