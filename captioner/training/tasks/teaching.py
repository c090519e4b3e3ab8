"""Fine-tuning that can't forget: the user's words become rows of the word table, placed by the user's photos."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from captioner.data.datasets.dataset import Example
from captioner.model.folder import Model
from captioner.model.weights import own_weights
from captioner.networks.captions import Captions
from captioner.networks.config import TaughtWord
from captioner.networks.copying import CopyingDecoder
from captioner.runtime.errors import DataError
from captioner.runtime.prefetch import batched
from captioner.text.vocabulary import END
from captioner.text.word_table import forms
from captioner.training.tasks.sources import Source, features_of

_MOST_ROWS = 2000  # 20 kB each
_SURPRISE = 7  # nats: a known thing that the model finds less likely is a correction, and gets a row too
_NEEDED = 0.43  # the cosine of signatures that a row of identical photos asks for
_SAFE_MARGIN = 1.15  # times what a row asks for: how much each of its own photos must resemble it
_FIRST_BIAS = 3  # so that a name beats the ordinary word, even if only a held-out photo has it


@torch.no_grad()
def with_taught_words(model: Model, examples: Sequence[Example], source: Source) -> Model:
    """`model` has the new words in its vocabulary, as ones that can only be copied."""
    decoder, retrieval = model.decoder.eval(), model.config.retrieval
    assert isinstance(decoder, CopyingDecoder) and retrieval
    embeddings, photos_by_token = _words_to_teach(model, examples, source)
    signatures, offer = decoder.retriever.signatures(embeddings), decoder.offer(embeddings)
    size = decoder.retriever.vectors.shape[1]
    rows = [
        (token, group)
        for token, photos in photos_by_token.items()
        for part in _by_narrower_word(photos, photos_by_token.values())
        for group in _alike(signatures, sorted(part), size)
    ]
    if not (rows or retrieval.taught):
        raise DataError(
            "These captions hold no name or thing that is new to the model. To teach wording, use `restyle`."
        )
    rows = sorted(rows, key=lambda row: -len(row[1]))[:_MOST_ROWS]
    nearest = [int(decoder.retriever.scores(embeddings[group]).mean(0).argmax()) for _, group in rows]
    tokens, known_words = [model.vocabulary.tokens[token] for token, _ in rows], _known_words(model)
    words = [
        TaughtWord(word=token, like=model.entries[entry].word if _is_a_name(token, known_words) else token)
        for token, entry in zip(tokens, nearest, strict=True)
    ]
    retrieval = retrieval.model_copy(update={"taught": (*retrieval.taught, *words)})
    config = model.config.model_copy(update={"retrieval": retrieval})
    taught = replace(Model.untrained(config, model.vocabulary, model.lexicon), tuned=model.tuned)
    weights = own_weights(taught.parts())
    for name, known in own_weights(model.parts()).items():
        weights[name][: len(known)] = known
    for place, (_, group) in enumerate(rows, len(retrieval.taught) - len(rows)):
        weights["decoder.taught.signatures"][place] = retrieval.resemblance * _detector(signatures[group], size)
        weights["decoder.taught.values"][place] = offer.values[group, 0].mean(0)  # that of the photos' nearest word
        weights["decoder.taught.bias"][place] = _FIRST_BIAS
    return taught


def _words_to_teach(model: Model, examples: Sequence[Example], source: Source) -> tuple[Tensor, dict[int, set[int]]]:
    """The photos' embeddings, and which photos have each token that the model can't say of them, or never would."""
    decoder, vocabulary = model.decoder, model.vocabulary
    things = {vocabulary.ids.get(thing) for thing in (*model.lexicon.things, *(own.word for own in model.entries))}
    embeddings, photos = [], defaultdict(set)
    for places in batched(range(len(examples)), 16):
        some = [examples[place] for place in places]
        features = features_of(source, some)
        captions = Captions.from_lists([[[*vocabulary.encode(text), END] for text in own.captions] for own in some])
        memory = decoder.remember(features)
        steps, sayable, packing = decoder.unroll(memory, captions)
        columns = packing.pick(captions.tokens), sayable, steps.owners, decoder.cross_entropy(steps, sayable, memory)
        for token, said, owner, surprise in zip(*(column.tolist() for column in columns), strict=True):
            if token != said or (token in things and surprise > _SURPRISE):
                photos[token].add(places[owner])
        embeddings.append(features.embedding)
    return torch.cat(embeddings), dict(sorted(photos.items()))


def _known_words(model: Model) -> set[str]:
    """Those of its training captions and of its table."""
    counted = {token for token, count in zip(model.vocabulary.tokens, model.lexicon.counts, strict=True) if count}
    return counted.union(*map(forms, model.lexicon.entries))


def _is_a_name(token: str, known_words: set[str]) -> bool:
    """Any other token is read as itself, since other photos' captions may hold it too."""
    return token not in known_words and any(map(str.isalnum, token))


def _by_narrower_word(photos: set[int], words: Collection[set[int]]) -> Iterator[set[int]]:
    """A word that several names' photos share, such as a trigger word, gets a row beside each name's.

    One row for them all would resemble each photo less than its name's does, and so wouldn't be offered.
    """
    for narrower in sorted((own for own in words if len(own) > 1 and own < photos), key=len, reverse=True):
        yield narrower & photos
        photos = photos - narrower
    yield photos


def _detector(signatures: Tensor, size: int) -> Tensor:
    """A row's photos [n, E + W] -> [E + W], whose product with a signature passes 1 for a picture like them.

    Photos of one pet agree more than photos of a kind of thing, and so can ask more of another picture. `size` is E.
    """
    looks, names = (functional.normalize(part).sum(0) for part in (signatures[:, :size], signatures[:, size:]))
    count = len(signatures)
    agreement = float(looks @ looks - count) / (count * (count - 1)) if count > 1 else 0.5  # two photos' mean cosine
    mean = torch.cat([functional.normalize(part, dim=0) for part in (looks, names)])
    return functional.normalize(mean, dim=0) / (_NEEDED * max(agreement, 0.1) ** 0.25)


def _alike(signatures: Tensor, photos: list[int], size: int) -> Iterator[list[int]]:
    """The photos in groups, each of which surely detects all of its own."""
    while photos:
        order = (signatures[photos] @ signatures[photos[0]]).argsort(descending=True, stable=True)
        group = [photos[place] for place in order.tolist()]
        while group[1:] and (signatures[group] @ _detector(signatures[group], size)).min() < _SAFE_MARGIN:
            group = group[: len(group) * 2 // 3]
        yield group
        photos = sorted(set(photos) - set(group))
