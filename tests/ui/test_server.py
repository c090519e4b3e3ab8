import json
import shutil
import socket
import tomllib
from functools import partial
from unittest.mock import Mock

import pytest
from starlette.formparsers import MultiPartParser
from streamlit import net_util
from streamlit.web.server.server_util import is_url_from_allowed_origins

from captioner.runtime.errors import ModelError, OptionError
from captioner.ui import server
from tests.ui.visitor import ROOT, open_folder


def flattened(table, prefix=""):
    for key, value in table.items():
        yield from flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def test_both_ways_of_starting_have_the_same_private_settings():
    settings = dict(flattened(tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())))
    assert settings == server.SETTINGS
    assert settings["server.address"] == "127.0.0.1" and settings["browser.gatherUsageStats"] is False


def test_a_taken_port_is_named_before_any_model_loads():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(OptionError, match=f"Port {port} is taken.*--port"):
            server.serve(["no such model"], "cpu", "127.0.0.1", port, open_browser=False)


def test_an_encoder_that_cannot_be_downloaded_is_reported_at_the_start(tiny_model, tmp_path, monkeypatch):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    config["encoder"]["weights"] = None
    (model / "config.json").write_text(json.dumps(config))
    monkeypatch.setenv("CAPTIONER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=ConnectionError("no route")))
    monkeypatch.setattr(server, "UvicornRunner", Mock(side_effect=AssertionError("it started")))
    with pytest.raises(ModelError, match=r"(?s)encoder.*no route"):
        server.serve([str(model)], "cpu", "127.0.0.1", 0, open_browser=False)


def test_the_page_looks_up_no_address_and_spools_no_upload(start_with, tiny_model, monkeypatch):
    look_up = Mock(return_value=None)
    monkeypatch.setattr(net_util, "get_external_ip", look_up)
    monkeypatch.setattr(net_util, "get_internal_ip", lambda: "127.0.0.1")
    monkeypatch.setattr(MultiPartParser, "spool_max_size", 1)
    start_with(tiny_model)
    assert not is_url_from_allowed_origins("http://another.invalid")
    assert not look_up.called
    assert MultiPartParser.spool_max_size > server.SETTINGS["server.maxUploadSize"] * 2**20


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "a-name.invalid"])
def test_a_folder_is_served_beyond_this_machine_only_when_that_is_allowed(root, host, monkeypatch):
    monkeypatch.setattr(server, "_check_free", Mock())  # nothing listens, and no name is looked up
    start = partial(server.serve, ["no such model"], "cpu", host, 8501, open_browser=False, folder=open_folder(root))
    with pytest.raises(OptionError, match="--allow-remote"):
        start()
    with pytest.raises(ModelError):
        start(allow_remote=True)
