"""The one way from a file to upright RGB pixels, shared by training, the command line and the app."""

import functools
import io
import os
import stat
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from captioner.data.colour import to_rgb, to_srgb
from captioner.runtime.errors import ImageError

ImageSource = str | os.PathLike[str] | bytes | Image.Image

MAX_PIXELS = 260_000_000
MAX_SIDE = 1_000_000
_TOO_LARGE = f"it is over the limit of {MAX_PIXELS // 10**6} megapixels, or {MAX_SIDE:,} pixels a side; scale it down"

# Picture formats only: Pillow would also hand PostScript to Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")

Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit would refuse a 200-megapixel phone photo
Image.core.set_block_size(64 * 2**20)  # glibc keeps blocks under 32 MB with the thread that freed them
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # such a file gets an ImageError instead
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")  # damaged metadata


def open_image(source: ImageSource, at_least: int | None = None) -> Image.Image:
    """The picture, upright and in RGB. With `at_least` it may come smaller, but with neither side below that."""
    with _decoded(source, at_least) as image:
        return image


def load_pixels(source: ImageSource, size: int) -> NDArray[np.uint8]:
    """The whole picture, never cropped, as `[size, size, 3]`."""
    with _decoded(source, at_least=2 * size) as image:  # the margin leaves the last halving to the better filter
        return np.array(image.resize((size, size), Image.Resampling.BICUBIC))


class _PixelBudget:
    """Makes threads take turns when their pictures are large, so that memory doesn't grow with their number."""

    def __init__(self, pixels: int) -> None:
        self._total = self._free = pixels
        self._changed = threading.Condition()

    @contextmanager
    def hold(self, pixels: int) -> Iterator[None]:
        share = min(pixels, self._total)
        with self._changed:
            self._changed.wait_for(lambda: self._free >= share)
            self._free -= share
        try:
            yield
        finally:
            with self._changed:
                self._free += share
                self._changed.notify_all()


_budget = _PixelBudget(50_000_000)
_shared_file = threading.Lock()


@contextmanager
def _decoded(source: ImageSource, at_least: int | None) -> Iterator[Image.Image]:
    with _explained(source), _opened(source) as image:
        pixels = image.width * image.height
        if pixels > MAX_PIXELS or max(image.size) > MAX_SIDE:
            raise ValueError(_TOO_LARGE)
        if not pixels:
            raise ValueError("it has no pixels")
        if at_least and image is not source and isinstance(image, JpegImageFile):
            image.draft(None, (at_least, at_least))
            if not image.info.get("progressive"):  # a progressive JPEG is held whole even when drafted
                pixels = image.width * image.height
        with _budget.hold(pixels):
            upright = to_rgb(_upright(image.copy() if image is source else image))
            factor = min(upright.size) // at_least if at_least else 1
            try:
                yield to_srgb(upright.reduce(factor) if factor > 1 else upright)
            finally:
                del image, upright  # free the memory before the next thread is let in


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # damaged EXIF fails in many ways, and none of them spoils the picture
        ImageOps.exif_transpose(image, in_place=True)
    return image


@contextmanager
def _opened(source: ImageSource) -> Iterator[Image.Image]:
    """The image with only its header read, or the caller's own."""
    if isinstance(source, JpegImageFile) and source.tile and source.fp and source.tell() == 0:
        # Not decoded yet: a second reader can use `draft`, as for a path, without changing the caller's image.
        with _shared_file:
            source.fp.seek(0)
            source = source.fp.read()
    if isinstance(source, Image.Image):
        yield source
    elif isinstance(source, bytes):
        yield _identify(io.BytesIO(source))
    else:
        if not stat.S_ISREG(Path(source).stat().st_mode):
            raise ValueError("it is not a file")
        with Path(source).open("rb") as file:
            yield _identify(file)


def _identify(file: BinaryIO) -> Image.Image:
    """Open by content, whatever the extension says."""
    with suppress(UnidentifiedImageError):
        return Image.open(file, formats=_FORMATS)
    file.seek(0)
    start = file.read(64)
    if start[4:8] == b"ftyp":
        _register_heif()
        with suppress(UnidentifiedImageError):
            return Image.open(file, formats=["HEIF"])
    if not start:
        raise ValueError("the file is empty")
    if start.lstrip().startswith(b"<"):
        raise ValueError("it holds HTML or XML, not a photo; download it again")
    raise ValueError("it is damaged, or not a JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP or GIF image")


@functools.cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


@contextmanager
def _explained(source: ImageSource) -> Iterator[None]:
    """Turn any failure into an ImageError: decoders raise all kinds of exception on a damaged file."""
    try:
        yield
    except Exception as error:
        raise ImageError(f"can't read {_name(source)}: {_reason(error)}") from error


def _name(source: ImageSource) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return str(getattr(source, "filename", "") or "the image")


def _reason(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return _TOO_LARGE
    if "truncated" in str(error).lower():
        return "the file is cut off; copy or download it again"
    if isinstance(error, OSError):  # a decoder's has no error number
        return error.strerror or f"it is damaged or cut off ({error})"
    return str(error).strip() or type(error).__name__
