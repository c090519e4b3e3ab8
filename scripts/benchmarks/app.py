"""What the app adds to the API's work, and whether visitors who come at once each get their own captions."""

import io
import shutil
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page

from captioner.ui.models import AppModel, load_models
from captioner.ui.photos import AlbumPhoto, Choice
from captioner.ui.sidebar import beam_options
from captioner.ui.widgets import PAGE_SIZE
from scripts.benchmarks.timing import Comparison, Figure, compare, seconds_of
from scripts.browser import PATIENCE, caption_shown, chromium, find_chromium, running_app, upload

VISITORS = 8
PHOTOS_EACH = 4
PHONE_SIZE = (4032, 3024)
LARGE_FOLDER, SMALL_FOLDER = 5000, 50


def measure(data: Path, rounds: int) -> list[Comparison | Figure]:
    model = load_models(("default",), "auto")["default"]
    paths = sorted((data / "photos").glob("*.jpg"))
    return [
        _warm_caption("App: a warm caption, COCO photo", model, [path.read_bytes() for path in paths], rounds),
        _warm_caption("App: a warm caption, 12 megapixels", model, [_enlarged(path) for path in paths[:8]], rounds),
        Figure(f"App: {VISITORS} visitors at once", _crowd(model, paths) if find_chromium() else "needs chromium"),
        *(_first_page(paths, rounds) if find_chromium() else [Figure("App: a folder's first page", "needs chromium")]),
    ]


def _warm_caption(name: str, model: AppModel, photos: list[bytes], rounds: int) -> Comparison:
    """From an upload's bytes to its preview, caption and runners-up. The models are loaded; the photo is new."""
    choice = Choice(model, beam_options())

    def in_app() -> None:
        for content in photos:
            choice.caption_together([AlbumPhoto.read("photo.jpg", content, model.image_size)])

    def by_api() -> None:
        for content in photos:
            model.caption(content)

    model.caption(photos[0])
    return compare(name, in_app, by_api, against="`Captioner.caption`", items=len(photos), rounds=rounds)


def _first_page(paths: list[Path], rounds: int) -> list[Comparison]:
    """Until a folder's first photos show with their captions. No photo has a sidecar, and each round starts afresh."""
    large, against = f"App: the first page of {LARGE_FOLDER:,} photos", f"{SMALL_FOLDER} photos"
    from_command = Comparison(f"{large}, from the command", against, 1, [], [])
    from_visit = Comparison(f"{large}, from opening the address", against, 1, [], [])
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folders = [_folder_of(paths, count, Path(scratch)) for count in (LARGE_FOLDER, SMALL_FOLDER)]
        for _ in range(rounds):
            for folder, totals, visits in zip(
                folders, (from_command.ours, from_command.theirs), (from_visit.ours, from_visit.theirs), strict=True
            ):
                start = time.perf_counter()
                with running_app(arguments=[str(folder)]) as address, browser.new_page() as page:
                    visits.append(seconds_of(partial(_see_tiles, page, address)))
                    totals.append(time.perf_counter() - start)
    return [from_command, from_visit]


def _folder_of(paths: list[Path], count: int, parent: Path) -> Path:
    folder = parent / str(count)
    folder.mkdir()
    for number, path in enumerate(islice(cycle(paths), count)):
        shutil.copyfile(path, folder / f"{number:05}.jpg")
    return folder


def _see_tiles(page: Page, address: str) -> None:
    page.set_default_timeout(PATIENCE * 1000)
    page.goto(address)
    page.locator(".tile textarea:not(:empty)").nth(PAGE_SIZE - 1).wait_for()
    page.wait_for_function("[...document.images].every(image => image.naturalWidth)")


def _enlarged(path: Path) -> bytes:
    file = io.BytesIO()
    Image.open(path).resize(PHONE_SIZE).save(file, "JPEG", quality=92)
    return file.getvalue()


def _crowd(model: AppModel, paths: list[Path]) -> str:
    """Separate browser sessions upload different photos, none waiting for another's captions."""
    shares = [paths[visitor::VISITORS][:PHOTOS_EACH] for visitor in range(VISITORS)]
    expected = [{path.name: model.caption(path, sentence=True).text for path in share} for share in shares]
    with running_app() as address, chromium() as browser:
        pages = [browser.new_page() for _ in shares]
        for page in pages:
            page.set_default_timeout(PATIENCE * 1000)
            page.goto(address)
            page.locator(".facts").first.wait_for()
        start = time.perf_counter()
        for page, share in zip(pages, shares, strict=True):
            upload(page, share)
        seen = [{name: caption_shown(page, name) for name in own} for page, own in zip(pages, expected, strict=True)]
        seconds = time.perf_counter() - start
        right = 0
        for page, captions, own in zip(pages, seen, expected, strict=True):
            page.locator("[data-test-script-state=notRunning]").wait_for()
            right += captions == own and sorted(page.locator(".name").all_inner_texts()) == sorted(own)
    return f"{right} of {VISITORS} saw just their own photos, with the API's captions, in {seconds:.1f} s"
