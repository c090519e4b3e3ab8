"""Training and beam search over features in memory: at the peer's sizes, then with the default model."""

from collections.abc import Callable
from functools import partial
from math import prod
from pathlib import Path
from statistics import fmean, median
from typing import Any
from unittest.mock import patch

import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from captioner import Captioner
from captioner.captioning.describing import Describer
from captioner.decoding.generation import generate
from captioner.decoding.options import DecodeOptions
from captioner.model.config import ModelConfig
from captioner.model.folder import Model, load_model
from captioner.model.lexicon import learn_lexicon
from captioner.networks.config import DecoderConfig, EncoderConfig
from captioner.networks.copying import CopyingDecoder
from captioner.networks.cpu_layers import cpu_has_bf16, prepare_for_device
from captioner.networks.features import Features
from captioner.runtime.memory import keep_freed_memory
from captioner.runtime.ranks import Ranks
from captioner.text.vocabulary import END, Vocabulary
from captioner.text.word_table import forms
from captioner.training.loop.schedules import Clock
from captioner.training.loop.updater import Updater
from captioner.training.objectives.cross_entropy import CrossEntropy
from captioner.training.objectives.policy_gradient import PolicyGradient
from captioner.training.recipe import CrossEntropyStage, PolicyGradientStage
from captioner.training.rewards import build_rewards
from captioner.training.tasks.mixing import captions_of
from scripts.benchmarks import workload as sizes
from scripts.benchmarks.peer import Peer
from scripts.benchmarks.timing import Comparison, Figure, compare, seconds_of
from scripts.benchmarks.workload import Workload, end_by_clock, make_batch, make_workload

_TASKS = {
    "cross-entropy": "Cross-entropy training, images",
    "self-critical": "Self-critical training with its reward, images",
    "beam": "Beam 5 over cached features, images",
}
_GUIDED = "Beam 5 with `default`'s retrieval, copying and guidance, but no reranking, images"
_PEERS_DECODER = DecoderConfig(
    width=sizes.WIDTH, attention="additive", tied_embeddings=False, dropout=0.5, word_predictor=False
)


def measure(data: Path | None, rounds: int, device: torch.device, checkout: Path | None) -> list[Comparison | Figure]:
    keep_freed_memory()  # as the commands do; the peer gains by it too
    work = make_workload(data, *((32, 2) if device.type == "cpu" else (128, 4)), device)
    rows: list[Comparison | Figure] = []
    for task, name in _TASKS.items():
        ours = _ours(task, _untrained(work, device, sharp=task == "beam"), work, device)
        peer = Peer(checkout, work, device, task) if checkout else None
        theirs: Callable[[], Any] | None = None
        if peer:
            theirs = partial(peer.decode, beam_size=sizes.BEAM, sample_n=1) if task == "beam" else peer.train
            theirs()
        length = ours()  # warm-up, like the call above
        timing = compare(name, ours, theirs, against="att2in2", items=work.images, rounds=rounds)
        rows.append(timing)
        if task != "beam" and device.type == "cpu" and cpu_has_bf16():
            exact = _ours(task, _untrained(work, device, sharp=False), work, device, "fp32")
            exact()
            rows.append(compare("… in fp32", exact, theirs, against="att2in2", items=work.images, rounds=rounds))
        if task == "cross-entropy":
            rows.append(_share_of_limit(ours, median(timing.ours), device))
        elif peer:
            other = (
                peer.decode(beam_size=sizes.BEAM, sample_n=1) if task == "beam" else peer.decode(sample_method="sample")
            )
            rows.append(Figure("… mean words in those captions", f"{length:.1f} (att2in2: {other:.1f})"))
        if task == "beam":
            guided = _guided_search(load_model("default"), work, device)
            length = guided()
            rows.append(compare(_GUIDED, guided, theirs, against="att2in2", items=work.images, rounds=rounds))
            rows.append(Figure("… mean words in those captions", f"{length:.1f}"))
    return rows + (_default_model(work, rounds, device) if data else [])


def _default_model(work: Workload, rounds: int, device: torch.device) -> list[Comparison | Figure]:
    model, captioner, batches = load_model("default"), Captioner.load(device=str(device)), []
    prepare_for_device(model.parts(), device)
    for batch in work.batches:
        encoded = [captioner.encode(work.examples[index].path or "") for index in batch.indices]
        features = Features.stack([image.features[captioner.encoder_key] for image in encoded])
        batches.append(make_batch(features, work.examples, batch.indices, model.vocabulary).to(device))
    rows: list[Comparison | Figure] = []
    for task, name in _TASKS.items():
        ours = _ours(task, model, Workload(work.examples, model.vocabulary, batches), device)
        ours()
        rows.append(
            Figure(f"Default model: {name}", f"{work.images / median(seconds_of(ours) for _ in range(rounds)):,.1f}/s")
        )
    return rows


def _ours(
    task: str, model: Model, work: Workload, device: torch.device, precision: str = "auto"
) -> Callable[[], float]:
    """The work of one round. It returns the decoded captions' mean length."""
    if task == "beam":
        return partial(_decode, model, work)
    if task == "cross-entropy":
        likelihood = CrossEntropyStage(name=task, rate=1e-12)
        updater = Updater(CrossEntropy(model.decoder, likelihood), likelihood, Ranks(device), precision)
    else:
        stage = PolicyGradientStage(name=task, objective="policy-gradient", baseline="greedy", rate=1e-12)
        objective = PolicyGradient(model, stage, build_rewards(stage.reward, work.examples, model, device))
        updater = Updater(objective, stage, Ranks(device), precision)
    return lambda: fmean(updater.update([batch], Clock(0, 1, 1)).get("length", 0) for batch in work.batches)


@torch.inference_mode()
def _decode(model: Model, work: Workload) -> float:
    decoder, options, lengths = model.decoder.eval(), DecodeOptions(beam=sizes.BEAM), list[float]()
    for batch in work.batches:
        assert isinstance(batch.images, Features)
        state = decoder.start(decoder.remember(batch.images))
        decoded = generate(decoder.step, state, model.vocabulary, options, model.config.max_length)
        lengths.append(float((decoded.tokens > END).sum(2).float().mean()))
    return fmean(lengths)


def _guided_search(default: Model, work: Workload, device: torch.device) -> Callable[[], float]:
    """All that `Captioner` does between features and tokens, but for the text tower. It returns their mean length."""
    model = _with_clock(_at_peers_sizes(default, work), device, sharp=True)
    model.decoder.eval()
    with patch("captioner.captioning.describing.judge_of", return_value=None):
        describer = Describer([model], device)
    grids = [batch.images.grid for batch in work.batches if isinstance(batch.images, Features)]
    embeddings = functional.normalize(torch.randn(len(grids[0]), model.config.embedding, device=device))

    @torch.inference_mode()
    def search() -> float:
        batches = (describer.encode([Features(grid, embeddings)]) for grid in grids)
        found = [own for batch in batches for own in describer.describe(batch, DecodeOptions(beam=sizes.BEAM))]
        return fmean(sum(token > END for token in own.tokens[0]) for own in found)

    return search


def _at_peers_sizes(default: Model, work: Workload) -> Model:
    """Untrained, with `default`'s word table and guidance. The table's words come on top of the peer's vocabulary."""
    assert default.config.retrieval and isinstance(default.decoder, CopyingDecoder)
    copy_only = {form for entry in default.entries for form in forms(entry) if form} - work.vocabulary.ids.keys()
    vocabulary = Vocabulary([*work.vocabulary.tokens, *sorted(copy_only)])
    changes = {
        "encoder": default.config.encoder.model_copy(update={"grid": sizes.GRID, "channels": sizes.CHANNELS}),
        "decoder": _PEERS_DECODER.model_copy(update={"word_predictor": default.config.decoder.word_predictor}),
        "retrieval": default.config.retrieval.model_copy(update={"copy_only": len(copy_only)}),
        "max_length": sizes.MAX_LENGTH,
    }
    lexicon = learn_lexicon(captions_of(work.examples), vocabulary, default.entries)
    model = Model.untrained(default.config.model_copy(update=changes), vocabulary, lexicon)
    assert isinstance(model.decoder, CopyingDecoder)
    model.decoder.retriever = default.decoder.retriever
    return model


def _untrained(work: Workload, device: torch.device, *, sharp: bool) -> Model:
    encoder = EncoderConfig.model_construct(grid=sizes.GRID, channels=sizes.CHANNELS)
    config = ModelConfig(encoder=encoder, decoder=_PEERS_DECODER, max_length=sizes.MAX_LENGTH)
    return _with_clock(Model.untrained(config, work.vocabulary), device, sharp=sharp)


@torch.no_grad()
def _with_clock(model: Model, device: torch.device, *, sharp: bool) -> Model:
    decoder: Any = model.decoder
    for weight in (*decoder.layers[0].parameters(), *decoder.initial.parameters()):
        weight[:: sizes.WIDTH] = 0
    decoder.layers[0].bias_ih[:: sizes.WIDTH] = torch.tensor([20, 20, sizes.TICK, 20])  # the first cell is a clock
    end_by_clock(decoder.output, END, sharp=sharp)
    prepare_for_device(decoder, device)
    return model


def _share_of_limit(train: Callable[[], object], seconds: float, device: torch.device) -> Figure:
    onednn = {torch.ops.mkldnn._linear_pointwise: lambda inputs, weight, *_, **__: 2 * inputs[0] * prod(weight)}
    with FlopCounterMode(display=False, custom_mapping=onednn if device.type == "cpu" else None) as counter:
        train()
    size, dtype = (
        (2048, torch.bfloat16 if cpu_has_bf16() else torch.float32) if device.type == "cpu" else (8192, torch.bfloat16)
    )
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    limit = 2 * size**3 / min(seconds_of(lambda: (matrix @ matrix)[0, 0].item()) for _ in range(10))
    rate = counter.get_total_flops() / seconds
    return Figure(
        "… the first one's share of the matrix-multiply rate", f"{rate / limit:.1%} of {limit / 1e9:,.0f} GFLOP/s"
    )
