"""A decoder that can copy words retrieved for its picture, as a pointer (Gu et al. 2016).

Its output layer has only the vocabulary's first G tokens. The others are words of the table that captions seldom hold,
and can be said only of a picture that retrieves them. One softmax covers the G tokens and the C words on offer, and a
word that is among both gets the sum, so the result is still a distribution over the vocabulary.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from captioner.networks.attention_lstm import Steps
from captioner.networks.config import DecoderConfig, RetrievalConfig
from captioner.networks.decoder import Decoder
from captioner.networks.features import Features
from captioner.networks.memory import Memory, Offer
from captioner.networks.retrieval import Retriever
from captioner.text.sentences import article_for
from captioner.text.vocabulary import PAD, UNKNOWN, Vocabulary
from captioner.text.word_table import LONGEST_ENTRY, Entry, forms

_SLOTS = LONGEST_ENTRY + 1  # see `forms`
_OPENS, _GOES_ON, _CUTS_IN = _MOVES = range(3)  # what copying a word does to its entry
_MOST_TAUGHT_ROWS = 16  # for one picture


class CopyingDecoder(Decoder):
    """Each retrieved entry is a further row of the memory, after the grid's."""

    spellings: Tensor  # [W, slots]
    follows_an: Tensor  # [W]

    def __init__(
        self,
        config: DecoderConfig,
        retrieval: RetrievalConfig,
        channels: int,
        embedding: int,
        vocabulary: Vocabulary,
        entries: Sequence[Entry],
    ) -> None:
        super().__init__(config, channels, len(vocabulary) - retrieval.copy_only, embedding)
        self.vocabulary_size, width = len(vocabulary), config.width
        self.retriever = Retriever(retrieval, entries, embedding)
        self.register_buffer("spellings", _spellings(entries, vocabulary))
        self.register_buffer("follows_an", torch.tensor([article_for(entry.word) == "an" for entry in entries]))
        self.meaning = nn.Linear(embedding, width)
        self.standing = nn.Linear(2, width, bias=False)
        self.ranks = nn.Parameter(torch.zeros(self.retriever.count, width))
        self.pointer = nn.Linear(width, width + _SLOTS * len(_MOVES))
        with torch.no_grad():  # so that an entry is said whole from the start
            self.pointer.bias[width:].view(_SLOTS, -1).copy_(torch.tensor([0.0, 4.0, -4.0]))
        self.taught = TaughtRows(retrieval, vocabulary, len(entries), embedding, width) if retrieval.taught else None

    def remember(self, features: Features) -> Memory:
        cells, summary = self.adapter(features)
        offer = self.offer(features.embedding)
        if self.taught:
            offer, summary = self.taught(self.retriever.signatures(features.embedding), offer, summary)
        offer = offer._replace(values=offer.values.to(cells))  # or mixed precision would cast all rows at each step
        memory = self._memory(torch.cat([cells, offer.values], dim=1), summary)
        is_real = functional.pad(offer.entries >= 0, (cells.shape[1], 0), value=True) if self.taught else None
        nearness = None if self.training else self._nearness(features.embedding)
        return memory._replace(offer=offer, mask=is_real, nearness=nearness)

    def offer(self, embedding: Tensor) -> Offer:
        entries, scores = self.retriever(embedding)
        vectors = self.retriever.vectors[entries]  # [B, R, E]
        standing = torch.stack([scores - scores.mean(1, keepdim=True), self.follows_an[entries].float()], dim=2)
        rows = self.meaning(vectors * vectors.shape[2] ** 0.5) + self.standing(standing) + self.ranks
        return Offer(entries, self.spellings[entries], self.dropout(rows.relu()), torch.zeros_like(scores))

    def _nearness(self, embedding: Tensor) -> Tensor:
        """[B, V]: for each token, the best score of an entry that holds it; minus infinity if none does."""
        scores = self.retriever.scores(embedding).repeat_interleave(_SLOTS, dim=1)  # [B, W · slots]
        best = scores.new_full((len(scores), self.vocabulary_size), -torch.inf)
        best.scatter_reduce_(1, self.spellings.flatten().expand_as(scores), scores, "amax")
        best[:, PAD] = -torch.inf
        return best

    def learn_only_taught_words(self) -> None:
        assert self.taught
        self.requires_grad_(False)
        self.taught.requires_grad_(True)

    def logits(self, steps: Steps, memory: Memory) -> Tensor:
        """Only the C words on offer are summed: a pass over the vocabulary costs a tenth of a step."""
        generated, copied, tokens = self._scores(steps, memory)
        logits = functional.pad(generated.float(), (0, self.vocabulary_size - generated.shape[1]), value=-torch.inf)
        own = generated.gather(1, self._generated(tokens)).masked_fill(tokens >= generated.shape[1], -torch.inf)
        is_same = tokens[:, :, None] == tokens[:, None]  # [M, C, C]: a word may be in several entries
        ways = torch.cat([own[..., None], copied[:, None].masked_fill(~is_same, -torch.inf)], dim=2)
        summed = ways.float().logsumexp(2)
        is_repeat = is_same.tril(-1).any(2)  # `scatter` would pass the gradient back to each
        return logits.scatter_(1, tokens, torch.where(is_repeat, summed.detach(), summed))

    def cross_entropy(self, steps: Steps, targets: Tensor, memory: Memory, smoothing: float = 0) -> Tensor:
        """Without spreading the probabilities over the whole vocabulary, which would cost a fifth of an update."""
        generated, copied, tokens = self._scores(steps, memory)
        size, targets = generated.shape[1], targets[:, None]
        log_probs = torch.cat([generated, copied], dim=1).log_softmax(1, dtype=torch.float32)
        offered = torch.arange(size, log_probs.shape[1], device=targets.device).expand_as(tokens)
        ways = log_probs.gather(1, torch.cat([targets.clamp(max=size - 1), offered], dim=1))  # [M, 1 + C]
        is_right = torch.cat([targets < size, tokens == targets], dim=1)
        losses = -ways.masked_fill(~is_right, -torch.inf).logsumexp(1)
        return losses.lerp(-log_probs[:, :size].mean(1), smoothing) if smoothing else losses

    def sayable(self, tokens: Tensor, owners: Tensor, memory: Memory) -> Tensor:
        is_offered = (_offer(memory).tokens[owners].flatten(1) == tokens[:, None]).any(1)
        return torch.where(is_offered, tokens, self._generated(tokens))

    def _embed(self, tokens: Tensor, owners: Tensor, memory: Memory) -> Tensor:
        """A word on offer brings its row along, which is all that is known of one that can only be copied."""
        offer = _offer(memory)
        holds = (offer.tokens[owners] == tokens[:, None, None]).any(2) & (tokens != PAD)[:, None]  # [M, R]
        is_offered, row = holds.max(1)
        rows = offer.values.flatten(0, 1).index_select(0, owners * holds.shape[1] + row)
        return self._embed_words(self._generated(tokens)) + rows * is_offered[:, None]

    def _generated(self, tokens: Tensor) -> Tensor:
        return tokens.masked_fill(tokens >= self.output.out_features, UNKNOWN)

    def _scores(self, steps: Steps, memory: Memory) -> tuple[Tensor, Tensor, Tensor]:
        """The logits of the G tokens [M, G], and those of the words on offer [M, C] with their tokens [M, C]."""
        offer, width = _offer(memory), self.config.width
        query, by_move = self.pointer(steps.outputs).split([width, _SLOTS * len(_MOVES)], dim=1)
        # One product with every picture's rows is cheaper than a copy of its own picture's for each step.
        by_picture = (query @ offer.values.flatten(0, 1).T).unflatten(1, offer.values.shape[:2])  # [M, B, R]
        by_entry = by_picture[torch.arange(len(query), device=query.device), steps.owners, :, None] * width**-0.5
        tokens = offer.tokens[steps.owners]  # [M, R, slots]
        shifted = functional.pad(tokens[..., : LONGEST_ENTRY - 1], (1, 0), value=PAD)
        before = torch.cat([shifted, shifted[..., -1:]], dim=2)  # a plural follows what its singular does
        moves = torch.where(before == steps.previous[:, None, None], _GOES_ON, _CUTS_IN).masked_fill(
            before == PAD, _OPENS
        )
        by_slot = by_move.unflatten(1, (_SLOTS, -1)).gather(2, moves.transpose(1, 2)).transpose(1, 2)
        copied = by_entry + by_slot + offer.bias[steps.owners, :, None]
        generated = super().logits(steps, memory)
        return generated, copied.masked_fill(tokens == PAD, -torch.inf).flatten(1).to(generated), tokens.flatten(1)


class TaughtRows(nn.Module):
    """The P words that fine-tuning added. Each is offered only for a picture like those that it was taught with.

    They are all that such a fine-tuning trains, so every other picture keeps its caption.
    """

    signatures: Tensor  # [P, E + W]: the mean of those pictures', longer where they differ more
    spellings: Tensor  # [P, slots]

    def __init__(
        self, config: RetrievalConfig, vocabulary: Vocabulary, entries: int, embedding: int, width: int
    ) -> None:
        super().__init__()
        self.first_entry, self.threshold, count = entries, config.resemblance, len(config.taught)
        self.register_buffer("signatures", torch.zeros(count, embedding + entries))
        self.register_buffer("spellings", _spellings([Entry(own.word) for own in config.taught], vocabulary))
        self.values = nn.Parameter(torch.zeros(count, width))
        self.bias = nn.Parameter(torch.zeros(count))  # added to the logit of copying it
        self.summaries = nn.Parameter(torch.zeros(count, width))  # steer the wording around it

    def resemblances(self, signatures: Tensor) -> Tensor:
        """[B, E + W] -> [B, P], which is above 0 where the word is offered"""
        return signatures @ self.signatures.T - self.threshold

    def offered(self, signatures: Tensor) -> Tensor:
        """[B, E + W] -> bool [B, P]"""
        return _stands_out(self.resemblances(signatures))

    def forward(self, signatures: Tensor, offer: Offer, summary: Tensor) -> tuple[Offer, Tensor]:
        """The offer with further rows, and the summary [B, D] with their steering."""
        margins, places = self.resemblances(signatures).topk(min(_MOST_TAUGHT_ROWS, len(self.bias)))  # [B, R']
        is_offered = _stands_out(margins)
        entries = torch.where(is_offered, self.first_entry + places, -1)
        own = Offer(entries, self.spellings[places] * is_offered[..., None], self.values[places], self.bias[places])
        joined = Offer._make(torch.cat([new.to(old), old], dim=1) for new, old in zip(own, offer, strict=True))
        steering = (self.summaries[places] * is_offered[..., None]).sum(1) / is_offered.sum(1, True).clamp(min=1)
        return joined, summary + steering.to(summary)


def _stands_out(margins: Tensor) -> Tensor:
    """Not the name of a mere look-alike."""
    return (margins > 0) & (margins >= margins.amax(1, keepdim=True) / 2)


def _offer(memory: Memory) -> Offer:
    assert memory.offer is not None, "`remember` makes one"
    return memory.offer


def _spellings(entries: Sequence[Entry], vocabulary: Vocabulary) -> Tensor:
    return torch.tensor([[vocabulary.ids.get(form, PAD) for form in forms(entry)] for entry in entries])
