"""SmolVLM's packed and cached scoring, against the library's own forward pass."""

import numpy as np
import pytest
import torch

from experiments.agents import pretrained
from experiments.agents.captioner import tokenise


def test_scores_are_those_of_a_plain_forward_pass():
    disc = (np.hypot(*np.ogrid[-32:32, -32:32]) > 24).astype(np.uint8) * 255
    captioner = pretrained.PretrainedCaptioner({"disc": disc})
    message = tokenise(captioner, ["a", "black", "circle"])
    scores = captioner.score([captioner.spell("zigzagging"), message], ["disc"])[1][:, 0]

    content = [{"type": "image"}, {"type": "text", "text": pretrained._QUESTION}]
    processor, chat = captioner._processor, [{"role": "user", "content": content}]
    text = processor.apply_chat_template(chat, add_generation_prompt=True) + pretrained._OPENING
    inputs = processor(
        text=text + " a black circle", images=[pretrained._square(disc)], return_tensors="pt"
    )
    with torch.no_grad():
        chances = captioner._network(**inputs).logits[0, -4:-1].softmax(-1)
    assert scores[:3] == pytest.approx(chances[range(3), inputs["input_ids"][0, -3:]].numpy(), 1e-3)
    predicted = captioner.predict([(), message[:2]], ["disc"] * 2)[1]
    assert predicted[captioner.vocabulary.index(message[2])] == pytest.approx(scores[2], 1e-3)
