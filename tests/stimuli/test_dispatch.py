import os
import re
import signal
import sys
import time
from ctypes.util import find_library
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from plumbing import InputError
from stimuli import RenderSettings, find_sources, render_mesh
from stimuli.layouts import Orientation
from stimuli.renders import dispatch
from stimuli.renders.settings import decode_png
from stimuli.renders.worker import Failure, Worker


@pytest.fixture
def meshes(tmp_path, write_obj):
    for name in "abcd":
        write_obj(tmp_path / f"{name}.obj", f"Kd 0.2 0.3 0.8\nmap_Kd {name}.png")
    for name in "abc":
        Image.new("RGB", (2, 2), "red").save(tmp_path / f"{name}.png")
    return tmp_path


def test_a_crash_and_a_hang_cost_only_their_own_meshes(meshes, render_folder, monkeypatch):
    class Unlucky(Worker):
        def __call__(self, job):
            hangs = job and job.source.name == "c"
            return Worker.__call__(replace(self, timeout=0.1) if hangs else self, job)

        def _render(self, job, studio):
            if job.source.name == "b":
                os.kill(os.getpid(), signal.SIGTERM)
            if job.source.name == "c":
                time.sleep(3600)
            render = super()._render(job, studio)
            unwanted = {"torch", "pyglet"} if sys.platform == "linux" else {"torch"}
            return Failure("it loaded too much") if unwanted & sys.modules.keys() else render

    monkeypatch.setattr(dispatch, "Worker", Unlucky)
    outcomes = render_folder(meshes, cache=False)
    assert outcomes["a"].pngs and outcomes["d"].pngs
    assert "crashed" in outcomes["b"].reason and "not done" in outcomes["c"].reason
    assert "OpenGL" not in sys.modules


def test_a_run_resumes_and_redoes_only_what_changed(meshes, render_folder, write_obj, monkeypatch):
    class Marking(Worker):
        def _render(self, job, studio):
            render = super()._render(job, studio)
            return render and replace(render, warnings=["made again"])

    write_obj(meshes / "e.obj")
    sources = find_sources(meshes).usable
    interrupted = dispatch.render_sources(sources, [Orientation()] * 5, RenderSettings())
    before = [next(interrupted) for _ in "abcd"]
    interrupted.close()
    Image.new("RGB", (2, 2), "green").save(meshes / "b.png")
    Image.new("RGB", (2, 2), "green").save(meshes / "d.png")  # was missing
    monkeypatch.setattr(dispatch, "Worker", Marking)
    after = render_folder(meshes)
    assert [name for name in after if after[name].warnings] == ["b", "d", "e"]
    assert after["a"] == before[0] and after["b"].pngs != before[1].pngs

    changed = render_folder(meshes, RenderSettings(size=96, views=3, grey=True))["a"]
    views = np.array([decode_png(png) for png in changed.pngs])
    assert views.shape == (3, 96, 96, 3) and (np.ptp(views, axis=3) == 0).all()
    assert len(set(changed.pngs)) == 3


def test_osmesa_takes_over_where_egl_fails(meshes, monkeypatch):
    if not find_library("OSMesa"):
        pytest.skip("needs OSMesa")
    expected = render_mesh(meshes / "a.obj").astype(int)
    monkeypatch.delenv("PYOPENGL_PLATFORM", raising=False)
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(meshes / "no-driver.json"))
    found = render_mesh(meshes / "a.obj")
    assert found.shape == (1, 448, 448, 3) and np.abs(found - expected).mean() < 1


@pytest.mark.skipif(sys.platform != "linux", reason="EGL is for Linux")
def test_without_opengl_the_message_names_a_package(meshes, render_folder, monkeypatch):
    monkeypatch.setenv("PYOPENGL_PLATFORM", "egl")
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(meshes / "no-driver.json"))
    with pytest.raises(InputError, match="apt install libegl1"):
        render_folder(meshes)


def test_a_mac_is_not_told_to_use_apt(meshes, render_folder, monkeypatch):
    monkeypatch.setenv("PYOPENGL_PLATFORM", "none")
    monkeypatch.setattr(dispatch, "sys", SimpleNamespace(platform="darwin"))
    with pytest.raises(InputError, match="macOS has it built in"):
        render_folder(meshes)


def test_a_cluster_gives_the_same_renders(meshes, render_folder, write):
    write(meshes / "broken.obj", "v 0 0 0")
    here = render_folder(meshes, cache=False)
    assert render_folder(meshes, cache=False, cluster="local") == here


@pytest.mark.skipif(sys.platform != "linux", reason="X11 is for Linux")
def test_rendering_needs_no_x11_library(meshes, render_folder, monkeypatch):
    class OnABareServer(Worker):
        def __call__(self, job):
            def refuse(event, arguments):
                if event == "ctypes.dlopen" and re.search("libX|xcb|GLX|libGL\\.", str(arguments)):
                    raise OSError("not installed")

            sys.addaudithook(refuse)
            return super().__call__(job)

    monkeypatch.setattr(dispatch, "Worker", OnABareServer)
    assert render_folder(meshes, cache=False)["a"].pngs
