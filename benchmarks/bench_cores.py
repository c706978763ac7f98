"""How embedding grows with cores, and with the input. Needs Linux, and no GPU.

feeding: the GPU's path from an NDJSON file to a features file, with the cache, but with a stand-in
    for the network. It has --sketches for each core, up to four
memory: the same for a tenth of --sketches and for all, and again with a worker killed
vgg: the tuned CPU path, and the share of its time for which it holds the interpreter's lock
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from .copies import STUDY, write_copies
from .measuring import measure_process, record, seconds

CORES = sorted(os.sched_getaffinity(0))
COUNTS = [2**power for power in range(len(CORES).bit_length())]
ROUNDS = 3
SAMPLES_A_SECOND = 500


def child(function: str, cores: int, *arguments: object) -> list[str]:
    """A command that calls one of these functions on some of the cores."""
    program = (
        f"import os, sys; os.sched_setaffinity(0, {CORES[:cores]});"
        f" import benchmarks.bench_cores as bench; bench.{function}(*sys.argv[1:])"
    )
    return [sys.executable, "-c", program, *map(str, arguments)]


def feed(source: str, out: str, kill_after: str = "") -> None:
    from sketches import write_features
    from vision import Encoder, networks

    def stand_in(images: np.ndarray, references: object) -> np.ndarray:
        return images.reshape(len(images), -1)[:, : 12 * 4096 : 12].astype(np.float32)

    def kill() -> None:
        workers = [p for p in psutil.Process().children() if "LokyProcess" in str(p.cmdline())]
        workers[0].kill()
        Path(f"{out}.killed").touch()

    networks._CPU_BATCH, networks.Recipe.network = networks._GPU_BATCH, lambda _: stand_in
    if kill_after:
        threading.Timer(float(kill_after), kill).start()
    write_features(source, out, Encoder("vgg16", None, __file__, "float16", "cpu"))


def run_feed(source: Path, cores: int, kill_after: object = "") -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        out = Path(folder, "features.npz")
        cost = measure_process(
            child("feed", cores, source, out, kill_after), SKETCHCOMM_CACHE=folder
        )
        assert Path(f"{out}.killed").exists() == bool(kill_after)
        with zipfile.ZipFile(out) as archive:
            return vars(cost) | {"checksum": sum(member.CRC for member in archive.infolist())}


def feeding(folder: Path, options: argparse.Namespace) -> dict[str, object]:
    """Whole processes, taking turns. Memory is not watched, since that takes a core's time."""
    sizes = {cores: options.sketches * min(cores, 4) for cores in COUNTS}
    for size in set(sizes.values()):
        write_copies(folder / f"{size}.ndjson", size, options.drawings)
    rates: dict[int, list[float]] = {cores: [] for cores in COUNTS}
    for cores in COUNTS * ROUNDS:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            command = child("feed", cores, folder / f"{sizes[cores]}.ndjson", f"{scratch}/f.npz")
            environment = os.environ | {"SKETCHCOMM_CACHE": scratch}
            taken = seconds(partial(subprocess.run, command, env=environment, check=True))
        rates[cores].append(sizes[cores] / taken)
    return {
        f"{cores} cores": {"per_second": found, "median": np.median(found)}
        for cores, found in rates.items()
    }


def memory(folder: Path, options: argparse.Namespace) -> dict[str, object]:
    figures = {}
    for count in (options.sketches, options.sketches // 10):
        source = write_copies(folder / "s.ndjson", count, options.drawings)
        figures[f"{count} sketches"] = whole = run_feed(source, len(CORES))
    figures["the tenth, with a worker killed"] = killed = run_feed(
        source, len(CORES), whole["seconds"] / 2
    )
    assert killed["checksum"] == whole["checksum"]
    return figures


def embed(weights: str, drawings: str, watched: str = "") -> None:
    """Print the tuned path's rate. If `watched`, first print a line when it is warm."""
    from sketches import embed_sketches, read_sketches
    from vision import Encoder

    encoder = Encoder("vgg16", weights=weights or None, device="cpu", cache=False)
    embed_sketches(list(islice(read_sketches(drawings), 2 * len(CORES))), encoder)
    files = sorted(Path(drawings).iterdir())[: 160 * len(CORES)] if not watched else [drawings]
    if watched:
        print(flush=True)
    print(len(files) / seconds(lambda: embed_sketches(files, encoder)))


def vgg(folder: Path, options: argparse.Namespace) -> dict[str, object]:
    given = options.weights, options.drawings
    rates = {
        f"{n} cores": float(subprocess.check_output(child("embed", n, *given))) for n in COUNTS
    }
    return {"per_second": rates, "share_with_the_lock": lock_share(folder, *given)}


def lock_share(folder: Path, weights: str, drawings: Path, duration: int = 20) -> float:
    """Of py-spy's looks at one busy core, those at which some thread held the lock."""
    source = write_copies(folder / "s.ndjson", 100_000, drawings)
    with subprocess.Popen(child("embed", 1, weights, source, "watched"), stdout=-1) as process:
        process.stdout.readline()
        time.sleep(5)
        settings = f"--gil --nonblocking -f raw -r {SAMPLES_A_SECOND} -d {duration} -o".split()
        spy = ["py-spy", "record", "-p", str(process.pid), *settings, folder / "stacks"]
        subprocess.run(spy, check=True, capture_output=True)
        process.kill()
    stacks = (folder / "stacks").read_text().splitlines()
    return sum(int(line.split()[-1]) for line in stacks) / (SAMPLES_A_SECOND * duration)


def main() -> None:
    parts = {part.__name__: part for part in (feeding, memory, vgg)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--sketches", type=int, default=100_000, help="each needs 30 kB of disk")
    parser.add_argument("--weights", default="")
    parser.add_argument("--drawings", type=Path, default=STUDY)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        record("cores", **{name: parts[name](Path(folder), options) for name in options.parts})


if __name__ == "__main__":
    main()
