"""SmolVLM as a captioner, for objects that nobody has described yet."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from threading import Lock
from typing import Any

import numpy as np
import torch
from PIL import Image

from experiments.study.caching import compute_once, fingerprint
from plumbing import InputError, import_extra, prepare_hub, progress, say

from .captioner import END, Tokens

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
MOST_OBJECTS = 500  # Each keeps 4 MB.
# Each subsequence and each candidate costs a pass for every object in view, so there are few.
BATCH_SIZE, CANDIDATES = 2, 4

_QUESTION, _OPENING = "Describe this in a few words.", " It looks like"
_ENDINGS = (".", "\n", "<end_of_utterance>")
_TOKENS_A_PASS = 512


class PretrainedCaptioner:
    """A `Captioner` that needs only pictures. Each picture and its prompt are computed once.

    pictures : by object, uint8 (h, w) or (h, w, 3)
    model : SmolVLM's name on the Hugging Face hub, or a folder that holds it
    cache : whether the pictures' features are kept on disk for later runs
    """

    def __init__(
        self, pictures: Mapping[str, np.ndarray], model: str = MODEL, *, cache: bool = True
    ) -> None:
        if not 0 < len(pictures) <= MOST_OBJECTS:
            raise InputError(
                f"The pretrained captioner takes 1 to {MOST_OBJECTS} pictures, not"
                f" {len(pictures):,}."
            )
        self._transformers = transformers = import_extra("transformers", "captioner")
        prepare_hub()
        say(f"Loading {model}. Its first use downloads it.")
        try:
            self._processor = transformers.AutoProcessor.from_pretrained(model)
            network = transformers.AutoModelForImageTextToText.from_pretrained(
                model, dtype=torch.float32, use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load {model}: {str(error).splitlines()[0]}") from error
        self._network, self._tokenizer = network.eval(), self._processor.tokenizer
        self._processor.image_processor.do_image_splitting = False
        self._lock = Lock()
        self.objects = tuple(pictures)
        # A full stop and its like all count as the end, which takes the place of the first.
        self._endings = [self._encode(ending)[0] for ending in _ENDINGS]
        tokens = self._tokenizer.convert_ids_to_tokens(range(network.lm_head.out_features))
        self._numbers = {token: n for n, token in enumerate(tokens)} | {END: self._endings[0]}
        # It may say only what could be part of a message: no capitals, marks or special tokens.
        self.vocabulary: Sequence[str] = [
            END if n == self._endings[0] else token * self._is_plain(token)
            for n, token in enumerate(tokens)
        ]
        self._prompts = self._read_pictures(pictures, model, cache)

    def spell(self, word: str) -> Tokens:
        return tuple(self._tokenizer.convert_ids_to_tokens(self._encode(" " + word)))

    def join(self, tokens: Tokens) -> str:
        return str(self._tokenizer.convert_tokens_to_string(list(tokens))).strip()

    def score(self, messages: Sequence[Tokens], objects: Sequence[str]) -> list[np.ndarray]:
        wanted = torch.tensor([self._numbers[token] for one in messages for token in (*one, END)])
        step, columns = max(1, _TOKENS_A_PASS // len(wanted)), []
        for start in range(0, len(objects), step):
            some = objects[start : start + step]
            chances = self._chances(self._decode([messages] * len(some), some))
            columns.append(chances[:, torch.arange(len(wanted)), wanted].numpy())
        ends = list(accumulate(len(one) + 1 for one in messages))
        return np.split(np.concatenate(columns).T, ends[:-1])

    def predict(self, starts: Sequence[Tokens], objects: Sequence[str]) -> np.ndarray:
        step, rows = _TOKENS_A_PASS // 16, []
        for first in range(0, len(objects), step):
            some = starts[first : first + step]
            states = self._decode([[one] for one in some], objects[first : first + step])
            rows.append(self._chances(states[range(len(some)), [len(one) for one in some]]))
        return torch.cat(rows).numpy()

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    @staticmethod
    def _is_plain(token: str | None) -> bool:
        letters = (token or "").removeprefix("Ġ")  # which stands for a space
        return letters.isascii() and letters.isalpha() and letters.islower()

    @torch.no_grad()
    def _read_pictures(
        self, pictures: Mapping[str, np.ndarray], model: str, cache: bool
    ) -> dict[str, list[tuple[torch.Tensor, torch.Tensor]]]:
        """Each layer's keys and values for each picture's prompt, up to its last token."""
        content = [{"type": "image"}, {"type": "text", "text": _QUESTION}]
        chat = [{"role": "user", "content": content}]
        text = self._processor.apply_chat_template(chat, add_generation_prompt=True) + _OPENING
        inner = self._network.model

        def prepare(picture: np.ndarray) -> Any:
            return self._processor(text=text, images=[_square(picture)], return_tensors="pt")

        def look(missing: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
            for picture in missing:
                patches = inner.vision_model(prepare(picture)["pixel_values"][0])
                yield inner.connector(patches.last_hidden_state).numpy().ravel()

        weights = inner.connector.modality_projection.proj.weight[:8].numpy()
        features = compute_once(
            pictures.values(),
            lambda picture: fingerprint(model, [weights, picture]),
            look,
            cached=cache,
            label="Looking at pictures",
            unit="pictures",
            total=len(pictures),
        )
        *prompt, self._last = prepare(np.zeros((8, 8), np.uint8))["input_ids"][0].tolist()
        numbers, prompts = torch.tensor([prompt]), {}
        embedded = inner.text_model.get_input_embeddings()(numbers)
        is_picture = numbers == self._network.config.image_token_id
        for name, seen in zip(
            pictures, progress(features, "Reading prompts", unit="pictures"), strict=True
        ):
            embedded[is_picture] = torch.tensor(seen).float().view(-1, embedded.shape[2])
            past = inner.text_model(inputs_embeds=embedded, use_cache=True).cache
            prompts[name] = [(layer.keys, layer.values) for layer in past.layers]
        self._prompt_length = len(prompt)
        return prompts

    @torch.no_grad()
    def _decode(self, rows: Sequence[Sequence[Tokens]], objects: Sequence[str]) -> torch.Tensor:
        """Final states (n_objects, n_places, d). A row's messages lie end to end after its object's
        prompt, masked from one another, so that the prompt is neither copied nor run for each."""
        width = max(sum(len(one) + 1 for one in row) for row in rows)
        numbers, places = torch.zeros(2, len(rows), width, dtype=torch.long)
        for n, row in enumerate(rows):
            said = [k for one in row for k in (self._last, *map(self._numbers.__getitem__, one))]
            numbers[n, : len(said)] = torch.tensor(said)
            places[n, : len(said)] = torch.cat([torch.arange(len(one) + 1) for one in row])
        back = torch.arange(width)[:, None] - torch.arange(width)
        hidden = (back < 0) | (back > places[:, :, None])
        mask = torch.nn.functional.pad(hidden * -1e9, (self._prompt_length, 0))
        past = self._transformers.DynamicCache()
        for n, layer in enumerate(zip(*(self._prompts[name] for name in objects), strict=True)):
            past.update(*(torch.cat(part) for part in zip(*layer, strict=True)), n)
        with self._lock:
            return self._network.model.text_model(
                input_ids=numbers,
                attention_mask=mask[:, None],
                position_ids=places + self._prompt_length,
                cache=past,
            ).last_hidden_state

    @torch.no_grad()
    def _chances(self, states: torch.Tensor) -> torch.Tensor:
        chances = self._network.lm_head(states).softmax(-1)
        ending = chances[..., self._endings].sum(-1)
        chances[..., self._endings] = 0
        chances[..., self._endings[0]] = ending
        return chances


def _square(picture: np.ndarray) -> Image.Image:
    """Padded with white, since the model's own resizing would stretch it."""
    image = Image.fromarray(picture).convert("RGB")
    square = Image.new("RGB", (max(image.size),) * 2, "white")
    square.paste(image, ((square.width - image.width) // 2, (square.height - image.height) // 2))
    return square
