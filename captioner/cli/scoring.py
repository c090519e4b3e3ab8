"""The options, checks and tables that `evaluate` and `compare` share."""

import atexit
import functools
import gc
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from captioner.cli.options import BeamOption, DeviceOption
from captioner.decoding.options import DecodeOptions
from captioner.runtime import files
from captioner.runtime.errors import OutputError
from captioner.runtime.progress import counted, say

if TYPE_CHECKING:
    from captioner.metrics.alignment import Aligned
    from captioner.metrics.results import Difference, Evaluation

ReferencesOption = Annotated[
    Path, typer.Option(metavar="FILE", help="Human captions: a caption file, or a data set's folder.")
]
SplitOption = Annotated[
    str | None, typer.Option(metavar="train|val|test", help="Score only this split of the references.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]
OfficialOption = Annotated[
    bool, typer.Option("--official", help="Run pycocoevalcap's own scorers, and add METEOR. Needs Java.")
]
TimeoutOption = Annotated[
    float, typer.Option(min=0, max=10**6, metavar="SECONDS", help="The time that each run of Java may take.")
]
ResamplesOption = Annotated[int, typer.Option(min=100, max=100_000, metavar="N", help="Bootstrap resamples.")]
SeedOption = Annotated[int, typer.Option(min=0, metavar="N", help="The seed of the bootstrap.")]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The encoding of files that aren't UTF-8, such as shift_jis.")
]


@dataclass(frozen=True)
class SharedOptions:
    beam: BeamOption = DecodeOptions().beam
    device: DeviceOption = "auto"
    split: SplitOption = None
    as_json: JsonOption = False
    official: OfficialOption = False
    timeout: TimeoutOption = 1800
    resamples: ResamplesOption = 1000
    seed: SeedOption = 0
    encoding: EncodingOption = None


def with_shared_options(verb: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of `SharedOptions` as the verb's own parameters, and hand them to it as `options`."""
    shared = inspect.signature(SharedOptions).parameters
    own = [parameter for name, parameter in inspect.signature(verb).parameters.items() if name != "options"]
    signature = inspect.Signature([*own, *shared.values()])

    @functools.wraps(verb)
    def command(*arguments: object, **keywords: object) -> None:
        given = signature.bind(*arguments, **keywords).arguments
        options = SharedOptions(**{name: given.pop(name) for name in shared if name in given})
        verb(**given, options=options)

    command.__signature__ = signature  # type: ignore[attr-defined]
    return command


def prepare(options: SharedOptions) -> None:
    """Set the process up for scoring, and fail now if Java will be missed."""
    collect_garbage_rarely()
    if options.official:
        from captioner.metrics.java import check_java

        check_java(options.timeout)


def score(aligned: "Aligned", options: SharedOptions) -> "Evaluation":
    """Score every system, and say the notes, which include those on what was left out."""
    from captioner import metrics

    result = metrics.evaluate(
        aligned.systems,
        aligned.references,
        official=options.official,
        resamples=options.resamples,
        seed=options.seed,
        timeout=options.timeout,
    )
    result = replace(result, notes=[*aligned.notes, *result.notes])
    for note in result.notes:
        say(note)
    return result


def collect_garbage_rarely() -> None:
    """Scoring makes many small lists and no cycles. Searching them, and again at exit, takes a sixth of a run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def check_writable(path: Path, option: str) -> None:
    """Fail before the slow work whose result goes to `path`."""
    if path.is_dir():
        raise OutputError(f"{path} is a folder; give {option} the name of a file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        files.check_writable(path.parent)
    except OSError as error:
        raise OutputError(f"can't write {path}: {error.strerror}; give {option} another place") from error


def print_tables(evaluation: "Evaluation") -> None:
    tables = [_scores(evaluation), *map(_pair, evaluation.pairs), f"Signature: {evaluation.signature}"]
    encoding = sys.stdout.encoding or "utf-8"  # which may lack the letters of a file's name
    print("\n\n".join(tables).encode(encoding, "replace").decode(encoding))


def _scores(evaluation: "Evaluation") -> str:
    from captioner.metrics.results import TITLES

    systems = evaluation.systems
    rows = [[counted(evaluation.images, "image"), *(system.name for system in systems)]]
    for metric in systems[0].scores:
        rows.append([TITLES[metric], *("{:.3f} [{:.3f}, {:.3f}]".format(*s.scores[metric]) for s in systems)])
    wordings = [system.wording.formatted() for system in systems]
    rows += [[title, *(wording[title] for wording in wordings)] for title in wordings[0]]
    return f"{_table(rows)}\nBrackets hold 95% bootstrap intervals."


def _pair(differences: "Sequence[Difference]") -> str:
    from captioner.metrics.results import TITLES

    rows = [[f"{differences[0].second} minus {differences[0].first}", "Difference", "p", "Higher"]]
    for one in differences:
        change = "{:+.3f} [{:+.3f}, {:+.3f}]".format(*one.change)
        rows.append([TITLES[one.metric], change, f"{one.p_value:.2g}", one.winner or "(not significant)"])
    return _table(rows)


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
