"""The Python API."""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from captioner.data.images import ImageSource, load_pixels
from captioner.data.tokenizer import detokenize
from captioner.data.vocabulary import END
from captioner.decoding.beam import Watcher
from captioner.decoding.confidence import confidence, evidence
from captioner.decoding.options import DecodeOptions
from captioner.decoding.search import search
from captioner.decoding.steps import State, Step, ensemble
from captioner.inference.explaining import record_into, score_tokens
from captioner.inference.results import BeamCandidate, Caption, ScoredToken
from captioner.model.attention import Memory
from captioner.model.decoder import Decoder
from captioner.model.folder import Model, load_model
from captioner.model.frozen import FrozenEncoder, Pixels
from captioner.model.speed import fitted_to
from captioner.runtime.devices import choose_device, in_halves
from captioner.runtime.errors import ImageError, ModelError, OptionError
from captioner.runtime.prefetch import batched, prefetch

_BATCH_SIZE = {"cpu": 32, "cuda": 128, "mps": 32}
_MAX_ROWS = 1024  # captions under way at once, which bounds the memory of a wide beam


@dataclass(frozen=True)
class EncodedImage:
    """An image after the CNN. Pass it wherever an image is taken, to skip that work."""

    features: dict[str, Tensor]  # [cells, channels], by encoder key
    checksum: int  # of its pixels


class _Loaded(NamedTuple):
    pixels: dict[str, Pixels]  # by encoder key
    checksum: int


Image = ImageSource | EncodedImage


class Captioner:
    """Captions images with one model or an ensemble. It can be shared between threads.

    Every method's `options` are the fields of `DecodeOptions`.
    """

    def __init__(self, models: Sequence[Model], device: torch.device) -> None:
        self.device = device
        self.vocabulary = models[0].vocabulary
        if any(model.vocabulary.tokens != self.vocabulary.tokens for model in models):
            sizes = " and ".join(str(len(model.vocabulary)) for model in models)
            raise ModelError(
                f"These models have different vocabularies ({sizes} tokens), so they can't form an ensemble. "
                "Combine models that were trained on the same captions with the same vocabulary settings."
            )
        encoders = [FrozenEncoder(model.config.encoder, model.tuned, device) for model in models]
        self._encoders = {encoder.key: encoder for encoder in encoders}  # members share an encoder where they can
        self._members = [(encoder.key, model) for encoder, model in zip(encoders, models, strict=True)]
        for model in models:
            fitted_to(model.parts(), device).eval()
        self._max_length = max(model.config.max_length for model in models)
        self.encoder_key = "+".join(sorted(self._encoders))
        for encoder in self._encoders.values():
            encoder.load()

    @classmethod
    def load(cls, model: str | Path | Sequence[str | Path] | None = None, device: str = "auto") -> "Captioner":
        """From a model folder, a Hub id, a bundled model's name, or a list of them (an ensemble)."""
        chosen = choose_device(device)
        sources = [model] if isinstance(model, str | Path) else model or ["default"]
        return cls([load_model(source) for source in sources], chosen)

    def caption(self, image: Image, **options: Any) -> Caption:
        """Caption a path, bytes or a PIL image."""
        return self._caption(DecodeOptions(**options), [self.encode(image)])[0]

    def caption_many(
        self, images: Iterable[Image], *, batch_size: int | None = None, **options: Any
    ) -> Iterator[Caption]:
        """Lazy, batched and in order. It raises `ImageError` when it reaches an image that can't be read."""
        for result in self.try_caption_many(images, batch_size=batch_size, **options):
            if isinstance(result, ImageError):
                raise result
            yield result

    def try_caption_many(
        self, images: Iterable[Image], *, batch_size: int | None = None, **options: Any
    ) -> Iterator[Caption | ImageError]:
        """Like `caption_many`, but a bad image gives its error as the result, and the rest go on."""
        settings = DecodeOptions(**options)
        if isinstance(images, str | bytes | Path):
            raise OptionError("caption_many takes a list of images. For one image, call caption.")
        if batch_size is not None and batch_size < 1:
            raise OptionError(f"batch_size is {batch_size}, but must be 1 or more.")
        size = batch_size or min(_BATCH_SIZE[self.device.type], _MAX_ROWS // max(settings.beam, settings.top))
        for batch in batched(prefetch(self._try_load, images, threads=torch.get_num_threads(), ahead=size), size):
            encoded = self._encode([image for image in batch if not isinstance(image, ImageError)])
            captions = iter(in_halves(partial(self._caption, settings), encoded) if encoded else ())
            yield from (image if isinstance(image, ImageError) else next(captions) for image in batch)

    def encode(self, image: Image) -> EncodedImage:
        return self._encode([self._load(image)])[0]

    def score(self, image: Image, text: str) -> float:
        """The log-probability of `text` as the image's caption, on the scale of `Caption.logprob`."""
        return sum(token.logprob for token in self.explain(image, text))

    @torch.inference_mode()
    def explain(self, image: Image, text: str) -> list[ScoredToken]:
        """Each token of `text`, then the end token, with its probability, its rivals and where the model looked."""
        return list(score_tokens(*self._start(self._remember([self.encode(image)])), self.vocabulary, text))

    def trace(self, image: Image, **options: Any) -> list[list[BeamCandidate]]:
        """What beam search kept, ended and dropped at each step. Empty when sampling."""
        steps: list[list[BeamCandidate]] = []
        self._caption(DecodeOptions(**options), [self.encode(image)], record_into(steps, self.vocabulary))
        return steps

    def _load(self, image: Image) -> _Loaded | EncodedImage:
        if isinstance(image, EncodedImage):
            if not image.features.keys() >= self._encoders.keys():
                raise ModelError("This image was encoded for another model's encoder. Pass the image itself.")
            return image
        pixels = {key: load_pixels(image, encoder.config.image_size) for key, encoder in self._encoders.items()}
        return _Loaded(pixels, zlib.crc32(next(iter(pixels.values())).data))

    def _try_load(self, image: Image) -> _Loaded | EncodedImage | ImageError:
        try:
            return self._load(image)
        except ImageError as error:
            return error

    def _encode(self, images: Sequence[_Loaded | EncodedImage]) -> list[EncodedImage]:
        loaded = [image for image in images if isinstance(image, _Loaded)]
        grids = {key: iter(encoder([image.pixels[key] for image in loaded])) for key, encoder in self._encoders.items()}
        return [
            EncodedImage({key: next(grids[key]) for key in grids}, image.checksum)
            if isinstance(image, _Loaded)
            else image
            for image in images
        ]

    def _remember(self, images: Sequence[EncodedImage]) -> list[Memory]:
        """Each member's memory of the images."""
        return [
            model.decoder.remember(torch.stack([image.features[key] for image in images]).to(self.device))
            for key, model in self._members
        ]

    def _start(self, memories: list[Memory]) -> tuple[Step, State]:
        decoders = [model.decoder for _, model in self._members]
        return ensemble([decoder.step for decoder in decoders], list(map(Decoder.start, decoders, memories)))

    @torch.inference_mode()
    def _caption(
        self, options: DecodeOptions, images: Sequence[EncodedImage], watch: Watcher | None = None
    ) -> list[Caption]:
        memories, salts = self._remember(images), [image.checksum for image in images]
        decoded = search(*self._start(memories), self.vocabulary, options, self._max_length, salts=salts, watch=watch)
        scales = [model.config.confidence for _, model in self._members]
        confidences = np.mean(list(map(confidence, [evidence(memory, decoded) for memory in memories], scales)), axis=0)
        prefix = self.vocabulary.split(options.prefix)  # as typed, since the vocabulary may lack a word of it
        return list(map(partial(self._result, prefix), *(part.tolist() for part in (*decoded, confidences))))

    def _result(
        self, prefix: list[str], rows: list[list[int]], logprobs: list[float], confidences: list[float]
    ) -> Caption:
        captions = []
        for ids, logprob, sureness in zip(rows, logprobs, confidences, strict=True):
            if logprob > -math.inf:
                rest = [self.vocabulary.tokens[index] for index in ids[len(prefix) :] if index > END]
                words = self.vocabulary.join(prefix + rest)
                captions.append(Caption(detokenize(words), logprob, tuple(words), sureness))
        if not captions:
            raise OptionError("No caption meets all the options. Ban fewer words, or relax the lengths.")
        return replace(captions[0], alternatives=tuple(captions[1:]))
