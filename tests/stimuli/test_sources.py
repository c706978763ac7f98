import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumbing import InputError
from stimuli import find_sources
from stimuli.sources import name_objects


def names(root, *synsets):
    return [source.name for source in find_sources(root, synsets).usable]


@pytest.fixture
def shapenet(tmp_path, write):
    write(tmp_path / "03001627/c1/models/model_normalized.obj")
    write(tmp_path / "03001627/c1/images/texture0.png")
    write(tmp_path / "04379243/t1/models/model_normalized.obj")
    with zipfile.ZipFile(tmp_path / "02958343.zip", "w") as archive:
        archive.writestr("02958343/car1/models/model_normalized.obj", "")
    return tmp_path


def test_chairs_are_taken_unless_another_synset_is_named(shapenet):
    assert names(shapenet) == ["c1"]
    assert names(shapenet, "04379243") == ["t1"]
    assert names(shapenet, "2958343", "03001627") == ["car1", "c1"]
    assert names(shapenet, "all") == ["car1", "c1", "t1"]
    assert names(shapenet / "04379243") == ["t1"]
    assert names(shapenet / "02958343.zip") == ["car1"]
    with pytest.raises(InputError, match=r"no synset 01234567.*02958343, 03001627, 04379243"):
        names(shapenet, "01234567")


def test_a_synset_beside_its_own_zip_counts_once(shapenet):
    with zipfile.ZipFile(shapenet / "03001627.zip", "w") as archive:
        archive.writestr("03001627/c1/models/model_normalized.obj", "")
    assert names(shapenet) == ["c1"]


def test_modelnet_gives_its_chairs(tmp_path, write):
    for path in ("chair/train/chair_0001", "chair/test/chair_0890", "sofa/train/sofa_0001"):
        write(tmp_path / f"{path}.off")
    assert names(tmp_path) == ["chair_test_chair_0890", "chair_train_chair_0001"]
    assert names(tmp_path, "Sofa") == ["sofa_train_sofa_0001"]


def test_what_cannot_be_rendered_is_listed(shapenet, write):
    write(shapenet / "03001627/c2/models/model_normalized.json")
    write(shapenet / "extra.fbx")
    write(shapenet / "__MACOSX/._extra.obj")
    found = find_sources(shapenet)
    assert [source.name for source in found.usable] == ["c1"]
    reasons = {source.name: reason for source, reason in found.unusable}
    assert reasons.keys() == {"c2", "extra"}
    assert "no model" in reasons["c2"] and ".fbx" in reasons["extra"]


def test_repeated_file_names_stay_apart(tmp_path, write):
    for path in ("a/chair.obj", "b/chair.obj", "b/chair.GLB", "c/x.stl", "c_x.stl"):
        write(tmp_path / path)
    found = names(tmp_path)
    assert found[:3] == ["a_chair", "b_chair.GLB", "b_chair.obj"]
    assert len(set(found)) == 5


def test_textures_are_not_taken_for_pictures(tmp_path, write):
    write(tmp_path / "wood.png")
    assert not find_sources(tmp_path).are_meshes
    write(tmp_path / "chair.fbx")
    with pytest.raises(InputError, match=r"Convert chair\.fbx"):
        find_sources(tmp_path)


def test_an_earlier_output_and_a_looping_link_are_not_entered(tmp_path, write):
    for path in ("a.png", "out/images/a.png", "out/contexts.json", "out/objects.csv"):
        write(tmp_path / path)
    write(
        tmp_path / "out/results.json",
        '{"format_version": 1, "provenance": {"analysis": "stimuli"}, "files": ["images/a.png"]}',
    )
    (tmp_path / "loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["a"]


def test_names_in_any_script_are_kept(tmp_path, write):
    words = ["NA", "caf\xe9", "कुर्सी", "เก้าอี้"]
    for word in words:
        write(tmp_path / f"{word}.obj".replace("\xe9", "e\u0301"))
    assert names(tmp_path) == words


def test_a_broken_zip_is_named(tmp_path, write):
    with pytest.raises(InputError, match=r"03001627\.zip is not a whole zip"):
        find_sources(write(tmp_path / "03001627.zip", "PK"))


@given(st.lists(st.text("aA/_|.=-\\: é\udc80", max_size=5) | st.text(max_size=200), unique=True))
def test_names_are_unique_and_safe(stems):
    found = name_objects(stems, [f"{stem}.obj" for stem in stems])
    assert len({name.casefold() for name in found}) == len(stems)
    for name in found:
        assert re.fullmatch(r"[^.-]([\w.-]|[^\0-\u02ff])*", name) and len(name.encode()) < 200
