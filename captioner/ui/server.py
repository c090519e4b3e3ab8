"""Starting Streamlit so that it keeps to this machine, whatever folder it is started from."""

import asyncio
import errno
import ipaddress
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st
from starlette.formparsers import MultiPartParser
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from streamlit import cli_util, config, net_util
from streamlit.web import bootstrap
from streamlit.web.server import server_util
from streamlit.web.server.starlette.starlette_server import UvicornRunner

from captioner.runtime.errors import OptionError
from captioner.runtime.progress import say

if TYPE_CHECKING:
    from captioner.ui.folder import Folder

MAX_UPLOAD_MB = 200
SETTINGS: dict[str, object] = {  # a test keeps .streamlit/config.toml equal to these
    "server.address": "127.0.0.1",
    "server.maxUploadSize": MAX_UPLOAD_MB,
    "server.fileWatcherType": "none",
    "server.showEmailPrompt": False,
    "runner.fastReruns": False,  # a page's reruns take turns, and one that is cut short passes its clicks on
    "runner.postScriptGC": False,  # it would walk all of torch's objects after every rerun
    "global.disableWidgetStateDuplicationWarning": True,  # turning a page from the keyboard sets it off
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "viewer",
    "client.showErrorDetails": "none",
    "theme.light.primaryColor": "#c2410c",
    "theme.light.backgroundColor": "#fcfbf9",
    "theme.light.secondaryBackgroundColor": "#f2efe9",
    "theme.dark.primaryColor": "#e2601f",
    "theme.dark.backgroundColor": "#151618",
    "theme.dark.secondaryBackgroundColor": "#232529",
}
_EXPIRY_CHECK_SECONDS = 60


def serve(
    sources: Sequence[str],
    device: str,
    host: str,
    port: int,
    *,
    open_browser: bool,
    folder: "Folder | None" = None,
    allow_remote: bool = False,
) -> None:
    """Serve the page until interrupted. A taken port or a bad model is reported before anything listens."""
    own_names = _own_names(host) if folder and not allow_remote else []
    _check_free(host, port)
    say("Loading the models…")
    from captioner.ui.models import load_models
    from captioner.ui.page import main

    models = load_models(tuple(sources), device)
    settings = SETTINGS | {"server.address": host, "server.port": port}
    settings |= {"logger.hideWelcomeMessage": True, "logger.level": "warning"}
    if not open_browser:
        settings["server.headless"] = True
    bootstrap.load_config_options(settings)
    app = st.App(partial(main, models, folder), **web_parts(folder, own_names))
    say(f"The app is at http://{_in_address(host)}:{port}. Press Ctrl+C to stop it.")
    with suppress(KeyboardInterrupt):
        UvicornRunner(app).run()


def web_parts(folder: "Folder | None" = None, only_names: Sequence[str] = ()) -> dict[str, Any]:
    """What `st.App` needs beside the page. With `only_names`, a request for any other host is refused."""
    from captioner.ui.routes import VisitorCookie, routes

    middleware = [Middleware(TrustedHostMiddleware, allowed_hosts=only_names or ["*"]), Middleware(VisitorCookie)]
    return {"routes": routes(folder), "middleware": middleware, "lifespan": _lifespan}


def keep_private() -> None:
    """Two things that Streamlit has no setting for."""
    MultiPartParser.spool_max_size = (MAX_UPLOAD_MB + 1) * 2**20  # else an upload over 1 MB goes through a file
    # It would ask a web service for this machine's public address whenever another site's page tries to connect.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]


@asynccontextmanager
async def _lifespan(_: object) -> AsyncIterator[None]:
    keep_private()
    if not config.get_option("server.headless"):
        cli_util.open_browser(server_util.get_url(server_util.get_display_address(config.get_option("server.address"))))
    expiry = asyncio.create_task(_expire_albums())
    yield
    expiry.cancel()


async def _expire_albums() -> None:
    """So that photos leave the memory even if nobody comes again."""
    from captioner.ui.visitors import VISITORS

    while True:
        await asyncio.sleep(_EXPIRY_CHECK_SECONDS)
        VISITORS.expire()


def _own_names(host: str) -> list[str]:
    """The names that a folder may be asked for by. Another site could point its own name at this machine."""
    with suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return ["localhost", "127.0.0.1", _in_address(host)]
    raise OptionError(
        f"On {host}, anyone who can reach this machine could see the folder's photos and rewrite their sidecars: "
        "there is no login. Leave out --host, or pass --allow-remote."
    )


def _in_address(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise OptionError(f"Port {port} is taken. Stop what is using it, or choose another with --port.") from None
        raise OptionError(f"Can't listen on {host}, port {port}: {error.strerror}. Check --host and --port.") from None
