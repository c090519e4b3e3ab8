"""Options that several verbs share, so that each is spelt and explained once."""

from typing import Annotated, Literal

import typer

ModelOption = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help="A model folder, a Hub id, or a bundled model: default, large or cross-entropy. Repeat for several.",
    ),
]
DeviceOption = Annotated[
    str, typer.Option("--device", metavar="auto|cpu|cuda|mps", help="Where the model runs. auto prefers a GPU.")
]
PrecisionOption = Annotated[
    Literal["auto", "fp32", "int8"],
    typer.Option("--precision", help="Of the CNN. auto is int8 on a CPU if the model is calibrated for it."),
]
BeamOption = Annotated[int, typer.Option("--beam", metavar="N", help="The width of beam search; 1 is greedy.")]
