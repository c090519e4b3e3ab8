"""A captioner's decoder: the attention LSTM, with the parts that make its memory of an image."""

from torch import Tensor

from captioner.model.adapter import ImageAdapter
from captioner.model.attention_lstm import AttentionLSTM, DecoderState, Layers, Unrolled
from captioner.model.config import DecoderConfig
from captioner.model.memory import Memory
from captioner.model.word_predictor import WordPredictor

__all__ = ["Decoder", "DecoderState", "Layers", "Unrolled"]


class Decoder(AttentionLSTM):
    def __init__(self, config: DecoderConfig, channels: int, vocabulary_size: int) -> None:
        adapter = ImageAdapter(config, channels)  # the parts draw their first weights in the order that data flows
        predictor = WordPredictor(config.width, vocabulary_size) if config.word_predictor else None
        super().__init__(config, vocabulary_size)
        self.adapter, self.word_predictor = adapter, predictor

    @property
    def feature_mean(self) -> Tensor:
        return self.adapter.feature_mean

    @property
    def feature_scale(self) -> Tensor:
        return self.adapter.feature_scale

    def calibrate(self, features: Tensor) -> None:
        """Learn each channel's usual size from some images' features [B, N, C]."""
        self.adapter.calibrate(features)

    def remember(self, features: Tensor) -> Memory:
        """[B, N, C] -> what every step looks at. Channels past its own are those of a teacher's further encoders."""
        values, summary = self.adapter(features[..., : len(self.feature_mean)])
        word_logits = self.word_predictor(summary, self.embedding.weight) if self.word_predictor else None
        return Memory(values, self.attention.keys(values), summary, word_logits)
