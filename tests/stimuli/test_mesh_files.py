"""One chair saved in many ways, good and bad, and rendered in one run."""

import io
import json
import re
import shutil
import struct

import numpy as np
import pytest
import trimesh
from PIL import Image

from stimuli.renders.settings import decode_png

RED, BLUE = (220, 20, 20), (51, 77, 204)
MODES = {"LA": (200, 255), "1": 1, "I;16": 50_000, "L": 200}


def png(mode, colour):
    stream = io.BytesIO()
    Image.new(mode, (3, 5), colour).save(stream, "PNG")
    return stream.getvalue()


def write_layouts(root, seat, write, write_obj):
    x, y, z = seat.vertices.T
    write_obj(root / "03001627/v1/model.obj", vertices=np.c_[z, y, -x])
    v2 = root.parent / "v2/03001627/v2"
    material = "Kd 0 0 0\nmap_Kd ../images/texture0.png"
    write_obj(v2 / "models/model_normalized.obj", material, np.c_[-x, y, -z] * 0.1 + 0.3)
    write(v2 / "images/texture0.png", png("RGB", RED))
    shutil.copytree(v2, root / "03001627/v2")
    v2.rename(v2.with_name("zipped"))
    shutil.make_archive(root / "download/03001627", "zip", root.parent / "v2")
    z_up = trimesh.Trimesh(np.c_[x, -z, y] * 40, seat.faces)
    write(root / "chair/train/m.off", z_up.export(file_type="off").replace("OFF\n", "OFF"))
    z_up.export(root / "solid.stl")


def write_awkward(root, seat, write, write_obj):
    text = write_obj(root / "plain.obj").read_text()
    write(
        root / "windows.obj",
        b"# caf\xe9\r\n" + text.replace(" ", "\t").replace("\n", "\r\n ").encode(),
    )
    write(root / "empty.mtl", "# nothing")
    write(root / "libraries.obj", "\ufeffmtllib empty.mtl\n" + text)
    head = "mtllib plain.mtl\nusemtl paint\n"
    corners = ["".join(f"v {x} {y} {z}\n" for x, y, z in t) for t in seat.triangles]
    write(root / "relative.obj", head + "".join(f"{c}f -3 -2 -1\n" for c in corners))
    head += "".join(f"v {x} {y} {z}\n" for x, y, z in seat.vertices)

    def faces(rows):
        return "".join(f"f {a} {b} {c}\n" for a, b, c in rows + 1)

    some_reversed = np.where(
        np.arange(len(seat.faces))[:, None] % 3, seat.faces, seat.faces[:, ::-1]
    )
    write(root / "unwound.obj", head + faces(some_reversed))
    wrong = "".join(f"f {a}//1 {b}//1 {c}//1\n" for a, b, c in seat.faces + 1)
    write(root / "bad_normals.obj", head + "vn 1 1 1\n" + wrong)
    stray = len(seat.vertices) + 1
    write(root / "sliver.obj", head + f"v 90 90 90\nf 1 1 {stray}\n" + faces(seat.faces))
    write(root / "lining.mtl", "newmtl lining\nKd 1 0 0")
    lining = "mtllib lining.mtl\nusemtl lining\n" + faces(seat.faces[:, ::-1])
    write(root / "two_sided.obj", head + lining + "usemtl paint\n" + faces(seat.faces))
    write(
        root / "coincident.obj", head + faces(seat.faces) + lining + faces(seat.faces[:, [1, 2, 0]])
    )


def write_colours(root, seat, write, write_obj):
    for kind in ("vertex", "face"):
        trimesh.Trimesh(seat.vertices, seat.faces, **{f"{kind}_colors": RED}).export(
            root / f"{kind}.ply"
        )
    for name in ("vertex_obj.obj", "vertex_glb.glb"):
        trimesh.Trimesh(seat.vertices, seat.faces, vertex_colors=RED).export(root / name)
    tinted = write_obj(root / "vertex_material.obj", "Kd 1 1 1")
    write(tinted, re.sub(r"\nv .*", r"\g<0> 220 20 20", tinted.read_text()))
    write_obj(root / "glass.obj", "Kd 0.2 0.3 0.8\nd 0.3")
    write_obj(root / "invisible.obj", "Kd 0.2 0.3 0.8\nd 0")
    write(root / "painted.off", re.sub(r"\n3 .*", r"\g<0> 1 0 0", seat.export(file_type="off")))
    write(root / "red wood.png", png("RGB", RED))
    write_obj(root / "blender.obj", "map_Kd //textures/red wood.png")
    write_obj(root / "options.obj", "map_Kd -s 1 1 1 -clamp on red wood.png")
    halves = Image.new("RGB", (8, 8), BLUE)
    halves.paste(RED, (4, 0, 8, 8))
    halves.save(root / "halves.png")
    write_obj(root / "scaled.obj", "map_Kd -s 2 1 1 -o 0.25 halves.png")
    write_obj(root / "one_number.obj", "Kd 0.86 0.08 0.08\nKs 0.5\nKa spectral x.rfl\nNs high")
    write_obj(root / "dark.obj", "Kd 0.2")
    write_obj(root / "clear.obj", "Kd 0.2 0.3 0.8\nTr 0.7")
    write(root / "veil.png", png("L", 77))
    write_obj(root / "veiled.obj", "Kd 0.2 0.3 0.8\nmap_d veil.png")
    mapped = trimesh.visual.TextureVisuals(uv=seat.vertices[:, :2])
    ply = trimesh.Trimesh(seat.vertices, seat.faces, visual=mapped).export(file_type="ply")
    write(
        root / "scan.ply", ply.replace(b"element v", b"comment TextureFile red wood.png\nelement v")
    )
    partly = write_obj(root / "partly.obj", "Kd 0 0 1\nmap_Kd red wood.png")
    write(partly, partly.read_text() + "vn 0 1 0\nf 1//1 2//1 3//1\nf 1 2 4\n")
    for mode, colour in MODES.items():
        write(root / f"{mode[:2]}.png", png(mode, colour))
        write_obj(root / f"mode_{mode.replace(';', '')}.obj", f"Kd 1 0 0\nmap_Kd {mode[:2]}.png")
    write(root / "garbled.png", "not a picture")
    write(root / "cut.png", png("RGB", RED)[:45])
    write(root.parent / "secret.png", png("RGB", RED))
    for name in ("gone", "garbled", "cut", "../secret"):
        write_obj(root / f"lost_{name.strip('./')}.obj", f"Kd 0.2 0.3 0.8\nmap_Kd {name}.png")
    write_obj(root / "lost_library.obj").with_suffix(".mtl").unlink()
    texture = Image.open(io.BytesIO(png("RGB", RED)))
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=texture)
    visual = trimesh.visual.TextureVisuals(uv=seat.vertices[:, :2], material=material)
    glb = trimesh.Trimesh(seat.vertices, seat.faces, visual=visual).export(file_type="glb")
    write(root / "textured.glb", glb)
    write(root / "lost_embedded.glb", glb.replace(b"\x89PNG", b"none"))


def write_polygons(root, seat, write, write_obj):
    """A U and a dart, whole in each format and cut by hand, beside a triangle."""
    corners = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
    corners += [(0, 4), (1.5, 5), (3, 4), (1.5, 6)]
    whole = [[3, 2, 10], [*range(8)], [8, 9, 10, 11]]
    cut = ["3 2 10", "0 1 4", "1 2 4", "2 3 4", "0 4 5", "0 5 7", "5 6 7", "8 9 11", "9 10 11"]
    points = "".join(f"{x} {y} 0\n" for x, y in corners)
    for name, faces in ("u_cut", map(str.split, cut)), ("u_obj", whole):
        rows = ("f " + " ".join(str(int(at) + 1) for at in face) + "\n" for face in faces)
        write(root / f"{name}.obj", re.sub(r"(?m)^(?=.)", "v ", points) + "".join(rows))
    counted = "".join(" ".join(map(str, [len(face), *face])) + "\n" for face in whole)
    upright = "".join(f"{x} 0 {y}\n" for x, y in corners)
    write(root / "u_off.off", f"OFF\n# exported\n12 3 0\n\n{upright}{counted}")
    header = (
        "ply\nformat {} 1.0\ncomment exported\nelement vertex 12\nproperty float x\n"
        "property float y\nproperty float z\nelement face 3\n"
        "property list uchar uint vertex_indices\nend_header\n"
    )
    write(root / "u_text.ply", (header.format("ascii") + points + counted).replace("\n", "\r\n"))
    for name, order in ("little", "<"), ("big", ">"):
        body = [struct.pack(f"{order}3f", x, y, 0) for x, y in corners]
        body += [struct.pack(f"{order}B{len(face)}I", len(face), *face) for face in whole]
        head = header.format(f"binary_{name}_endian").encode()
        write(root / f"u_{name}.ply", head + b"".join(body))


def write_broken(root, seat, write, write_obj):
    write(root / "blank.obj")
    write(root / "points.obj", "v 0 0 0\nv 1 1 1\n")
    write(root / "index.obj", "v 0 0 0\nv 1 1 1\nf 1 2 9\n")
    write(root / "nan.obj", "v 0 0 0\nv 1 nan 1\nv 0 1 0\nf 1 2 3\n")
    write(root / "dot.obj", "v 1 1 1\nf 1 1 1\n")
    write(root / "line.obj", "v 0 0 0\nv 1 1 1\nv 2 2 2\nf 1 2 3\n")
    write(root / "noise.glb", np.random.default_rng(0).bytes(500))
    write(root / "huge.off", "OFF\n3 900000000 0\n")
    write(root / "short.off", "\n".join(seat.export(file_type="off").splitlines()[:-5]))
    write(root / "pointer.stl", "version https://git-lfs.github.com/spec/v1\n")
    write(root / "packed.gltf", json.dumps({"extensionsRequired": ["EXT_meshopt_compression"]}))
    write(root / "hollow.gltf", json.dumps({"accessors": [{"count": 10**10}]}))
    write(root / "buffer.gltf", json.dumps({"buffers": [{"uri": "../secret.png"}]}))


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, render_folder, seat, write, write_obj):
    root = tmp_path_factory.mktemp("files") / "meshes"
    for add in (write_layouts, write_awkward, write_colours, write_polygons, write_broken):
        add(root, seat, write, write_obj)
    return render_folder(root, cache=False)


def pixels(render):
    return decode_png(render.pngs[0]).astype(float)


def hue(render):
    """The shares of red, green and blue on the object."""
    image = pixels(render)
    colour = np.median(image[image.min(axis=2) < 250], axis=0)
    return colour / colour.sum()


def shares(colour):
    return pytest.approx(np.divide(colour, sum(colour)), abs=0.12)


@pytest.mark.parametrize("name", ["v1", "v2", "zipped", "chair_train_m", "solid"])
def test_each_layout_faces_the_same_way(outcomes, name):
    expected, found = (np.frombuffer(outcomes[n].relief, np.uint8) / 255 for n in ("plain", name))
    assert np.abs(found - expected).max() < 0.02
    assert outcomes[name].warnings == []


@pytest.mark.parametrize(
    "name",
    [
        "v2",
        "zipped",
        "vertex",
        "face",
        "vertex_obj",
        "vertex_material",
        "options",
        "scaled",
        "one_number",
        "scan",
        "blender",
        "textured",
    ],
)
def test_colours_and_textures_show(outcomes, name):
    assert hue(outcomes[name]) == shares(RED)
    assert outcomes[name].warnings == []


def test_gltf_colours_are_linear(outcomes):
    assert hue(outcomes["vertex_glb"]) == shares((238, 79, 79))


@pytest.mark.parametrize("mode", MODES)
def test_grey_textures_of_every_depth_show(outcomes, mode):
    render = outcomes[f"mode_{mode.replace(';', '')}"]
    assert hue(render) == shares((1, 1, 1))
    assert 120 < pixels(render)[280, 224, 0] < 245
    assert render.warnings == []


@pytest.mark.parametrize(
    "name", ["windows", "libraries", "relative", "unwound", "two_sided", "bad_normals", "sliver"]
)
def test_awkward_files_give_the_plain_picture(outcomes, name):
    difference = np.abs(pixels(outcomes[name]) - pixels(outcomes["plain"])).max(axis=2)
    assert (difference > 12).mean() < 0.003
    assert hue(outcomes[name]) == shares(BLUE)
    assert outcomes[name].warnings == []


@pytest.mark.parametrize("name", ["u_obj", "u_off", "u_text", "u_little", "u_big"])
def test_concave_faces_keep_their_gaps(outcomes, name):
    assert np.abs(pixels(outcomes[name]) - pixels(outcomes["u_cut"])).max() < 12
    assert outcomes[name].warnings == []


def test_glass_is_pale_and_a_material_that_would_not_show_is_solid(outcomes):
    plain = pixels(outcomes["plain"])
    assert (255 - pixels(outcomes["glass"])).sum() < 0.8 * (255 - plain).sum()
    assert np.array_equal(pixels(outcomes["invisible"]), plain)
    assert "drawn solid" in outcomes["invisible"].warnings[0]


def test_two_materials_in_one_plane_do_not_speckle(outcomes):
    image = pixels(outcomes["coincident"])
    red, blue = (
        (image[..., 0] > image[..., 2] + 30).sum(),
        (image[..., 2] > image[..., 0] + 30).sum(),
    )
    assert min(red, blue) < 0.002 * max(red, blue)


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("lost_gone", "gone.png is missing"),
        ("lost_garbled", "garbled.png is not a readable image"),
        ("lost_cut", "cut.png is not a readable image"),
        ("lost_secret", "../secret.png lies outside"),
        ("lost_library", "lost_library.mtl is missing"),
        ("lost_embedded", "not a readable image"),
        ("painted", "colours of an OFF file"),
    ],
)
def test_a_lost_texture_is_reported(outcomes, name, warning):
    [found] = outcomes[name].warnings
    assert warning in found
    assert hue(outcomes[name])[0] < 0.4


def test_faces_without_coordinates_do_not_cost_the_rest_their_texture(outcomes):
    assert hue(outcomes["partly"]) == shares(RED)
    assert "no texture coordinates" in outcomes["partly"].warnings[0]


def test_every_way_of_writing_a_colour_or_an_opacity(outcomes):
    assert pixels(outcomes["dark"])[280, 224] == pytest.approx([45] * 3, abs=15)
    for name in ("clear", "veiled"):
        assert np.abs(pixels(outcomes[name]) - pixels(outcomes["glass"])).mean() < 0.3


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("blank", "empty"),
        ("points", "no faces"),
        ("index", "not a valid .obj"),
        ("nan", "not numbers"),
        ("dot", "any area"),
        ("line", "any area"),
        ("noise", "not a valid .glb"),
        ("huge", "900,000,000 faces, over the limit"),
        ("short", "cut short"),
        ("pointer", "Git LFS"),
        ("packed", "needs EXT_meshopt_compression"),
        ("hollow", "limit"),
        ("buffer", "outside"),
    ],
)
def test_a_broken_mesh_is_left_out_with_its_reason(outcomes, name, reason):
    assert reason in outcomes[name].reason
