"""REINFORCE, self-critical training, MIXER and the mixed loss, as one objective:

cross-entropy on a prefix + policy gradient on the rest + λ · cross-entropy on a whole reference
"""

from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor

from captioner.data.tokenizer import breaks_off
from captioner.data.vocabulary import END, PAD
from captioner.decoding.constraints import ban_special_tokens
from captioner.decoding.sampling import Choose, forcing, greedy, random_choice, roll_out
from captioner.model.attention import Memory
from captioner.model.captions import Captions
from captioner.model.encoder import Encoder
from captioner.model.folder import Model
from captioner.training.baselines import Episodes, LeastVarianceBaseline, build_baseline
from captioner.training.batches import Batch
from captioner.training.logits import chunked_logits
from captioner.training.objective import Loss, Objective, Totals, token_loss, word_loss
from captioner.training.recipe import PolicyGradientStage
from captioner.training.rewards import Scorer
from captioner.training.schedules import Clock, prefix_length


class PolicyGradient(Objective):
    """Samples without gradients, then scores the samples in one teacher-forced pass.

    Both passes must be the same policy: one memory, no dropout, one temperature, renormalised after the same bans.
    """

    def __init__(
        self, model: Model, stage: PolicyGradientStage, reward: Scorer, encoder: Encoder | None = None
    ) -> None:
        super().__init__(model.decoder, encoder)
        self.stage, self.reward, self.vocabulary = stage, reward, model.vocabulary
        self.steps = model.config.max_length + 1
        self.baseline = build_baseline(stage.baseline, model.config.decoder.width)

    def forward(self, batch: Batch, clock: Clock) -> Loss:
        self.decoder.train(self.training and self.stage.image_dropout)
        memory = self.decoder.remember(self.features(batch))
        self.decoder.eval()
        prefixes = _pick(batch.references, self.stage.samples)[..., : prefix_length(self.stage.mixer, clock)]
        uniforms = torch.rand(*prefixes.shape[:2], self.steps, device=prefixes.device)
        samples = self._roll_out(memory, prefixes, random_choice(uniforms, self.stage.temperature))
        total, size, logged = self.loss_of(samples, prefixes, memory, batch.indices)
        if self.stage.likelihood:
            self.decoder.train(self.training)
            total = total + self.stage.likelihood * self.stage.samples * self._reference_loss(memory, batch.references)
        if self.stage.word_loss:
            total = total + self.stage.word_loss * word_loss(memory, batch.references)
        return Loss(total, size, logged)

    def loss_of(self, samples: Tensor, prefixes: Tensor, memory: Memory, indices: list[int]) -> Loss:
        """The loss of `samples` [B, K, T] that begin with the teacher-forced `prefixes` [B, K, s]."""
        rows = samples.flatten(0, 1).tolist()  # fetched first, so that a GPU works on while the CPU scores them
        outputs, targets, packing = self.decoder.unroll(memory, Captions.from_tokens(samples))
        drawn = packing.position >= prefixes.shape[2]
        log_probs, entropies, squares = self._score(outputs, targets, drawn)
        entropy = (entropies * drawn).sum()

        rewards = self._rewards(rows, indices).to(samples.device, non_blocking=True)
        norms = rewards.new_zeros(len(rows)).index_add_(0, packing.caption, squares.detach() * drawn).view_as(rewards)
        greedy_rewards = partial(self._greedy_rewards, memory, prefixes, indices)
        episodes = Episodes(rewards, packing.caption, outputs.detach(), drawn, norms, greedy_rewards)
        baseline = self.baseline(episodes)
        # A forced token has weight 1, which is cross-entropy, unless it is the unknown word, which the policy lacks.
        weights = torch.where(drawn, episodes.per_token(rewards) - baseline.values, targets >= END)
        total = -(weights * log_probs).sum() - self.stage.entropy * entropy + baseline.loss

        words = [self.vocabulary.words(ids) for ids in rows]
        logged: Totals = {
            "reward": (rewards.sum(), len(rows)),
            "baseline": ((baseline.values * drawn).sum(), drawn.sum()),
            "entropy": (entropy, drawn.sum()),
            "length": (sum(map(len, words)), len(rows)),
            "broken_endings": (sum(map(breaks_off, words)), len(rows)),
        }
        return Loss(total, len(rows), logged | baseline.logged)

    def observe(self, means: Mapping[str, float]) -> None:
        if isinstance(self.baseline, LeastVarianceBaseline):
            self.baseline.observe(means)

    def _score(self, outputs: Tensor, targets: Tensor, drawn: Tensor) -> Tensor:
        """[3, M]: each token's log-probability under the policy, the step's entropy, and `‖one-hot - p‖²`.

        The last two take a pass over the vocabulary. Unless they are needed, the token's surprise stands in for the
        entropy, whose mean it has, and 0 for the other.
        """
        actions, layer, parts = (targets - END).clamp(min=0)[:, None], self.decoder.output, []
        for rows, logits in chunked_logits(outputs, layer.weight[END:], layer.bias[END:]):  # without the banned tokens
            if self.stage.temperature != 1:  # a forced token's cross-entropy stays the model's own
                logits = logits / torch.where(drawn[rows, None], self.stage.temperature, 1)
            log_policy = logits.log_softmax(1, dtype=torch.float32)
            log_probs = log_policy.gather(1, actions[rows]).squeeze(1)
            entropies = -torch.linalg.vecdot(log_policy.exp(), log_policy) if self.stage.entropy else -log_probs
            squares = torch.zeros_like(log_probs)
            if self.stage.baseline == "least-variance":
                squares = (2 * log_policy).exp().sum(1) - 2 * log_probs.exp() + 1
            parts.append(torch.stack([log_probs, entropies, squares]))
        return torch.cat(parts, dim=1)

    def _roll_out(self, memory: Memory, prefixes: Tensor, choose: Choose) -> Tensor:
        state, count = self.decoder.start(memory), prefixes.shape[1]
        choose = forcing(prefixes, choose)
        return roll_out(self.decoder.step, state, choose, ban_special_tokens, count=count, steps=self.steps).tokens

    def _rewards(self, rows: list[list[int]], indices: list[int]) -> Tensor:
        """[B, K], discounted"""
        per_image = len(rows) // len(indices)
        scores = self.reward(rows, [index for index in indices for _ in range(per_image)])
        discounts = [self.stage.discount ** (len(ids) - ids.count(PAD) - 1) for ids in rows]
        return torch.tensor(scores * discounts, dtype=torch.float32).view(len(indices), per_image)

    def _greedy_rewards(self, memory: Memory, prefixes: Tensor, indices: list[int]) -> Tensor:
        captions = self._roll_out(memory, prefixes if prefixes.shape[2] else prefixes[:, :1], greedy)
        return self._rewards(captions.flatten(0, 1).tolist(), indices).to(prefixes.device)

    def _reference_loss(self, memory: Memory, references: Captions) -> Tensor:
        outputs, targets, _ = self.decoder.unroll(memory, Captions.from_tokens(_pick(references, 1)))
        return token_loss(self.decoder, outputs, targets)


def _pick(references: Captions, count: int) -> Tensor:
    """`count` of each image's references at random, [B, count, T]."""
    available = (references.lengths > 0).sum(1, keepdim=True)
    places = (torch.rand(len(available), count) * available).long()
    return references.tokens.take_along_dim(places[..., None].to(references.tokens.device, non_blocking=True), dim=1)
