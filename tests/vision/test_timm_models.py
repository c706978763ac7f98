"""timm backbones against timm itself, under seeded weights."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torchvision import transforms

from benchmarks.bench_timm import compare_with_timm
from plumbing import InputError
from vision import Encoder
from vision.networks import describe_backbone


@pytest.fixture(scope="module")
def seeded(tmp_path_factory, stock_input, scribble):
    images = [scribble(seed) for seed in range(5)]

    def make(name):
        torch.manual_seed(0)
        model = timm.create_model(name).eval().requires_grad_(False)
        path = tmp_path_factory.mktemp("timm") / "weights.safetensors"
        save_file(model.state_dict(), path)
        config = model.pretrained_cfg
        batch = stock_input(
            images,
            transforms.Resize(config["input_size"][1:]),
            transforms.ToTensor(),
            transforms.Normalize(config["mean"], config["std"]),
        )
        return model, path, images, batch

    return make


def embed(name, path, images, layer=None):
    return Encoder(name, layer, path, device="cpu", cache=False).embed(images)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_default_is_the_pooled_output_with_the_models_own_input(seeded, name):
    model, path, images, batch = seeded(name)
    assert model.pretrained_cfg["input_size"][1] != 224
    expected = model.forward_head(model.forward_features(batch), pre_logits=True)
    found = embed(name, path, images)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_array_equal(embed(name, path, images[:1:-1]), found[:1:-1])


def test_float32_holds_in_a_session_set_to_round_and_the_setting_survives(seeded):
    _, path, images, _ = seeded("test_vit")
    expected = embed("test_vit", path, images)
    products = torch.backends.mkldnn.matmul
    before, products.fp32_precision = products.fp32_precision, "bf16"
    try:
        np.testing.assert_array_equal(embed("test_vit", path, images), expected)
        assert products.fp32_precision == "bf16"
    finally:
        products.fp32_precision = before


def test_settings_that_inherited_their_precision_still_do(seeded):
    _, path, images, _ = seeded("test_vit")
    backends = torch.backends
    with backends.flags(fp32_precision="tf32"):
        embed("test_vit", path, images)
    with backends.flags(fp32_precision="ieee"):
        assert backends.cuda.matmul.fp32_precision == backends.mkldnn.conv.fp32_precision == "ieee"


@pytest.mark.parametrize("name", ["levit_128s", "repvit_m0_9", "hiera_tiny_224"])
def test_families_with_unusual_heads_or_maps_load_their_own_weights(name, tmp_path):
    assert compare_with_timm(name, tmp_path) < 1e-4


def test_a_checkpoint_in_its_authors_layout_is_converted_by_timm(seeded, tmp_path):
    model, path, images, _ = seeded("test_vit")
    state = model.state_dict()
    state["patch_embed.proj.weight"] = state["patch_embed.proj.weight"].flatten(1)
    state["mask_token"] = torch.zeros(1, 64)  # as DINOv2's has
    torch.save({"model": state}, tmp_path / "original.pth")
    found = embed("test_vit", tmp_path / "original.pth", images)
    np.testing.assert_array_equal(found, embed("test_vit", path, images))


def test_a_module_is_read_before_later_steps_change_it_in_place(seeded):
    model, path, images, batch = seeded("test_resnet")
    expected = model.bn1(model.conv1(batch)).flatten(1)
    assert expected.min() < 0
    np.testing.assert_allclose(embed("test_resnet", path, images, "bn1"), expected, atol=1e-4)


def test_a_transformers_middle_layer_is_a_map(seeded):
    model, path, images, batch = seeded("test_vit")
    layer = Encoder("test_vit").middle_layer
    assert (layer, Encoder("test_vit", layer).output_shape) == ("map3", (64, 10, 10))
    tokens = model.norm(model.blocks[:4](model._pos_embed(model.patch_embed(batch))))
    expected = tokens[:, 1:].transpose(1, 2).flatten(1)
    np.testing.assert_allclose(embed("test_vit", path, images, layer), expected, atol=1e-4)


def test_a_remembered_description_equals_a_fresh_one():
    fresh = describe_backbone.__wrapped__("test_resnet", remember=True)
    assert describe_backbone.__wrapped__("test_resnet", remember=True) == fresh


@pytest.mark.parametrize("name", ["test_vit", "test_resnet"])
@pytest.mark.parametrize("fault", ["missing", "extra", "reshaped"])
def test_weights_of_another_model_are_refused(seeded, tmp_path, name, fault):
    model, _, images, _ = seeded(name)
    state = model.state_dict()
    key = [key for key in state if key.endswith("1.bias")][2]
    if fault == "missing":
        del state[key]
    else:
        state["layer9.weight" if fault == "extra" else key] = torch.zeros(3)
    save_file(state, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match=f"does not hold {name}'s weights"):
        embed(name, tmp_path / "other.safetensors", images)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "resnt18"}, "such as resnet18"),
        ({"model": "resnet18.nope"}, "resnet18.a1_in1k"),
        ({"model": "local-dir:resnet18"}, "`model=` cannot be"),
        ({"model": "test_resnet", "layer": "fc"}, "Choose from pooled, map0.*layer4"),
    ],
)
def test_unknown_names_list_the_choices(settings, message):
    with pytest.raises(InputError, match=message):
        Encoder(**settings).embed([])
