// The drawing surface: mouse, touch and pen in, strokes out.

import { paint } from "./ink.js";

const SMALLEST_STEP = 0.7;

export class Pad {
  strokes = [];
  onChange = () => {};
  #canvas;
  #settings;
  #pointer = null;
  #isEnabled = false;
  #began = null;
  #isStale = false;

  constructor(canvas, settings) {
    this.#canvas = canvas;
    this.#settings = settings;
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => this.#release(event));
    canvas.addEventListener("pointercancel", (event) => this.#release(event));
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    new ResizeObserver(() => this.repaint()).observe(canvas);
  }

  get isDown() {
    return this.#pointer !== null;
  }

  // Seconds since the first pen-down, or null before it.
  get elapsed() {
    return this.#began === null ? null : (performance.now() - this.#began) / 1000;
  }

  set elapsed(seconds) {
    this.#began = seconds === null ? null : performance.now() - seconds * 1000;
  }

  enable(isEnabled) {
    this.#isEnabled = isEnabled;
    this.#canvas.classList.toggle("active", isEnabled);
    if (!isEnabled) this.#lift();
  }

  load(strokes) {
    this.#pointer = null;
    this.strokes = strokes;
    this.repaint();
  }

  extend(index, points) {
    (this.strokes[index] ??= []).push(...points);
    this.repaint();
  }

  repaint() {
    if (this.#isStale) return;
    this.#isStale = true;
    requestAnimationFrame(() => {
      this.#isStale = false;
      const { canvas: side, penWidth } = this.#settings;
      const scale = Math.max(1, (this.#canvas.clientWidth * devicePixelRatio) / side);
      paint(this.#canvas, this.strokes, side, penWidth, scale);
    });
  }

  #press(event) {
    // One pointer at a time, so that a second finger leaves no ink.
    if (!this.#isEnabled || this.isDown || event.button !== 0) return;
    event.preventDefault();
    this.#began ??= event.timeStamp;
    const point = this.#locate(event);
    if (!point) return;
    this.#canvas.setPointerCapture(event.pointerId);
    this.#pointer = event.pointerId;
    this.extend(this.strokes.length, [point]);
    this.onChange();
  }

  #move(event) {
    if (event.pointerId !== this.#pointer) return;
    const stroke = this.strokes.at(-1);
    const samples = event.getCoalescedEvents?.() ?? [];
    for (const sample of samples.length ? samples : [event]) {
      const [point, last] = [this.#locate(sample), stroke.at(-1)];
      if (point && Math.hypot(point[0] - last[0], point[1] - last[1]) >= SMALLEST_STEP) stroke.push(point);
    }
    this.repaint();
    this.onChange();
  }

  #release(event) {
    if (event.pointerId === this.#pointer) this.#lift();
  }

  #lift() {
    if (!this.isDown) return;
    this.#pointer = null;
    this.onChange();
  }

  // The pen slides along the edge, so no ink is stored that nobody saw. Null once time is up.
  #locate(event) {
    const { canvas: side, timeLimit } = this.#settings;
    const box = this.#canvas.getBoundingClientRect();
    const place = (share) => Math.round(Math.min(1, Math.max(0, share)) * side * 10) / 10;
    const time = Math.max(Math.round(event.timeStamp - this.#began), this.strokes.at(-1)?.at(-1)[2] ?? 0);
    if (time > timeLimit * 1000) return null;
    return [place((event.clientX - box.left) / box.width), place((event.clientY - box.top) / box.height), time];
  }
}
