"""Where results go: standard output, one file, or a sidecar beside each photo."""

from captioner.inference.writers.base import CaptionKept, SidecarError, Writer
from captioner.inference.writers.destination import Destination

__all__ = ["CaptionKept", "Destination", "SidecarError", "Writer"]
