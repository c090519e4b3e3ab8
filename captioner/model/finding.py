"""Which folder on this machine a model's name stands for. It needs no torch, so a cluster's command can ask too."""

from collections.abc import Sequence
from pathlib import Path

from captioner.runtime.files import whole_folder

BUNDLED_FOLDER = Path(__file__).parent.parent / "pretrained"
BUNDLED_NAMES = ("default", "cross-entropy", "large")
CONFIG_FILE = "config.json"

# These outrank a folder of the same name. No newer name may, or it would hide a model that a user already has.
_RESERVED_NAMES = ("default", "cross-entropy")


def local_model(source: str | Path, bundled: Sequence[str] = BUNDLED_NAMES) -> Path | None:
    """A model folder, a training run's, or one of the `bundled`."""
    folder = Path(source).expanduser()
    own = [] if source in _RESERVED_NAMES and source in bundled else [folder, folder / "model"]
    candidates = [*map(whole_folder, own), *([BUNDLED_FOLDER / source] if source in bundled else [])]
    return next((candidate for candidate in candidates if (candidate / CONFIG_FILE).is_file()), None)
