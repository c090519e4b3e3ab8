"""A copying decoder with random weights: it is one distribution, however it is asked."""

from itertools import product

import pytest
import torch
from torch.nn import functional

from captioner.decoding.constraints import ban_special_tokens
from captioner.decoding.sampling import log_probabilities, random_choice, roll_out
from captioner.model.folder import Model
from captioner.model.lexicon import Lexicon
from captioner.networks.captions import Captions
from captioner.networks.config import RetrievalConfig, TaughtWord
from captioner.networks.features import Features
from captioner.text.vocabulary import END, SPECIAL_TOKENS, START, UNKNOWN, Vocabulary
from captioner.text.word_table import Entry, forms
from captioner.training.objectives.policy_gradient import PolicyGradient
from captioner.training.recipe import PolicyGradientStage
from tests.toy import random_model

GENERATED, COPY_ONLY = ("a", "dog", "fire"), ("dogs", "hydrant", "owl", "puppy", "yak", "zorb")
ENTRIES = (Entry("dog", "dogs"), Entry("fire hydrant"), Entry("owl"), Entry("yak"), Entry("puppy", same_as="dog"))
VOCABULARY = Vocabulary([*SPECIAL_TOKENS, *GENERATED, *COPY_ONLY])
SIZE = len(VOCABULARY) - len(COPY_ONLY)  # of the output layer


@pytest.fixture(params=[(), (TaughtWord(word="zorb", like="dog"),)], ids=["plain", "taught"])
def model(request):
    config = random_model(max_length=2).config
    changes = {
        "encoder": config.encoder.model_copy(update={"embedding": 5}),
        "retrieval": RetrievalConfig(count=2, copy_only=len(COPY_ONLY), taught=request.param),
    }
    model = Model.untrained(config.model_copy(update=changes), VOCABULARY, Lexicon(entries=ENTRIES))
    for weight in model.decoder.eval().parameters():
        torch.nn.init.normal_(weight, std=0.4)
    retriever = model.decoder.retriever
    retriever.calibrate(torch.eye(5), pictures(64).embedding)
    if request.param:
        model.decoder.taught.signatures.copy_(retriever.signatures(pictures(1).embedding))
    return model


def pictures(count):
    rows = torch.randn(64, 29, generator=torch.Generator().manual_seed(0))[:count]
    return Features(rows[:, :24].view(count, 4, 6), functional.normalize(rows[:, 24:]))


def offered_words(model, memory):
    entries = [[model.entries[place] for place in own if place >= 0] for own in memory.offer.entries.tolist()]
    return [{form for entry in own for form in forms(entry) if form} for own in entries]


@torch.no_grad()
def test_each_step_is_one_softmax_over_its_own_words_and_those_on_offer(model):
    decoder, memory = model.decoder, model.decoder.remember(pictures(12))
    state, offers = decoder.start(memory), offered_words(model, memory)
    assert {"zorb" in own for own in offers} == {False, bool(decoder.taught)}
    for token in [START, *VOCABULARY.encode("fire hydrant owl dogs")]:
        log_probs, state = decoder.step(torch.full((12, 1), token), state)
        torch.testing.assert_close(log_probs.exp().sum(2), torch.ones(12, 1))
        for row, offered in zip(log_probs[:, 0], offers, strict=True):
            assert row[:SIZE].isfinite().all()
            assert {word for word in COPY_ONLY if row[VOCABULARY.ids[word]].isfinite()} == offered & set(COPY_ONLY)


def test_the_nearest_entries_are_retrieved_and_of_synonyms_only_one(model):
    retriever = model.decoder.retriever
    for embedding, found in zip(pictures(30).embedding, retriever(pictures(30).embedding).entries, strict=True):
        nearness = retriever.vectors @ embedding - retriever.config.hubness * retriever.usual
        by_meaning = {}
        for place in nearness.argsort(descending=True).tolist():
            by_meaning.setdefault(ENTRIES[place].keyword, place)
        assert found.tolist() == list(by_meaning.values())[:2]


@torch.no_grad()
def test_the_loss_of_teacher_forcing_is_that_of_stepping(model):
    """A word that isn't on offer counts as the unknown word."""
    texts = ["a fire hydrant", "dogs", "zorb owl a dog", "yak yak"]
    captions = Captions.from_lists([[[*VOCABULARY.encode(text), END] for text in texts]] * 6)
    decoder, memory = model.decoder, model.decoder.remember(pictures(6))
    steps, targets, packing = decoder.unroll(memory, captions)
    losses = torch.zeros(24).index_add(0, packing.caption, decoder.cross_entropy(steps, targets, memory))
    sayable = captions.tokens.clone()
    for own, offered in zip(sayable, offered_words(model, memory), strict=True):
        own[torch.isin(own, torch.tensor([VOCABULARY.ids[word] for word in set(COPY_ONLY) - offered]))] = UNKNOWN
    assert (sayable == UNKNOWN).any() and (sayable >= SIZE).any()
    torch.testing.assert_close(-losses.view(6, 4), log_probabilities(decoder.step, decoder.start(memory), sayable))


def test_samples_come_from_the_policy_whose_gradient_is_taken(model):
    decoder, memory, count = model.decoder, model.decoder.remember(pictures(1)), 6000
    choose = random_choice(torch.rand(1, count, 2), temperature=0.8)
    drawn = roll_out(decoder.step, decoder.start(memory), choose, ban_special_tokens, count=count, steps=2).tokens[0]
    stage = PolicyGradientStage(name="x", objective="policy-gradient", baseline="none", temperature=0.8)
    objective = PolicyGradient(model, stage, {"cider": lambda drawn: torch.ones(1, 1)})
    words = [VOCABULARY.ids[word] for word in sorted({*GENERATED, *offered_words(model, memory)[0]})]
    chances = {}
    for ids in [(END, 0), *product(words, [END, *words])]:
        sample = torch.tensor([[ids]])
        loss = objective.loss_of(sample, sample[..., :0], memory, [0]).total  # minus its log-probability
        gradients = torch.autograd.grad(loss, [decoder.pointer.weight, decoder.meaning.weight], retain_graph=True)
        assert all(gradient.isfinite().all() and gradient.any() for gradient in gradients)
        chances[ids] = (-loss).exp().item()
    assert sum(chances.values()) == pytest.approx(1, abs=1e-4) and (drawn >= SIZE).any()
    shares = {ids: (drawn == torch.tensor(ids)).all(1).float().mean().item() for ids in chances}
    assert shares == pytest.approx(chances, abs=0.02)


def test_a_word_that_several_entries_hold_gets_its_gradient_once(model):
    """`cross_entropy` sums a word's probabilities in its own way, and so is the reference."""
    decoder, memory = model.decoder, model.decoder.remember(pictures(6))
    tokens = memory.offer.tokens[:, :1].expand_as(memory.offer.tokens)
    memory = memory._replace(offer=memory.offer._replace(tokens=tokens))
    steps, targets, _ = decoder.unroll(
        memory, Captions.from_lists([[[word, END]] for word in tokens[:, 0, 0].tolist()])
    )
    by_logits = torch.nn.functional.cross_entropy(decoder.logits(steps, memory), targets, reduction="sum")
    expected = decoder.cross_entropy(steps, targets, memory).sum()
    weights = [decoder.pointer.weight, decoder.output.weight]
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, weights, retain_graph=True) for loss in (by_logits, expected))
    )
