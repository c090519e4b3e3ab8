"""The app on the loopback address, and Chromium to visit it with: for the screenshot, the benchmark and the tests."""

import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, BrowserContext, Locator, Page, sync_playwright

from scripts.loopback import free_port

PATIENCE = 300  # seconds; only a failure waits so long
_START_SECONDS = 300  # the first start downloads the encoder
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",  # a test card in place of the camera
]
_STILL = """const still = new CSSStyleSheet();
still.replaceSync(`* { animation: none !important; transition: none !important; caret-color: transparent !important }
  [data-testid=stStatusWidget] { display: none !important }`);
document.adoptedStyleSheets = [still];"""


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    path = find_chromium()
    if not path:
        raise RuntimeError("There is no chromium on PATH. On Debian: apt-get install chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=_FLAGS) as browser:
        yield browser


@contextmanager
def running_app(
    models: Sequence[str | Path] = (),
    folder: Path | None = None,
    *,
    arguments: Sequence[str] = (),
    program: Sequence[str] = ("-m", "captioner"),
) -> Iterator[str]:
    """Run `captioner app` in `folder`, and yield its address once it listens. `program` is what Python is to run."""
    port = free_port()
    command = [sys.executable, *program, "app", *arguments, "--no-browser", "--host=127.0.0.1", f"--port={port}"]
    with subprocess.Popen([*command, *(f"--model={model}" for model in models)], cwd=folder) as server:
        try:
            _wait_for(server, port)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def calm(visit: Page | BrowserContext) -> None:
    """For a busy machine: wait long, and draw no animations, which without a GPU take the CPU from the app."""
    visit.set_default_timeout(PATIENCE * 1000)
    visit.add_init_script(_STILL)


def upload(page: Page, paths: Sequence[Path]) -> None:
    page.get_by_test_id("stFileUploaderDropzoneInput").set_input_files(paths)


def card(page: Page, name: str) -> Locator:
    """A photo's card on the Caption tab."""
    return page.locator(".st-key-cards > *").filter(has=page.get_by_text(name, exact=True))


def caption_shown(page: Page, name: str) -> str:
    return card(page, name).locator("[data-stale=false] code").inner_text()


def box(page: Page, name: str) -> Locator:
    """Where a photo's caption is corrected."""
    return page.get_by_label(f"Caption of {name}", exact=True)


def _wait_for(server: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RuntimeError("The app didn't start; its own message is above.")
