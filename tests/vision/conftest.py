import cv2
import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from torchvision import transforms

from vision import Encoder


@pytest.fixture(scope="session")
def stock_vgg19():
    """torchvision's VGG-19 with seeded weights, and biases that are not zero."""
    generator = torch.Generator().manual_seed(0)
    with torch.device("meta"):
        model = torchvision.models.vgg19()
    model.to_empty(device="cpu").requires_grad_(False)
    for values in model.parameters():
        limit = (6 / values[0].numel()) ** 0.5 if values.ndim > 1 else 0.1
        values.uniform_(-limit, limit, generator=generator)
    return model.eval()


@pytest.fixture(scope="session")
def vgg19_file(stock_vgg19, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "vgg19.pth"
    torch.save(stock_vgg19.state_dict(), path)
    yield path
    path.unlink()


@pytest.fixture(scope="session")
def shallow(vgg19_file):
    """An encoder that is quick to load and run."""
    return Encoder(weights=vgg19_file, layer="pool2", device="cpu", cache=False)


@pytest.fixture(scope="session")
def stock_input():
    def prepare(images, *steps):
        steps = steps or (
            transforms.Resize((224, 224)),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        )
        pictures = (Image.fromarray(image).convert("RGB") for image in images)
        return torch.stack([transforms.Compose(steps)(picture) for picture in pictures])

    return prepare


@pytest.fixture(scope="session")
def scribble():
    def draw(seed, n_lines=3, size=300):
        image = np.full((size, size), 255, np.uint8)
        for a, b in np.random.default_rng(seed).integers(-10, size + 10, (n_lines, 2, 2)).tolist():
            cv2.line(image, a, b, 0, 4, cv2.LINE_AA)
        return image

    return draw
