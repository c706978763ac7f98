"""`sketchcomm stimuli` on generated chairs, beside the script that people usually write.

By default the script runs on a sample, and its time for each mesh is scaled up. With --full it runs
on all 500, and the command also runs on 3,096, the size of the published study.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from .measuring import Cost, measure_command, measure_process, record

N_MESHES, N_SAMPLE, N_PUBLISHED = 500, 64, 3096


def usual_script(meshes: Path, out: Path) -> None:
    """trimesh.load, a new renderer for each mesh (at only 224 px), and stock torchvision."""
    from .peers import torchvision_embedder

    embed = torchvision_embedder()  # before Mesa, which torchvision cannot follow
    os.environ["PYOPENGL_PLATFORM"] = "egl"
    import numpy as np
    import pyrender
    import trimesh
    from PIL import Image
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    pose = trimesh.transformations.euler_matrix(-0.35, 0.52, 0)
    pose[:3, 3] = 2.5 * pose[:3, 2]
    out.mkdir()
    start, images = time.perf_counter(), []
    for path in sorted(meshes.glob("*.obj")):
        loaded = trimesh.load(path, force="scene")
        loaded.apply_translation(-loaded.centroid)
        loaded.apply_scale(1 / loaded.scale)
        scene = pyrender.Scene.from_trimesh_scene(loaded, ambient_light=[0.3] * 3)
        scene.add(pyrender.PerspectiveCamera(0.42), pose=pose)
        scene.add(pyrender.DirectionalLight(intensity=3), pose=pose)
        renderer = pyrender.OffscreenRenderer(224, 224)
        images.append(np.array(renderer.render(scene)[0]))
        renderer.delete()
        Image.fromarray(images[-1]).save(out / f"{path.stem}.png")
    rendered = time.perf_counter()
    features = embed(images)
    stages = {"rendering": rendered - start, "embedding": time.perf_counter() - rendered}
    (out / "stages.json").write_text(json.dumps(stages))
    KMeans(len(images) // 18, n_init=10).fit(PCA(50).fit_transform(features))


def _run_ours(meshes: Path) -> Cost:
    """With a cache beside the meshes, which is empty the first time."""
    arguments = ("stimuli", meshes, "--out", f"{meshes}-ours", "--model", "vgg16")
    return measure_command(*arguments, SKETCHCOMM_CACHE=f"{meshes}-cache")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--usual-script", nargs=2, type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.usual_script:
        return usual_script(*arguments.usual_script)
    from stimuli import generate_chairs

    n_sample = N_MESHES if arguments.full else N_SAMPLE
    with tempfile.TemporaryDirectory() as name:
        chairs, sample, out, large = (Path(name) / n for n in ("chairs", "sample", "out", "large"))
        generate_chairs(chairs, N_MESHES)
        generate_chairs(sample, n_sample)
        usual = measure_process(
            [sys.executable, "-m", __spec__.name, "--usual-script", sample, out]
        )
        stages = json.loads((out / "stages.json").read_text())
        usual_seconds = usual.seconds + sum(stages.values()) * (N_MESHES / n_sample - 1)
        ours = _run_ours(chairs)
        record(
            "stimuli",
            meshes=N_MESHES,
            usual_script_sample=n_sample,
            usual_script_ms_per_mesh={stage: 1e3 * s / n_sample for stage, s in stages.items()},
            usual_script_seconds=usual_seconds,
            seconds=ours.seconds,
            ratio=usual_seconds / ours.seconds,
            peak_mb=ours.peak_mb,
            seconds_again_from_cache=_run_ours(chairs).seconds,
        )
        if arguments.full:
            generate_chairs(large, N_PUBLISHED)
            cost = _run_ours(large)
            record("stimuli_full", meshes=N_PUBLISHED, seconds=cost.seconds, peak_mb=cost.peak_mb)


if __name__ == "__main__":
    main()
