"""Reading the small file beside a photo, which could be anything."""

from pathlib import Path

MAX_SIDECAR_BYTES = 16_000_000


def read_sidecar(sidecar: Path) -> bytes:
    """Nothing if it is missing. Raises ValueError for a folder, a huge file, or a pipe, which would never answer."""
    if not sidecar.exists():
        return b""
    if not sidecar.is_file() or sidecar.stat().st_size > MAX_SIDECAR_BYTES:
        raise ValueError(f"it is not a file of up to {MAX_SIDECAR_BYTES // 10**6} MB")
    return sidecar.read_bytes()
