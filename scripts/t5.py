"""google-t5/t5-small as a translator: it makes part of our translator's supplement, and is its peer."""

from collections.abc import Sequence

import torch

from captioner.runtime.prefetch import batched
from captioner.runtime.progress import track

NAME = "google-t5/t5-small"
_LANGUAGES = {"de": "German", "fr": "French"}


class T5:
    def __init__(self, dtype: torch.dtype = torch.float32) -> None:
        from transformers import AutoTokenizer, T5ForConditionalGeneration

        self.tokenizer = AutoTokenizer.from_pretrained(NAME)
        self.model = T5ForConditionalGeneration.from_pretrained(NAME, dtype=dtype)

    @torch.inference_mode()
    def translate(self, lines: Sequence[str], to: str, beam: int = 1, batch_size: int = 96) -> list[str]:
        """In batches of like length, so that little is padding."""
        prompts = [f"translate English to {_LANGUAGES[to]}: {line}" for line in lines]
        order = sorted(range(len(lines)), key=lambda place: len(self.tokenizer.tokenize(prompts[place])))
        found: dict[int, str] = {}
        groups = list(batched(order, batch_size))
        for places in track(groups, f"t5-small to {to}", len(groups)):
            inputs = self.tokenizer([prompts[place] for place in places], padding=True, return_tensors="pt")
            longest = 2 * inputs["input_ids"].shape[1] - 6  # the prompt's opening is no part of the translation
            outputs = self.model.generate(**inputs, num_beams=beam, max_new_tokens=longest)
            found.update(zip(places, self.tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True))
        return [found[place] for place in range(len(lines))]
