import shutil

import pytest

from plumbing import InputError
from stimuli import find_sources, own_folder
from stimuli.own_folder import OwnFolder


@pytest.fixture(params=["folder", "zip"])
def folder(request, tmp_path, write):
    root = tmp_path / "set"
    write(root / "03001627/a/models/model_normalized.obj", "mesh")
    write(root / "03001627/a/models/beside.png", "beside")
    write(root / "03001627/a/images/Dark Wood.png", "wood")
    write(root / "03001627/ab/secret.png", "secret")
    if request.param == "zip":
        root = shutil.make_archive(root, "zip", root)
    return OwnFolder(find_sources(root).usable[0])


def test_files_are_found_as_exporters_name_them(folder):
    assert folder.read() == b"mesh"
    for name in (
        "../images/Dark Wood.png",
        "..\\IMAGES\\dark wood.PNG",
        "../images/Dark%20Wood.png",
    ):
        assert folder.read(name) == b"wood"
    assert folder.read("C:\\Users\\me\\beside.png") == b"beside"


def test_nothing_outside_is_read(folder, tmp_path):
    secret = tmp_path / "set/03001627/ab/secret.png"
    ways = ["../../ab/secret.png", "..\\..\\ab\\secret.png", "%2e%2e/%2e%2e/ab/secret.png"]
    for name in [*ways, str(secret), secret.as_uri(), str(secret).replace("/", "%2F"), "a\0b"]:
        with pytest.raises(InputError, match=r"outside|missing"):
            folder.read(name)


def test_a_link_out_of_the_folder_is_not_followed(tmp_path, write):
    write(tmp_path / "outside/secret.png", "secret")
    mesh = write(tmp_path / "meshes/chair.obj")
    (mesh.parent / "wood.png").symlink_to(tmp_path / "outside/secret.png")
    (mesh.parent / "textures").symlink_to(tmp_path / "outside")
    folder = OwnFolder(find_sources(mesh.parent).usable[0])
    for name in ("wood.png", "textures/secret.png", "TEXTURES/secret.png"):
        with pytest.raises(InputError, match="links to outside"):
            folder.read(name)


def test_an_enormous_file_is_refused(folder, monkeypatch):
    monkeypatch.setattr(own_folder, "MAX_FILE_BYTES", 3)
    with pytest.raises(InputError, match="over the limit"):
        folder.read()
