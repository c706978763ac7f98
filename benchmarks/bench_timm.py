"""Does each timm architecture load its own saved weights, and give timm's pooled output?

By default a small one of each family is tried, and with `--all` every one that is small enough.
Names may be given instead. The weights are seeded.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import save_file

from plumbing import count_cores, run_tasks
from vision import Encoder

from .measuring import record

MOST_PARAMETERS = 100_000_000
SIZE_WORDS = ("test_", "atto", "nano", "xx_?s", "tiny", "_ti?(_|$)", "[_bms]0", "small", "_s")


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


def guess_size(name: str) -> tuple[int, int]:
    """From the name, since building every model to count its parameters would take minutes."""
    words = (place for place, word in enumerate(SIZE_WORDS) if re.search(word, name))
    return next(words, len(SIZE_WORDS)), len(name)


def check(name: str) -> float | str | None:
    """The error, or what went wrong, or None if the model is too large."""
    with torch.device("meta"):
        if sum(map(torch.numel, timm.create_model(name).parameters())) > MOST_PARAMETERS:
            return None
    try:
        with tempfile.TemporaryDirectory() as folder:
            return compare_with_timm(name, Path(folder))
    except Exception as error:  # noqa: BLE001
        return repr(error)[:200]


def main() -> None:
    families = [timm.list_models(module=family) for family in timm.list_modules()]
    names = sys.argv[1:] or [min(family, key=guess_size) for family in families if family]
    names = timm.list_models() if names == ["--all"] else names
    found = dict(zip(names, run_tasks(check, names, processes=count_cores()), strict=True))
    errors = [error for error in found.values() if isinstance(error, float) and error < 1e-3]
    failed = {name: one for name, one in found.items() if one is not None and one not in errors}
    record(
        "timm",
        timm=timm.__version__,
        passed=len(errors),
        largest_error=max(errors, default=None),
        failed=failed,
    )
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
