"""Settings, the cache and streaming."""

import itertools
import pickle
import subprocess
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from plumbing import InputError
from vision import Encoder, Features, embed_images, join_features, networks, tasks


@pytest.fixture
def cached(vgg19_file, tmp_path, monkeypatch):
    """An encoder with an empty cache."""
    monkeypatch.setenv("SKETCHCOMM_CACHE", str(tmp_path / "cache"))
    return Encoder(weights=vgg19_file, layer="pool3", device="cpu")


@pytest.fixture
def computed(monkeypatch):
    """The images that reach a network."""
    seen, run = [], tasks._run

    def noting(recipe, images, references):
        seen.extend(images)
        return run(recipe, images, references)

    monkeypatch.setattr(tasks, "_run", noting)
    return seen


def test_only_new_content_is_computed(cached, computed, scribble):
    first = cached.embed([scribble(0), scribble(1)])
    as_colour = np.dstack([scribble(1)] * 3)
    second = cached.embed([as_colour, scribble(2), scribble(0)])
    assert len(computed) == 3
    np.testing.assert_array_equal(second[[2, 0]], first)


@pytest.mark.parametrize(
    "change",
    [{"layer": "pool2"}, {"preprocessing": "authors"}, {"cache": False}],
)
def test_other_settings_do_not_use_the_cached_features(cached, computed, change):
    blank = np.full((224, 224), 255, np.uint8)
    cached.embed([blank])
    replace(cached, **change).embed([blank])
    assert len(computed) == 2


def test_an_interrupted_run_keeps_what_it_finished(cached, computed, scribble, monkeypatch):
    monkeypatch.setattr(networks, "_CPU_BATCH", 1)
    others = set(threading.enumerate())
    stream = cached.embed_stream(range(6), scribble)
    finished, _ = next(stream)
    stream.close()
    for thread in set(threading.enumerate()) - others:  # closing does not wait for them
        thread.join(60 if thread.name.startswith("ThreadPoolExecutor") else 0)
    computed.clear()
    cached.embed(map(scribble, finished))
    assert finished == [0]
    assert not computed


def test_a_cached_run_loads_no_network_library(cached, scribble, tmp_path):
    np.save(tmp_path / "image.npy", scribble(0))
    cached.embed([scribble(0)])
    (tmp_path / "encoder").write_bytes(pickle.dumps(cached))
    script = (
        "import pickle, sys, numpy as np\n"
        "pickle.load(open('encoder', 'rb')).embed([np.load('image.npy')])\n"
        "assert not {'torch', 'numba', 'timm'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_a_stream_reads_only_a_little_ahead(shallow, monkeypatch):
    monkeypatch.setattr(tasks, "count_threads", lambda: 2)
    endless = itertools.count()
    stream = shallow.embed_stream(endless, lambda _: np.full((8, 8), 255, np.uint8))
    batch, rows = next(stream)
    stream.close()
    assert batch == list(range(len(rows)))
    assert next(endless) <= 8 * len(batch)


def test_large_items_make_short_batches_and_all_threads_get_work():
    def sizes(n_items, held):
        load = tasks.image_load(SimpleNamespace(batch_size=48), lambda _: held)
        return [len(batch) for batch in tasks._share_out(range(n_items), 2, load)]

    assert sizes(106, held=0) == [48, 48, 5, 5]
    assert max(sizes(20, held=36_000_000)) == 1


def test_a_cluster_gives_the_same_features(scribble, tmp_path):
    for seed in range(3):
        Image.fromarray(scribble(seed)).save(tmp_path / f"{seed}.png")
    encoder = Encoder("vgg16", "pool2", cache=False)
    spread = embed_images(tmp_path, encoder, cluster="local")
    np.testing.assert_array_equal(spread.matrix, embed_images(tmp_path, encoder).matrix)
    assert spread.labels["id"].tolist() == ["0", "1", "2"]


def test_no_images_give_no_rows(shallow):
    assert shallow.embed([]).shape == (0, 128 * 56 * 56)


@pytest.mark.parametrize(
    "images",
    [
        [np.ones((9, 9))],
        [np.ones((9, 9, 4), np.uint8)],
        [np.ones((0, 9), np.uint8)],
        np.ones((9, 9), np.uint8),
        np.ones((9, 9, 3), np.uint8),
    ],
)
def test_arrays_that_are_not_images_are_refused(shallow, images):
    with pytest.raises(InputError, match="image"):
        shallow.embed(images)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "vgg16", "layer": "conv5_4"}, "conv5_3, pool5, fc6, fc7"),
        ({"precision": "half"}, "float32, float16, bfloat16"),
        ({"device": "tpu"}, "cpu, cuda, mps"),
        ({"preprocessing": "crop"}, "whole, authors"),
        ({"weights": "nowhere.pth"}, "no weights file at .*nowhere.pth"),
    ],
)
def test_bad_settings_lead_to_the_fix(settings, message):
    with pytest.raises(InputError, match=message):
        Encoder(**settings).embed([])


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_absent_device_is_refused_not_replaced(shallow, monkeypatch, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(InputError, match=f'device="{device}"'):
        replace(shallow, device=device).embed([])


def test_auto_takes_a_gpu_that_torch_finds(monkeypatch):
    monkeypatch.setattr(networks, "_may_have_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert (networks.choose_device("auto"), networks.choose_device("cpu")) == ("cuda", "cpu")


def test_auto_is_float16_for_vgg_on_cuda_and_mixes_with_float32(shallow):
    half, exact = replace(shallow, device="cuda").provenance, shallow.provenance
    assert (half["precision"], exact["precision"]) == ("float16", "float32")
    assert networks.choose_precision("resnet18", "cuda") == "float32"
    assert shallow.matching(half).provenance == exact
    with pytest.raises(InputError, match="precision float16"):
        replace(shallow, precision="float32").check_matches(half, "half.npz")

    def join(*provenances):
        ids = pd.DataFrame({"id": ["a"]})
        return join_features(Features(np.eye(1), ids, made) for made in provenances).provenance

    assert join(half, exact) == join(exact, half, exact) == half
    for others in (
        (exact | {"precision": "bfloat16"}, exact),
        (half | {"model": "x"}, exact | {"model": "x"}),
    ):
        with pytest.raises(InputError, match="precision"):
            join(*others)


def test_the_cache_gives_back_float16_features_exactly(cached, computed, scribble, monkeypatch):
    monkeypatch.setattr(networks, "_CPU_BATCH", 1)
    cached.embed([scribble(0)])
    half = replace(cached, precision="float16")
    np.testing.assert_array_equal(half.embed([scribble(0)]), half.embed([scribble(0)]))
    assert len(computed) == 2


def test_an_encoder_follows_a_files_provenance_unless_it_contradicts_it(shallow, vgg19_file):
    made = replace(shallow, preprocessing="authors").provenance
    assert Encoder(weights=vgg19_file).matching(made).provenance == made
    for contradiction in ({"model": "vgg16"}, {"layer": "fc6"}, {"preprocessing": "whole"}):
        with pytest.raises(InputError, match=r"old\.npz were made with"):
            Encoder(**contradiction).check_matches(made, "old.npz")
    with pytest.raises(InputError, match="weights="):
        Encoder().matching(made | {"model": "vgg16"})
