"""Does each timm architecture load its own saved weights, and give timm's pooled output?

By default a small one of each family is tried, and with `--all` every one that is small enough.
Names may be given instead. The weights are seeded.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import save_file

from vision import Encoder

from .measuring import record

MOST_PARAMETERS = 100_000_000


def compare_with_timm(name: str, folder: Path) -> float:
    """The largest difference from timm's own output, as a share of that output's largest value."""
    torch.manual_seed(0)
    model = timm.create_model(name).eval().requires_grad_(False)
    for values in model.parameters():
        # Otherwise a bias or scale that was never loaded would equal its saved value.
        values += 0.01 * torch.randn_like(values) * (values.ndim == 1)
    state = {key: tensor.contiguous().clone() for key, tensor in model.state_dict().items()}
    save_file(state, path := folder / "weights.safetensors")
    config = model.pretrained_cfg
    image = np.random.default_rng(0).integers(0, 256, (*config["input_size"][1:], 3), np.uint8)
    batch = torch.tensor((image / 255 - config["mean"]) / config["std"]).float().permute(2, 0, 1)
    headless = timm.create_model(name, num_classes=0).eval().requires_grad_(False)
    assert not headless.load_state_dict(state, strict=False).missing_keys
    expected = headless(batch[None].contiguous()).flatten(1).numpy()
    found = Encoder(name, weights=path, device="cpu", cache=False).embed([image])
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def count_parameters(name: str) -> int:
    with torch.device("meta"):
        return sum(values.numel() for values in timm.create_model(name).parameters())


def choose(every: bool) -> list[str]:
    chosen = []
    for family in timm.list_modules():
        names = [name for name in timm.list_models(module=family) if name not in ("vgg16", "vgg19")]
        # Of a large family, building them all just to count would take minutes.
        sizes = {
            name: count_parameters(name) for name in names[:: 1 if every else len(names) // 8 + 1]
        }
        small = sorted((name for name in sizes if sizes[name] <= MOST_PARAMETERS), key=sizes.get)
        chosen += small if every else small[:1]
    return chosen


def main() -> None:
    names = [word for word in sys.argv[1:] if word != "--all"] or choose("--all" in sys.argv)
    errors, failed = {}, {}
    for name in names:
        try:
            with tempfile.TemporaryDirectory() as folder:
                errors[name] = compare_with_timm(name, Path(folder))
        except Exception as error:  # noqa: BLE001
            failed[name] = repr(error)[:200]
    failed |= {name: error for name, error in errors.items() if not error < 1e-3}
    largest = max((errors[name] for name in errors if name not in failed), default=None)
    record("timm", timm=timm.__version__, tried=len(names), largest_error=largest, failed=failed)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
