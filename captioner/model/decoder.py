"""The attention LSTM: `a = softmax(score(E, s))`, `c = E a`, `s' = LSTM(word, c, s)`, `p = softmax(U s')`."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from captioner.data.vocabulary import END, PAD, START
from captioner.model.attention import Attention, Memory, Rows
from captioner.model.captions import Captions, Packing
from captioner.model.config import DecoderConfig
from captioner.model.linear import Linear, linear
from captioner.model.lstm import Cell, CellState, LSTMCell

Layers = list[CellState]


class DecoderState(NamedTuple):
    """K captions under way for each of B images."""

    recurrent: Tensor  # [B, K, 2 * layers, D]: each layer's hidden state and cell
    attention: Tensor  # [B, K, N], of the last step
    memory: Memory

    def select(self, parents: Tensor) -> "DecoderState":
        """Reorder or repeat each image's captions by `parents` [B, K']."""
        images = torch.arange(len(parents), device=parents.device)[:, None]
        return DecoderState(self.recurrent[images, parents], self.attention[images, parents], self.memory)

    def keep(self, images: Tensor) -> "DecoderState":
        return DecoderState(self.recurrent[images], self.attention[images], self.memory.keep(images))


class Unrolled(NamedTuple):
    """What teacher forcing gives for each of the M real tokens."""

    outputs: Tensor  # [M, D], to pass to `Decoder.output`
    targets: Tensor  # [M]
    packing: Packing


class Decoder(nn.Module):
    """Holds no state between calls, so one decoder can serve several threads."""

    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(self, config: DecoderConfig, channels: int, vocabulary_size: int) -> None:
        super().__init__()
        width = config.width
        self.config = config
        self.register_buffer("feature_mean", torch.zeros(channels))
        self.register_buffer("feature_scale", torch.ones(channels))
        self.feature_dropout = nn.Dropout(config.feature_dropout)
        self.dropout = nn.Dropout(config.dropout)
        self.values = Linear(channels, width)
        self.summary = Linear(channels, width)
        self.word_query = Linear(width, width)  # with the embeddings and `word_bias`, the word predictor
        self.word_bias = nn.Parameter(torch.full((vocabulary_size,), -7.0))
        self.initial = Linear(width, width)
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.attention = Attention(config.attention, width)
        self.layers = nn.ModuleList(LSTMCell(width * (1 if n else 2), width) for n in range(config.layers))
        self.output = Linear(width, vocabulary_size)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        if config.tied_embeddings:
            self.output.weight = self.embedding.weight
        self.readout = Linear(2 * width, width) if config.readout else nn.Identity()

    @torch.no_grad()
    def calibrate(self, features: Tensor) -> None:
        """Learn each channel's usual size from some images' features [B, N, C]."""
        deviation, mean = torch.std_mean(_signed_root(features).flatten(0, 1), dim=0, correction=0)
        self.feature_mean.copy_(mean)
        self.feature_scale.copy_(0.5 / (deviation + 0.1 * deviation.mean() + 1e-3))

    def remember(self, features: Tensor) -> Memory:
        """[B, N, C] -> what every step looks at"""
        scale = self.feature_dropout(self.feature_scale.expand(len(features), 1, -1))
        features = (_signed_root(features) - self.feature_mean) * scale
        values = self.dropout(self.values(features).relu_())
        summary = self.dropout(self.summary(features.mean(1)).relu_())
        word_logits = linear(self.word_query(summary), self.embedding.weight, self.word_bias)
        return Memory(values, self.attention.keys(values), summary, word_logits)

    def start(self, memory: Memory) -> DecoderState:
        """One empty caption for each image."""
        images, cells, _ = memory.values.shape
        recurrent = self.initial(memory.summary).tanh()[:, None, None].expand(-1, 1, 2 * len(self.layers), -1)
        return DecoderState(recurrent, recurrent.new_zeros(images, 1, cells), memory)

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """The last tokens [B, K] -> the next token's log-probabilities [B, K, V], meaningless for an ended caption"""
        rows, images = _running(tokens), len(tokens)
        words, layers = self._embed(rows.collect(tokens)), _unstack(rows.collect(state.recurrent))
        outputs, layers, weights = self._advance(list(self.layers), words, layers, state.memory, rows)
        log_probs = self.output(self._read(outputs)).log_softmax(1, dtype=torch.float32)
        recurrent = torch.stack([part for layer in layers for part in layer], dim=1)
        state = DecoderState(rows.spread(recurrent, images), rows.spread(weights, images), state.memory)
        return rows.spread(log_probs, images), state

    def unroll(self, memory: Memory, captions: Captions, fed: Tensor | None = None) -> Unrolled:
        """Teacher forcing, on real tokens only. `fed` [B, K, T] replaces the tokens that are fed back."""
        packing = Packing.of(captions)
        previous = functional.pad(captions.tokens if fed is None else fed, (1, 0), value=START)
        per_image = captions.tokens.shape[1]
        places = packing.caption[: packing.rows_per_step[0]]
        layers = _unstack(self.start(memory).recurrent[:, 0].index_select(0, places // per_image))
        cells = [cast(LSTMCell, layer).for_steps(packing.rows_per_step) for layer in self.layers]
        outputs = []
        for words in self._embed(packing.pick(previous)).split(packing.rows_per_step):
            running = len(words)
            layers = [(hidden[:running], cell[:running]) for hidden, cell in layers]
            output, layers, _ = self._advance(cells, words, layers, memory, Rows(per_image, places[:running]))
            outputs.append(output)
        return Unrolled(self._read(torch.cat(outputs)), packing.pick(captions.tokens), packing)

    def _read(self, outputs: Tensor) -> Tensor:
        return self.readout(self.dropout(outputs))

    def _embed(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.embedding(tokens) * self.config.width**0.5 / 2)

    def _advance(
        self, cells: Sequence[Cell], words: Tensor, layers: Layers, memory: Memory, rows: Rows
    ) -> tuple[Tensor, Layers, Tensor]:
        """One step for R captions: words [R, D] -> outputs [R, D], the new layers and attention weights [R, N]"""
        query = layers[-1][0] + words if self.config.word_in_query else layers[-1][0]
        context, weights = self.attention(query, memory, rows)
        advanced = [cells[0](torch.cat([words, context], dim=1), layers[0])]
        output = advanced[0][0]
        for depth in range(1, len(layers)):
            advanced.append(cells[depth](self.dropout(output), layers[depth]))
            output = output + advanced[-1][0]  # a residual link (Wu et al. 2016)
        if self.config.readout:
            output = torch.cat([output, context], dim=1)
        return output, advanced, weights


def _running(tokens: Tensor) -> Rows:
    """A CPU skips the captions that have ended. Finding them would stall a GPU."""
    if tokens.is_cpu:
        places = ((tokens != END) & (tokens != PAD)).flatten().nonzero().squeeze(1)
        if 0 < len(places) < tokens.numel():
            return Rows(tokens.shape[1], places)
    return Rows(tokens.shape[1])


def _unstack(recurrent: Tensor) -> Layers:
    parts = recurrent.unbind(1)
    return list(zip(parts[::2], parts[1::2], strict=True))


def _signed_root(features: Tensor) -> Tensor:
    """About the square root, which evens out a CNN's spiky features, but with a finite slope at 0."""
    features = features.float()
    return features * (features.abs() + 1e-2).rsqrt_()
