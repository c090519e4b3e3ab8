"""BLEU and speed on Multi30k: our translator, before and after reward training, and t5-small. See docs/translation.md.

python -m scripts.benchmarks.translation MULTI30K [--before RUN/stages/cross-entropy/model] [--split val]
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
import typer
from sacrebleu.metrics import BLEU

from captioner import Translator
from captioner.runtime.memory import keep_freed_memory

_LANGUAGES = ("de", "fr")


def main(
    data: Path,
    model: str = "translator",
    before: Annotated[Path | None, typer.Option(help="The same run's model before reward training.")] = None,
    split: Annotated[str, typer.Option(help="Use val while choosing settings, and test once.")] = "test",
    peer: Annotated[bool, typer.Option(help="Run t5-small too, which takes most of the time.")] = True,
) -> None:
    """Speed is in lines for each second of CPU time, on one thread and without loading."""
    torch.set_num_threads(1)
    keep_freed_memory()
    lines = {to: (data / f"{split}.{to}").read_text(encoding="utf-8").splitlines() for to in ("en", *_LANGUAGES)}
    ours = Translator.load(model, "cpu")
    systems: dict[str, Callable[[list[str], str], list[str]]] = {
        "Ours": ours.translate,
        "… greedy": partial(ours.translate, beam=1),
        "… from lower case without a full stop": lambda english, to: [
            f"{line}." for line in ours.translate([line.lower().rstrip(" .") for line in english], to)
        ],
    }
    if before:
        systems["… before reward training"] = Translator.load(before, "cpu").translate
    if peer:
        from scripts.t5 import T5

        systems["t5-small, greedy"] = T5().translate

    bleu = BLEU(lowercase=True)
    print("| System | German | French | Lines a second |\n|---|---|---|---|")
    for name, translate in systems.items():
        start = time.process_time()
        found = {to: translate(lines["en"], to) for to in _LANGUAGES}
        pace = len(lines["en"]) * len(_LANGUAGES) / (time.process_time() - start)
        scores = [f"{bleu.corpus_score(found[to], [lines[to]]).score:.1f}" for to in _LANGUAGES]
        print(f"| {name} | {' | '.join(scores)} | {pace:.0f} |", flush=True)
    print(f"\n{bleu.get_signature()}")


if __name__ == "__main__":
    typer.run(main)
