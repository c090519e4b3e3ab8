"""Text into a paired encoder's space, by the fastest way: ONNX Runtime on a CPU, torch on a GPU."""

import hashlib
import threading
from collections.abc import Callable, Sequence

import torch
from tokenizers import Tokenizer
from torch import Tensor

from captioner.networks.config import EncoderConfig
from captioner.networks.encoders.backbones import local_weights, offline_advice, text_tower_weights, tokenizer_file
from captioner.networks.encoders.int8 import quantise_products, scale_tokens_apart
from captioner.networks.encoders.onnx_runner import OnnxRunner, export, exporting
from captioner.networks.encoders.text_tower import TextTower, TokenTree
from captioner.runtime.errors import ModelError
from captioner.runtime.prefetch import batched

_CLIP_CONTEXT, _SIGLIP_CONTEXT = 77, 64  # tokens
_LINES_IN_A_TREE = {"cpu": 16, "cuda": 256, "mps": 64}  # attention grows with the square of a tree's size


class TextEncoder:
    """Loads on first use. int8 always runs on the CPU."""

    def __init__(self, config: EncoderConfig, device: torch.device, *, int8: bool = False) -> None:
        self.config, self.int8 = config, int8
        self.device = torch.device("cpu") if int8 else device
        self.key = hashlib.sha256(f"text {config.name} {config.fingerprint} {int8}".encode()).hexdigest()[:24]
        self._run: Callable[[list[TokenTree]], list[Tensor]] | None = None
        self._loading = threading.Lock()

    def __call__(self, lines: Sequence[str]) -> Tensor:
        """Unit vectors [lines, E], on the device."""
        return self.of_groups([lines])

    def of_groups(self, groups: Sequence[Sequence[str]]) -> Tensor:
        """Those of all groups' lines, in order. In int8 a line's rounding depends on its group, and on no other."""
        run = self.load()
        if self.device.type != "cpu":  # where nothing is rounded, and large trees pay
            groups = [[line for group in groups for line in group]]
        size = _LINES_IN_A_TREE[self.device.type] if self._is_causal or self.device.type != "cpu" else 1
        trees = [self._tree(lines) for group in groups for lines in batched(group, size)]
        return torch.cat(run(trees)) if trees else torch.zeros(0, self.config.embedding, device=self.device)

    def _tree(self, lines: Sequence[str]) -> TokenTree:
        return TokenTree.of([self._tokenizer.encode(line).ids for line in lines], causal=self._is_causal)

    def load(self) -> Callable[[list[TokenTree]], list[Tensor]]:
        with self._loading:
            if self._run is None:
                self._tokenizer = Tokenizer.from_file(str(tokenizer_file(self.config.name, local_weights(self.config))))
                self._is_causal = self._tokenizer.token_to_id("<|endoftext|>") is not None  # CLIP's
                self._tokenizer.enable_truncation(_CLIP_CONTEXT if self._is_causal else _SIGLIP_CONTEXT)
                if not self._is_causal:
                    self._tokenizer.enable_padding(length=_SIGLIP_CONTEXT, pad_id=self._tokenizer.token_to_id("</s>"))
                self._run = self._onnx_runner() if self.device.type == "cpu" else self._torch_runner()
            return self._run

    def _tower(self) -> TextTower:
        name, file = self.config.name, local_weights(self.config)
        if not (weights := text_tower_weights(name, file)):
            raise ModelError(f"{file} lacks the text tower of {name}. Get the whole file, and {offline_advice(name)}.")
        return TextTower.from_file_state(weights)

    def _torch_runner(self) -> Callable[[list[TokenTree]], list[Tensor]]:
        tower = self._tower().to(self.device)
        return lambda trees: [tower(*(torch.from_numpy(part).to(self.device) for part in tree)) for tree in trees]

    def _onnx_runner(self) -> Callable[[list[TokenTree]], list[Tensor]]:
        runner = OnnxRunner(self.key, self._export)
        return lambda trees: [vectors for [vectors] in runner([tree._asdict() for tree in trees])]

    def _export(self) -> bytes:
        tower = self._tower()
        if self.int8:
            scale_tokens_apart(tower)
        with exporting(f"the text tower of {self.config.name}", int8=self.int8):
            graph = export(tower, self._tree(["a dog", "a cat"])._asdict(), any_size=True)
            return quantise_products(graph) if self.int8 else graph
