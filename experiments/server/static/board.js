// The trial screen, for practice and for real. It shows a state and decides nothing.

import { Pad } from "./pad.js";
import { element, setText, showScreen } from "./page.js";

export class Board {
  onChoose = () => {};
  #settings;
  #pictures;
  #loaded;

  constructor(settings) {
    this.#settings = settings;
    this.pad = new Pad(element("canvas"), settings);
  }

  // Resolves to whether every picture came.
  setPictures(pictures) {
    if (this.#pictures === pictures.join()) return this.#loaded;
    this.#pictures = pictures.join();
    const objects = element("objects");
    objects.style.setProperty("--square", Math.ceil(Math.sqrt(pictures.length)));
    const images = pictures.map((src, index) => Object.assign(new Image(), { src, alt: `Object ${index + 1}`, draggable: false }));
    objects.replaceChildren(...images.map((image, position) => this.#makeButton(image, position)));
    const arrivals = images.map((image) => new Promise((onload, onerror) => Object.assign(image, { onload, onerror })));
    this.#loaded = Promise.all(arrivals).then(() => true, () => {
      this.#pictures = null;
      return false;
    });
    return this.#loaded;
  }

  show({ isSketcher, role, round, score, prompt, phase, target, choice, canAnswer, drawing }) {
    showScreen("trial");
    const verdict = choice === undefined ? "" : choice === target ? "right" : "wrong";
    setText(element("role"), role);
    setText(element("round"), round);
    setText(element("score"), score);
    setText(element("prompt"), prompt);
    element("prompt").className = verdict;
    element("table").classList.toggle("sketching", Boolean(isSketcher));
    element("objects").classList.toggle("loading", phase === "loading");
    [...element("objects").children].forEach((button, position) => {
      button.disabled = !canAnswer;
      button.classList.toggle("target", position === target && !verdict);
      button.classList.toggle("right", position === target && Boolean(verdict));
      button.classList.toggle("wrong", position === choice && verdict === "wrong");
      if (position === target) button.dataset.label = verdict === "right" ? "✓ Target" : "Target";
      else if (position === choice) button.dataset.label = "✗ Chosen";
      else delete button.dataset.label;
    });
    element("drawing").hidden = !drawing;
    if (drawing && element("drawing").src !== drawing) element("drawing").src = drawing;
  }

  showTime(elapsed) {
    const left = Math.max(0, this.#settings.timeLimit - (elapsed ?? 0));
    element("time-bar").value = left / this.#settings.timeLimit;
    setText(element("seconds"), `${Math.ceil(left)} s`);
  }

  #makeButton(image, position) {
    const button = Object.assign(document.createElement("button"), { className: "object", onclick: () => this.onChoose(position) });
    button.append(image);
    return button;
  }
}
