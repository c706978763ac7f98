"""Each feature of glTF gives the picture of the same thing written out plainly."""

import base64
import io
import json

import DracoPy
import numpy as np
import pytest
import trimesh
from PIL import Image

from stimuli import RenderSettings
from stimuli.renders.settings import decode_png

RED = {"pbrMetallicRoughness": {"baseColorFactor": [0.8, 0.02, 0.02, 1]}}
BOX = trimesh.creation.box([2, 1, 1])
TURN = [0, 0, 0.5**0.5, 0.5**0.5]
SQUARE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]], "f4")
KINDS = {"i2": 5122, "u1": 5121, "u2": 5123, "f4": 5126}


class File(dict):
    """A glTF header in which any array becomes an accessor."""

    def view(self, content):
        uri = "data:;base64," + base64.b64encode(content).decode()
        self["buffers"].append({"uri": uri, "byteLength": len(content)})
        self["bufferViews"].append({"buffer": len(self["buffers"]) - 1, "byteLength": len(content)})
        return len(self["buffers"]) - 1

    def accessor(self, values):
        kind = {1: "SCALAR", 16: "MAT4"}.get(values.shape[1], f"VEC{values.shape[1]}")
        fields = {"componentType": KINDS[values.dtype.str[1:]], "count": len(values), "type": kind}
        fields |= {"bufferView": self.view(values.tobytes()), "normalized": values.dtype == "i2"}
        self["accessors"].append(fields)
        return len(self["accessors"]) - 1

    def text(self):
        body = json.loads(
            json.dumps({k: self[k] for k in ("nodes", "meshes", "skins")}, default=self.accessor)
        )
        return json.dumps(self | body)


def part(vertices=BOX.vertices, faces=BOX.faces, attributes=(), material=0, **more):
    attributes = {"POSITION": np.asarray(vertices, "f4"), **dict(attributes)}
    indices = {} if faces is None else {"indices": np.reshape(faces, (-1, 1)).astype("u2")}
    return {"attributes": attributes, "material": material, **indices, **more}


def gltf(*parts, node=(), others=(), materials=(RED,), skins=(), mesh=(), **more):
    nodes, meshes = [{"mesh": 0, **dict(node)}, *others], [{"primitives": parts, **dict(mesh)}]
    empty = {"buffers": [], "bufferViews": [], "accessors": []}
    return File(nodes=nodes, meshes=meshes, materials=materials, skins=skins, **empty, **more)


def tinted(alpha, **more):
    return {"pbrMetallicRoughness": {"baseColorFactor": [0.8, 0.02, 0.02, alpha]}, **more}


def card(alpha, uv=SQUARE[:, :2], use=(), **material):
    """A square whose texture is blue on the left, and on the right red of some alpha."""
    image, stream = Image.new("RGBA", (64, 64), "blue"), io.BytesIO()
    image.paste((255, 0, 0, alpha), (32, 0, 64, 64))
    image.save(stream, "PNG")
    material["pbrMetallicRoughness"] = {"baseColorTexture": {"index": 0, **dict(use)}}
    square = part(SQUARE, None, {"TEXCOORD_0": np.array(uv, "f4")}, mode=5)
    file = gltf(square, materials=[material], textures=[{"source": 0}])
    file["images"] = [{"bufferView": file.view(stream.getvalue())}]
    return file


def draco():
    extension = {"bufferView": 0, "attributes": {"POSITION": 0}}
    file = gltf(
        part(0 * BOX.vertices, 0 * BOX.faces, extensions={"KHR_draco_mesh_compression": extension}),
        extensionsRequired=["KHR_draco_mesh_compression"],
    )
    file.view(DracoPy.encode(BOX.vertices, BOX.faces))
    return file


def sparse():
    file = gltf(part(attributes={"POSITION": 0}))
    values = {"bufferView": file.view(BOX.vertices.astype("f4").tobytes())}
    rows = {"bufferView": file.view(bytes(range(8))), "componentType": 5121}
    changes = {"count": 8, "indices": rows, "values": values}
    file["accessors"].append({"componentType": 5126, "count": 8, "type": "VEC3", "sparse": changes})
    return file


def cases():
    """Each name's file, and its plain twin."""
    box, upright = gltf(part()), gltf(part(BOX.vertices[:, [1, 0, 2]] * [-1, 1, 1]))
    far, shift = part(BOX.vertices + 50, material=1), np.eye(4, dtype="f4")
    shift[3, 0] = -9
    bones = {"JOINTS_0": np.zeros((8, 4), "u1"), "WEIGHTS_0": np.eye(4, dtype="f4")[[0] * 8]}
    copies = {"attributes": {"TRANSLATION": np.array([[0, 0, 0], [0, 3, 0]], "f4")}}
    moved = {"extensions": {"KHR_texture_transform": {"rotation": np.pi / 2, "scale": [1, 0.7]}}}
    hidden = {
        "mesh": 0,
        "scale": [9, 9, 9],
        "extensions": {"KHR_node_visibility": {"visible": False}},
    }
    stretch = [{"POSITION": (BOX.vertices * [-1, 2, 0]).astype("f4")}]
    return {
        "skin": (
            gltf(
                part(np.add(BOX.vertices, [9, 0, 0]), attributes=bones),
                node={"skin": 0, "scale": [1, 5, 1]},
                others=[{"rotation": TURN}],
                skins=[{"joints": [1], "inverseBindMatrices": shift.reshape(1, 16)}],
            ),
            upright,
        ),
        "morph": (gltf(part(targets=stretch), mesh={"weights": [0.5]}), upright),
        "turned": (gltf(part(), node={"rotation": TURN}), upright),
        "mirrored": (gltf(part(), node={"scale": [-1, 1, 1]}), box),
        "quantised": (
            gltf(
                part(attributes={"POSITION": (BOX.vertices * 32767).astype("i2")}),
                part(np.add(BOX.vertices, [0, 3, 0])),
            ),
            two := gltf(part(), part(np.add(BOX.vertices, [0, 3, 0]))),
        ),
        "instances": (gltf(part(), node={"extensions": {"EXT_mesh_gpu_instancing": copies}}), two),
        "draco": (draco(), box),
        "sparse": (sparse(), box),
        "fan": (gltf(part(SQUARE, [0, 1, 3, 2], mode=6)), gltf(part(SQUARE, None, mode=5))),
        "opaque": (gltf(part(), materials=[tinted(0.1)]), box),
        "invisible": (gltf(part(), far, materials=[RED, tinted(0, alphaMode="BLEND")]), box),
        "masked": (
            gltf(part(), far, materials=[tinted(a, alphaMode="MASK") for a in (0.6, 0.4)]),
            box,
        ),
        "hidden": (gltf(part(), others=[hidden]), box),
        "backstage": (
            gltf(part(), others=[{"mesh": 0, "scale": [9] * 3}], scenes=[{"nodes": [0]}]),
            box,
        ),
        "solid_texture": (card(60), card(255)),
        "kept_texels": (card(160, alphaMode="MASK"), card(255)),
        "cut_texels": (card(160, alphaMode="MASK", alphaCutoff=0.7), card(0, alphaMode="BLEND")),
        "moved_texture": (card(255, use=moved), card(255, SQUARE[:, [1, 0]] * [0.7, -1])),
    }


@pytest.fixture(scope="module")
def pictures(tmp_path_factory, render_folder):
    folder = tmp_path_factory.mktemp("gltf")
    for name, (file, twin) in cases().items():
        (folder / f"{name}.gltf").write_text(file.text())
        (folder / f"{name}_twin.gltf").write_text(twin.text())
    outcomes = render_folder(folder, RenderSettings(size=96), cache=False)
    assert {name: one for name, one in outcomes.items() if getattr(one, "warnings", 1)} == {}
    return {name: decode_png(one.pngs[0]).astype(int) for name, one in outcomes.items()}


@pytest.mark.parametrize("name", cases())
def test_a_feature_gives_its_plain_twins_picture(pictures, name):
    assert (np.abs(pictures[name] - pictures[f"{name}_twin"]).max(axis=2) > 30).mean() < 0.003


def test_the_twins_differ_from_one_another(pictures):
    for one, other in (("skin", "mirrored"), ("kept_texels", "cut_texels")):
        assert (np.abs(pictures[one] - pictures[other]).max(axis=2) > 30).mean() > 0.1


def test_a_skinned_post_stands_and_an_inward_shell_is_a_rim(shared_data, render_folder):
    outcomes = render_folder(shared_data / "faults", cache=False)
    post, cube = (decode_png(outcomes[n].pngs[0]) for n in ("skinned_post", "outlined_cube"))
    rows, columns = np.nonzero(post.min(axis=2) < 250)
    assert np.ptp(rows) > 3 * np.ptp(columns)
    across = cube[224][cube[224].min(axis=1) < 200].astype(int)
    assert across[3].max() < 60 and across[len(across) // 3, 0] > 2 * across[len(across) // 3, 1]
