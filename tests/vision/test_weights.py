import hashlib
import os
import pickle
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from plumbing import InputError
from vision import Encoder, weights


@pytest.fixture(scope="module")
def convolutions(stock_vgg19):
    return {k: v for k, v in stock_vgg19.state_dict().items() if k.startswith("features")}


def test_every_way_of_saving_gives_the_same_features(shallow, convolutions, scribble, tmp_path):
    save_file(convolutions, tmp_path / "plain.safetensors")
    save_file({k: v.double() for k, v in convolutions.items()}, tmp_path / "no-extension")
    wrapped = {"epoch": 3, "state_dict": {f"module.{k}": v for k, v in convolutions.items()}}
    torch.save(wrapped, tmp_path / "checkpoint.pt")
    expected = shallow.embed([scribble(0)])
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(replace(shallow, weights=path).embed([scribble(0)]), expected)
        path.unlink()


def test_torchs_old_format_is_read_if_torch_can_do_so_safely(
    shallow, convolutions, scribble, tmp_path
):
    torch.save(convolutions, path := tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    old, images = replace(shallow, weights=path), [scribble(0)]
    try:
        torch.load(path, weights_only=True)
    except pickle.UnpicklingError:
        with pytest.raises(InputError, match="cannot read its old one safely"):
            old.embed(images)
    else:
        np.testing.assert_array_equal(old.embed(images), shallow.embed(images))


def test_weights_of_the_other_vgg_are_refused(shallow, scribble):
    with pytest.raises(InputError, match=r"does not hold vgg16's weights.*model="):
        replace(shallow, model="vgg16").embed([scribble(0)])


def test_weights_that_give_nan_are_refused(shallow, convolutions, scribble, tmp_path):
    broken = convolutions | {"features.2.bias": torch.full((64,), torch.nan)}
    save_file(broken, tmp_path / "nan.safetensors")
    with pytest.raises(InputError, match="not finite"):
        replace(shallow, weights=tmp_path / "nan.safetensors").embed([scribble(0)])


def test_a_pickle_is_not_run(tmp_path, scribble):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"features.0.weight": MakesAFolder()}, tmp_path / "model.pth")
    with pytest.raises(InputError, match=r"model\.pth cannot be read as weights"):
        Encoder(weights=tmp_path / "model.pth").embed([scribble(0)])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"<html>", b"\xff\0\0\0\0\0\0\0{", b"PK\x03\x04cut"])
def test_damaged_files_are_named(tmp_path, scribble, content):
    (tmp_path / "bad.bin").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.bin cannot be read"):
        Encoder(weights=tmp_path / "bad.bin").embed([scribble(0)])


def test_a_file_is_hashed_again_only_when_it_changes(tmp_path, monkeypatch):
    path = tmp_path / "weights"
    path.write_bytes(b"one")
    assert weights.hash_weights(path, remember=True) == hashlib.sha256(b"one").hexdigest()
    path.write_bytes(b"another")
    digest = weights.hash_weights(path, remember=True)
    assert digest == hashlib.sha256(b"another").hexdigest()
    weights._hash_once.cache_clear()
    monkeypatch.delattr(weights, "hash_input")
    assert weights.hash_weights(path, remember=True) == digest


class FlakyHub(BaseHTTPRequestHandler):
    """Has one file, with no safetensors beside it, and fails the first request."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        found = self.path.endswith("/pytorch_model.bin")
        self.send_response(
            404 if not found else 200 if self.server.asked.count(self.path) > 1 else 503
        )
        headers = {
            "X-Repo-Commit": "a" * 40,
            "ETag": '"e"',
            "Content-Length": "7" if found else "0",
        }
        for header in (headers | ({} if found else {"X-Error-Code": "EntryNotFound"})).items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"weights")


def test_the_hubs_client_retries_and_finds_the_file_that_timm_names(tmp_path):
    script = (
        "import vision\n"
        "print(vision.Encoder('test_vit').provenance['weights'])\n"
        "try: vision.Encoder().provenance\n"
        "except vision.MissingWeights as error: print(error)"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), FlakyHub) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": "1500000000",  # as some mirrors ask
            "NO_PROXY": "127.0.0.1",
        }
        printed = subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | hub, text=True
        )
        server.shutdown()
    assert printed.startswith(hashlib.sha256(b"weights").hexdigest())
    assert all(words in printed for words in ("vgg19", "`weights=`", 'model="vgg16"'))
