// The drawing surface: mouse, touch and pen in, and pieces of strokes out.

import { paint, strokesLeft } from "./ink.js";

const SMALLEST_STEP = 0.7;
const INTERVAL_MS = 30;
const POINTS_IN_PIECE = 250;

export class Pad {
  // Gives an event's milliseconds since the first pen-down, or null once time is up.
  timeOf = () => null;
  onPiece = () => {};
  #canvas;
  #settings;
  #parts = [];
  #pointer = null;
  #piece = null;
  #last = null;
  #timer = null;
  #isEnabled = false;
  #isStale = false;

  constructor(canvas, settings) {
    this.#canvas = canvas;
    this.#settings = settings;
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => this.#release(event));
    canvas.addEventListener("pointercancel", (event) => this.#release(event));
    // Left to the browser, a quick stroke becomes a fling, which the next tap only stops.
    for (const type of ["touchstart", "touchmove", "contextmenu"]) {
      canvas.addEventListener(type, (event) => event.cancelable && event.preventDefault(), { passive: false });
    }
    new ResizeObserver(() => this.#repaint()).observe(canvas);
  }

  enable(isEnabled) {
    this.#isEnabled = isEnabled;
    this.#canvas.classList.toggle("active", isEnabled);
    if (!isEnabled) this.lift();
  }

  show(parts) {
    this.#parts = parts;
    this.#repaint();
  }

  lift() {
    if (this.#pointer === null) return;
    this.#pointer = null;
    this.#flush();
  }

  #repaint() {
    if (this.#isStale) return;
    this.#isStale = true;
    requestAnimationFrame(() => {
      this.#isStale = false;
      const { canvas: side, penWidth } = this.#settings;
      const scale = Math.max(1, (this.#canvas.clientWidth * devicePixelRatio) / side);
      paint(this.#canvas, strokesLeft([...this.#parts, this.#piece ?? {}]), side, penWidth, scale);
    });
  }

  #press(event) {
    // One pointer at a time, so that a second finger leaves no ink.
    if (!this.#isEnabled || this.#pointer !== null || event.button !== 0) return;
    event.preventDefault();
    this.#last = this.#parts.findLast((part) => part.points?.length)?.points.at(-1);
    const point = this.#locate(event);
    if (!point) return;
    this.#canvas.setPointerCapture(event.pointerId);
    [this.#pointer, this.#last] = [event.pointerId, point];
    this.#piece = { type: "ink", starts: true, points: [point] };
    this.#flush();
  }

  #move(event) {
    if (event.pointerId !== this.#pointer) return;
    const samples = event.getCoalescedEvents?.() ?? [];
    for (const sample of samples.length ? samples : [event]) {
      const point = this.#locate(sample);
      if (!point || Math.hypot(point[0] - this.#last[0], point[1] - this.#last[1]) < SMALLEST_STEP) continue;
      this.#last = point;
      if (this.#piece.points.push(point) === POINTS_IN_PIECE) this.#flush();
    }
    this.#repaint();
    if (this.#timer === null) this.#flush();
  }

  #release(event) {
    if (event.pointerId === this.#pointer) this.lift();
  }

  // The first points go at once, and later ones at most every INTERVAL_MS.
  #flush() {
    const piece = { ...this.#piece, ends: this.#pointer === null };
    clearTimeout(this.#timer);
    this.#timer = null;
    if (!piece.ends && !piece.points.length) return;
    this.#piece = piece.ends ? null : { type: "ink", starts: false, points: [] };
    if (!piece.ends) this.#timer = setTimeout(() => this.#flush(), INTERVAL_MS);
    this.onPiece(piece);
  }

  // The pen slides along the edge, so no ink is stored that nobody saw.
  #locate(event) {
    const [side, box, time] = [this.#settings.canvas, this.#canvas.getBoundingClientRect(), this.timeOf(event)];
    const place = (share) => Math.round(Math.min(1, Math.max(0, share)) * side * 10) / 10;
    if (time === null) return null;
    return [place((event.clientX - box.left) / box.width), place((event.clientY - box.top) / box.height), Math.max(time, this.#last?.[2] ?? 0)];
  }
}
