// The trial screen, for practice and for real. It shows what it is given and decides nothing.

import { Chat } from "./chat.js";
import { Pad } from "./pad.js";
import { element, make, setText, showScreen } from "./page.js";

const GAP = 6;
const LABEL_HEIGHT = 16;
const WIDEST = 260;
// Width over height, and the height below which objects scroll instead of shrinking.
const PICTURE = { shape: 1, smallest: 34 };
const WORD = { shape: 2.6, smallest: 18 };
const LOADING_MS = 20000;

export class Board {
  onChoose = () => {};
  chat = new Chat();
  #objects = null;
  #loaded;

  constructor(settings) {
    this.pad = new Pad(element("canvas"), settings);
    new ResizeObserver(() => this.#arrange()).observe(element("objects"));
  }

  // Resolves to whether every picture came.
  setObjects(objects, areWords) {
    const key = JSON.stringify(objects);
    if (this.#objects === key) return this.#loaded;
    this.#objects = key;
    const faces = objects.map((one, index) => (areWords ? make("span", { dir: "auto" }, one) : make("img", { src: one, alt: `Object ${index + 1}`, draggable: false })));
    const button = (face, position) => make("button", { className: "object", onclick: (event) => this.onChoose(position, event) }, face);
    element("objects").replaceChildren(...faces.map(button));
    element("objects").classList.toggle("words", areWords);
    element("trial").classList.toggle("crowded", objects.length > 6);
    this.#arrange();
    const arrival = (image) => new Promise((onload, onerror) => setTimeout(Object.assign(image, { onload, onerror }).onerror, LOADING_MS));
    this.#loaded = Promise.all(areWords ? [] : faces.map(arrival)).then(() => true, () => {
      if (this.#objects === key) this.#objects = null;
      return false;
    });
    return this.#loaded;
  }

  show({ isSender, role, partner, isNewPartner, round, score, prompt, verdict, notice, target, choices, canAnswer, isText, drawing }) {
    showScreen("trial");
    for (const [id, text] of Object.entries({ role, partner, round, score, prompt })) setText(element(id), text);
    element("partner").classList.toggle("new", isNewPartner);
    element("prompt").className = verdict;
    element("notice").hidden = notice === null;
    setText(element("notice"), notice ?? "");
    element("trial").classList.toggle("sending", isSender);
    element("trial").classList.toggle("typed", isText);
    element("table").classList.toggle("loading", notice !== null);
    [...element("objects").children].forEach((button, position) => {
      const [isTarget, n] = [position === target, choices.filter((choice) => choice === position).length];
      const mark = isTarget ? (verdict ? "right" : "target") : !n ? "" : verdict ? "wrong" : "chosen";
      const label = isTarget ? (n ? "✓ Target" : "Target") : n ? (verdict ? "✗ Chosen" : "Chosen") : "";
      if (isTarget && !button.className.includes(mark)) button.scrollIntoView({ block: "nearest" });
      button.disabled = !canAnswer;
      button.className = `object ${mark}`;
      button.dataset.label = label + (n > 1 ? ` ×${n}` : "");
    });
    element("sheet").hidden = isText;
    element("chat").hidden = !isText;
    element("drawing").hidden = !drawing;
    if (drawing && element("drawing").src !== drawing) element("drawing").src = drawing;
  }

  showTime(elapsed, limit) {
    const left = Math.max(0, limit - elapsed);
    element("time-bar").value = left / limit;
    setText(element("seconds"), `${Math.ceil(left)} s`);
  }

  // As many columns as make the objects largest, in the room that the layout leaves them.
  #arrange() {
    const box = element("objects");
    const [n, { shape, smallest }] = [box.children.length, box.classList.contains("words") ? WORD : PICTURE];
    const fit = (columns) => {
      const across = Math.min((box.clientWidth + GAP) / columns - GAP, WIDEST);
      const down = (box.clientHeight + GAP) / Math.ceil(n / columns) - GAP - LABEL_HEIGHT;
      const height = Math.min(across / shape, down);
      // A full last row is worth a little size.
      return { columns, across, height, merit: height * (n % columns ? 0.92 : 1) };
    };
    let [best] = Array.from({ length: n }, (_, index) => fit(index + 1)).sort((one, other) => other.merit - one.merit);
    if (!best || !box.clientWidth) return;
    const scrolls = best.height < smallest;
    if (scrolls) best = { ...fit(Math.max(1, Math.floor(box.clientWidth / (2 * smallest * shape)))), height: 2 * smallest - GAP };
    const width = Math.min(best.across, best.height * shape ** 2);
    const sizes = { columns: best.columns, width: `${Math.floor(width)}px`, height: `${Math.floor(best.height) + LABEL_HEIGHT}px` };
    for (const [name, value] of Object.entries(sizes)) box.style.setProperty(`--${name}`, value);
    box.classList.toggle("scrolls", scrolls);
  }
}
