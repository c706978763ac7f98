import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """Other people's data, which is not part of the repository."""
    if not SHARED_DATA.is_dir():
        reason = "needs the reference data in ../shared/data"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED_DATA


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory):
    """One for the whole run, which its parallel workers share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def private_cache(common_folder):
    """Tests never touch the user's cache, but share one, so that study 1 is embedded once."""
    with pytest.MonkeyPatch.context() as patch:
        folder = os.environ.get("SKETCHCOMM_TEST_CACHE") or common_folder / "cache"
        patch.setenv("SKETCHCOMM_CACHE", str(folder))
        yield


@pytest.fixture(scope="session")
def study1_features(shared_data, common_folder):
    """VGG-16 fc6 of all 2,599 published drawings."""
    from sketches import embed_sketches
    from vision import Encoder

    with FileLock(common_folder / "study1.lock"):
        return embed_sketches(shared_data / "study1" / "svg", Encoder("vgg16"))


@pytest.fixture(scope="session")
def run_command():
    """Run the command line in a new process, as a user would."""

    def run(*arguments, succeeds=True, **options):
        command = [sys.executable, "-m", "sketchcomm", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert (done.returncode == 0) == succeeds, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        assert "fault in sketchcomm" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def demo_folder(common_folder, run_command):
    """What `sketchcomm demo` writes. Tests copy it, and leave it as it is."""
    folder = common_folder / "docs" / "demo"
    with FileLock(common_folder / "demo.lock"):
        if not folder.exists():
            run_command("demo", "--out", folder, "--model", "vgg16")
    return folder


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium: the one on PATH, or else the one that `make test` had Playwright fetch."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
            args=["--disable-gpu", "--disable-quic", "--disable-background-networking"],
        )
        yield chromium
        chromium.close()
