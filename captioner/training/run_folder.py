"""A run's folder: what lies where, who may write there, and whether a recipe may go on in it."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from torch import Tensor

from captioner.runtime.errors import TrainingError
from captioner.runtime.files import atomic_file, atomic_folder
from captioner.training.checkpoint import Progress, read_progress, save_checkpoint
from captioner.training.recipe import INITIAL, MODEL_KEYS, Recipe

# These say where and how a run works, not what it learns. The data is compared by its fingerprint instead.
_FREE_KEYS = ("output", "device", "precision", "checkpoint_seconds", "data.root", "data.images", "encoder.weights")
_RECIPE_FILE = "run-recipe.yaml"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = path / "checkpoint.safetensors"
        self.final_model = path / "model"
        self._lock = FileLock(path / ".lock")

    def stage_model(self, stage: str) -> Path:
        return self.path / INITIAL if stage == INITIAL else self.path / "stages" / stage / "model"

    def curves(self, stage: str) -> Path:
        return self.path / "tensorboard" / stage

    def claim(self, recipe: Recipe) -> Progress | None:
        """Lock the folder, and return the progress of the run in it, if there is one."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
        except Timeout:
            raise TrainingError(
                f"Another run is training in {self.path}. Wait for it, or choose another output."
            ) from None
        except OSError as error:
            raise TrainingError(
                f"output: {self.path} can't be written ({error.strerror}). Choose another folder."
            ) from None
        if not self.checkpoint.exists():
            if self.final_model.exists() or (self.path / "stages").exists():
                raise TrainingError(
                    f"{self.path} holds a model but no checkpoint to go on from. Choose another output."
                )
            return None
        progress = read_progress(self.checkpoint)
        if changes := list(_changes(progress.recipe, recipe)):
            raise TrainingError(
                f"{self.path} holds a run of another recipe: {'; '.join(changes)}. Undo that, or choose another "
                f"output. To go on with the run as it began, give {self.path / _RECIPE_FILE} as the recipe."
            )
        return progress

    def release(self) -> None:
        self._lock.release()

    def save(self, progress: Progress, tensors: dict[str, Tensor]) -> None:
        """The checkpoint, and readable copies of its recipe and history."""
        save_checkpoint(self.checkpoint, progress, tensors)
        history = json.dumps([row.model_dump() for row in progress.history], indent=1)
        for name, text in (
            ("history.json", history),
            (_RECIPE_FILE, yaml.safe_dump(progress.recipe, sort_keys=False)),
        ):
            with atomic_file(self.path / name) as temporary:
                temporary.write_text(text, encoding="utf-8")

    def publish(self, stage: str) -> None:
        with atomic_folder(self.final_model) as temporary:
            shutil.copytree(self.stage_model(stage), temporary, dirs_exist_ok=True)


def recipe_fields(recipe: Recipe) -> dict[str, Any]:
    unused = MODEL_KEYS if recipe.start_from else None
    return recipe.model_dump(mode="json", exclude=unused)


def _changes(stored: dict[str, Any], recipe: Recipe) -> Iterator[str]:
    # Validating the stored recipe fills in the keys that a later release added.
    before, now = (dict(_flatten(recipe_fields(side))) for side in (Recipe.model_validate(stored), recipe))
    for key in before | now:
        if key not in _FREE_KEYS and before.get(key) != now.get(key):
            yield f"{key} was {before.get(key)} and is now {now.get(key)}"


def _flatten(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for name, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten(child, f"{key}.{name}" if key else str(name))
    else:
        yield key, value
