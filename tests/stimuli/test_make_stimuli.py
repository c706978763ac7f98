import json
import shutil

import numpy as np
import pandas as pd
import pytest
import trimesh
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from experiments.analyses.stimuli import make_stimuli
from plumbing import InputError
from stimuli import generate_chairs
from vision import Encoder, load_features

ENCODER = Encoder("vgg16")
ODD_NAME = "<b>=odd|name"


@pytest.fixture(scope="module")
def chairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "meshes"
    return folder, {chair.name: chair for chair in generate_chairs(folder, 48)}


@pytest.fixture(scope="module")
def out(chairs, run_command):
    """The command's output for 48 chairs, twins of 12, a broken mesh and a lost texture."""
    folder = chairs[0]
    rng = np.random.default_rng(0)
    for name in list(chairs[1])[:12]:
        twin = trimesh.load_mesh(folder / f"{name}.obj", skip_materials=True)
        if name.endswith("01"):
            shutil.copy(folder / f"{name}.obj", folder / f"{name}_twin.obj")
        else:  # grey, in other units, a little wider and a little dented
            dents = rng.normal(0, 0.001, twin.vertices.shape)
            vertices = (twin.vertices + dents) * [101, 100, 100]
            trimesh.Trimesh(vertices, twin.faces).export(folder / f"{name}_twin.ply")
    (folder / f"{ODD_NAME}.obj").write_text("nonsense")
    with (folder / "stool12.mtl").open("a") as library:
        library.write("map_Kd gone.png\n")
    done = run_command("stimuli", folder, "--out", folder.parent / "out", "--model", "vgg16")
    assert ODD_NAME in done.stderr and "gone.png is missing" in done.stderr
    return folder.parent / "out"


@pytest.fixture
def pictures(out, tmp_path):
    for number in range(1, 6):
        for family in ("dining", "armchair"):
            shutil.copy(out / "images" / f"{family}{number:02d}.png", tmp_path)
    return tmp_path


def test_clusters_are_the_families(chairs, out):
    objects = pd.read_csv(out / "objects.csv")
    originals = objects[objects["object"].isin(chairs[1])]
    families = [chairs[1][name].family for name in originals["object"]]
    features = load_features(out / "features.npz")
    assert list(features.labels["id"]) == list(objects["object"])
    assert adjusted_rand_score(families, originals["cluster"]) >= 0.8


def test_twins_are_found_and_kept_apart(out):
    objects = pd.read_csv(out / "objects.csv").dropna(subset="duplicate_of")
    assert list(objects["object"]) == list(objects["duplicate_of"] + "_twin") and len(objects) == 12
    sets = json.loads((out / "contexts.json").read_text())["sets"]
    assert [len(names) for names in sets] == [8, 8]
    assert len({name.removesuffix("_twin") for names in sets for name in names}) == 16


def test_the_folder_accounts_for_every_mesh(chairs, out):
    results = json.loads((out / "results.json").read_text())
    objects = pd.read_csv(out / "objects.csv")
    assert (results["n_objects"], results["n_left_out"]) == (60, 1)
    assert results["left_out"][0]["source"] == str(chairs[0] / f"{ODD_NAME}.obj")
    assert [warning["object"] for warning in results["warnings"]] == ["stool12"]
    assert results["provenance"]["settings"]["drivers"][0].startswith(("egl", "osmesa"))
    assert {path.stem for path in (out / "images").iterdir()} == set(objects["object"])
    report = (out / "report.html").read_text()
    assert "&lt;b&gt;=odd|name" in report and ODD_NAME not in report
    assert all(f'alt="{name}"' in report for name in objects["object"])


def test_outlines_lie_on_their_own_renders(chairs, out):
    for name, chair in chairs[1].items():
        strokes = chair.outline()
        assert 8 <= len(strokes) <= 16
        columns, rows = (448 * np.concatenate(strokes)).astype(int).T
        image = np.asarray(Image.open(out / "images" / f"{name}.png"))
        near = [image[rows + y, columns + x].min(axis=1) for y in (-4, 0, 4) for x in (-4, 0, 4)]
        assert (np.min(near, axis=0) < 250).mean() > 0.9, name


def test_the_generator_is_seeded(chairs, tmp_path):
    generate_chairs(tmp_path / "same", 1)
    generate_chairs(tmp_path / "other", 1, rng=1)
    first, same, other = (
        (folder / "dining01.obj").read_text()
        for folder in (chairs[0], *sorted(tmp_path.iterdir())[::-1])
    )
    assert first == same != other


def test_pictures_skip_the_rendering(pictures, out):
    (pictures / "torn.jpg").write_text("no")
    result = make_stimuli(pictures, ENCODER, clusters=2, set_size=4)
    assert sorted({name[:-2] for name in names} for names in result.sets) in (
        [{"armchair"}, {"dining"}],
        [{"dining"}, {"armchair"}],
    )
    assert list(result.left_out["object"]) == ["torn"]
    result.save(pictures / "out")
    saved, given = (Image.open(f / "images/dining01.png") for f in (pictures / "out", out))
    assert np.array_equal(saved, given)
    with pytest.raises(InputError, match="holds pictures"):
        make_stimuli(pictures, ENCODER, views=2)


def test_photographs_give_hard_contexts_of_nearest_neighbours(tmp_path):
    rng = np.random.default_rng(0)
    for scene in "abc":
        tint = rng.uniform(0.2, 0.9, 3)
        for number in range(4):
            grain = rng.integers(0, 255, ({"a": 3, "b": 12, "c": 40}[scene], 8, 1)) * tint
            picture = Image.fromarray(grain.astype(np.uint8)).resize((160, 120))
            picture.save(tmp_path / f"{scene}{number}.jpg")
    result = make_stimuli(tmp_path, ENCODER, clusters=3, sets=1, set_size=4)
    assert (result.objects["duplicate_of"] == "").all()
    similarity = pd.DataFrame(
        np.corrcoef(result.catalogue.features.matrix), result.names, result.names
    )
    hard, clusters = result.contexts["hard"], result.objects.set_index("object")["cluster"]
    assert [clusters[names[0]] for names in hard] == [0, 1, 2]
    assert hard == [list(similarity[names[0]].nlargest(4).index) for names in hard]


def test_a_shortfall_is_said(pictures, capsys):
    result = make_stimuli(pictures, ENCODER, clusters=2)
    assert [len(names) for names in result.sets] == [8]
    said = capsys.readouterr().err
    assert "Made 1 of 2 sets" in said and "nearest neighbours" in said


def test_one_object_is_enough_for_a_report(pictures):
    result = make_stimuli(pictures / "dining01.png", ENCODER)
    assert result.sets == [] and "dining01" in result.save(pictures / "out").read_text()


def test_the_users_own_pictures_are_not_overwritten(pictures, tmp_path):
    (tmp_path / "images").mkdir()
    Image.open(pictures / "dining01.png").save(original := tmp_path / "images/mine.png")
    before = original.read_bytes()
    with pytest.raises(InputError, match="could be overwritten"):
        make_stimuli(tmp_path / "images", ENCODER, grey=True).save(tmp_path)
    assert original.read_bytes() == before


def test_own_picks_become_the_sets(pictures):
    shutil.copy(pictures / "dining01.png", pictures / "copy.png")
    picks = [["dining01", "copy"], ["armchair02", "armchair01"]]
    result = make_stimuli(pictures, ENCODER, picks=picks)
    assert result.sets == picks
    assert result.notes == ["Your picks hold near-duplicates: dining01 and copy."]
    with pytest.raises(InputError, match=r"'dinning01' is not .* Similar names: dining01"):
        make_stimuli(pictures, ENCODER, picks=[["dinning01", "copy"]])
