"""The VGG that people would otherwise run: stock torchvision, and the same model in OpenVINO."""

import os
import sys
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file
from torchvision import transforms

from plumbing import count_cores
from vision.weights import fetch_weights

Embed = Callable[[Iterable[np.ndarray]], np.ndarray]
"""uint8 images of any size, grey or RGB, to (n, 4096) fc6 features."""

_PREPARE = transforms.Compose(
    [
        transforms.Resize((224, 224)),
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
)


def has_bfloat16() -> bool:
    """Whether OpenVINO finds bfloat16 instructions on this CPU."""
    return "BF16" in _import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def fetch_vgg16() -> Path:
    return fetch_weights("vgg16", "timm/vgg16.tv_in1k", ("model.safetensors",))


def stock_vgg16(weights: str | None = None) -> torch.nn.Module:
    """torchvision's VGG-16 with its ImageNet weights, cut after fc6's ReLU."""
    tensors = load_file(weights or fetch_vgg16())
    state = {key: value for key, value in tensors.items() if key.startswith("features.")}
    state["classifier.0.weight"] = tensors["pre_logits.fc1.weight"].flatten(1)
    state["classifier.0.bias"] = tensors["pre_logits.fc1.bias"]
    with torch.device("meta"):
        model = torchvision.models.vgg16()
    model.classifier = model.classifier[:2]
    model.load_state_dict(state, assign=True)
    return model.eval()


def torchvision_embedder(batch_size: int = 16) -> Embed:
    model = stock_vgg16()

    @torch.inference_mode()
    def embed(images: Iterable[np.ndarray]) -> np.ndarray:
        return torch.cat([model(batch) for batch in _batches(images, batch_size)]).numpy()

    return embed


class _Pngs(torch.utils.data.Dataset):
    def __init__(self, folder: str) -> None:
        self.paths = sorted(entry.path for entry in os.scandir(folder) if entry.name[0] != ".")

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        return _PREPARE(Image.open(self.paths[index]).convert("RGB"))


@torch.inference_mode()
def usual_gpu_script(folder: str, weights: str, out: str) -> None:
    """PNG files through a DataLoader, with a worker for each spare core, at torch's defaults."""
    model, workers = stock_vgg16(weights).cuda(), count_cores() - 1
    loader = torch.utils.data.DataLoader(_Pngs(folder), 128, num_workers=workers, pin_memory=True)
    np.save(
        out, torch.cat([model(batch.cuda(non_blocking=True)).cpu() for batch in loader]).numpy()
    )


def openvino_embedder(precision: str, batch_size: int = 8) -> Embed:
    """Set for throughput, with images prepared while earlier batches run. Already warmed up.

    `precision` is "float32" or "bfloat16". Give it a multiple of twice `batch_size` images, since
    the last batch is padded and a core without a batch is idle.
    """
    openvino = _import_openvino()
    shape = (batch_size, 3, 224, 224)
    model = openvino.convert_model(torch.export.export(stock_vgg16(), (torch.zeros(shape),)))
    settings = {
        "PERFORMANCE_HINT": "THROUGHPUT",
        "INFERENCE_PRECISION_HINT": {"float32": "f32", "bfloat16": "bf16"}[precision],
    }
    requests = openvino.AsyncInferQueue(openvino.Core().compile_model(model, "CPU", settings))
    rows: dict[int, np.ndarray] = {}

    def keep(request: object, job: tuple[int, int]) -> None:
        rows[job[0]] = request.get_output_tensor().data[: job[1]].copy()

    def embed(images: Iterable[np.ndarray]) -> np.ndarray:
        rows.clear()
        for number, batch in enumerate(_batches(images, batch_size)):
            padded = np.zeros(shape, np.float32)
            padded[: len(batch)] = batch.numpy()
            requests.start_async([padded], (number, len(batch)))
        requests.wait_all()
        return np.concatenate([rows[number] for number in sorted(rows)])

    requests.set_callback(keep)
    embed([np.zeros((224, 224), np.uint8)] * batch_size * len(requests))
    return embed


def _batches(images: Iterable[np.ndarray], size: int) -> Iterable[torch.Tensor]:
    prepared = (_PREPARE(Image.fromarray(image).convert("RGB")) for image in images)
    while batch := list(islice(prepared, size)):
        yield torch.stack(batch)


def _import_openvino():
    # Without its telemetry package, OpenVINO uses a stand-in that sends nothing.
    sys.modules["openvino_telemetry"] = None
    import openvino

    return openvino
