"""What a stage tells its user: a line for each validation, and TensorBoard's curves and sample captions."""

import html
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

from torch import Tensor

from captioner.data.dataset import Example
from captioner.runtime.progress import say
from captioner.training.checkpoint import Validated
from captioner.training.schedules import Clock

_UPDATES_PER_POINT = 20
_SAMPLE_CAPTIONS = 8


class StageLog:
    def __init__(self, folder: Path, first_update: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(folder, purge_step=first_update + 1)  # forget what a killed run logged later
        self._pending: defaultdict[str, list[float]] = defaultdict(list)
        self._gradient: Tensor | None = None

    def log_update(self, clock: Clock, means: dict[str, float], gradient: Callable[[], Tensor]) -> None:
        for name, mean in means.items():
            self._pending[name].append(mean)
        left = min(-(clock.update + 1) % _UPDATES_PER_POINT, clock.total - clock.update - 1)  # until the next point
        if left == 1:
            self._gradient = gradient()
        if left == 0:
            if self._gradient is not None:  # two updates in a row are nearly independent draws of one gradient
                self._pending["gradient_variance"].append(float((gradient() - self._gradient).square().sum()) / 2)
            for name, values in self._pending.items():
                self._writer.add_scalar(f"train/{name}", fmean(values), clock.update + 1)
            self._pending.clear()
            self._gradient = None

    def log_validation(self, row: Validated, examples: Sequence[Example], captions: Sequence[list[str]]) -> None:
        scores = row.scores
        say(
            f"{row.stage} epoch {row.epoch:g}: CIDEr {scores['CIDEr']:.3f}, BLEU-4 {scores['Bleu_4']:.3f}, "
            f"loss {scores['loss']:.3f}, distinct {scores['distinct']:.0%}, "
            f"broken endings {scores['broken_endings']:.1%}, {row.minutes:.1f} min{' (saved)' if row.best else ''}"
        )
        for name, score in scores.items():
            self._writer.add_scalar(f"validation/{name}", score, row.update)
        samples = zip(examples[:_SAMPLE_CAPTIONS], captions, strict=False)
        text = "\n".join(f"{example.file_name}: {' '.join(words)}" for example, words in samples)
        self._writer.add_text("validation/captions", f"<pre>{html.escape(text)}</pre>", row.update)  # not as Markdown

    def close(self) -> None:
        self._writer.close()


Journal = StageLog  # its released name
