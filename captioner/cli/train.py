"""`captioner train`"""

from typing import Annotated

import typer

from captioner.runtime.memory import keep_freed_memory
from captioner.runtime.progress import say


def train(
    recipe: Annotated[str, typer.Argument(help="A YAML file, or a bundled recipe such as finetune, flickr8k or coco.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as data.root=photos output=runs/first.")
    ] = None,
) -> None:
    """Train a model. The same command resumes a run that was stopped."""
    from captioner.data.images import tune_pillow
    from captioner.training.recipe_files import load_recipe

    settings = load_recipe(recipe, overrides or ())
    from captioner.training import train as training  # after the recipe, so that a mistake shows before torch loads

    keep_freed_memory()
    tune_pillow()
    try:
        training.train(settings)
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from here.")
        raise
