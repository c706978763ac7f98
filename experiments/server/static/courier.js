// Sends one trial's strokes as they grow, and again from the last saved one after a lost connection.

const INTERVAL_MS = 30;
const POINTS_IN_MESSAGE = 250;

export class Courier {
  #pad;
  #trial;
  #send;
  #saved;
  #stroke;
  #offset = 0;
  #timer = null;

  constructor(pad, trial, send) {
    this.#pad = pad;
    this.#trial = trial;
    this.#send = send;
    this.#stroke = this.#saved = pad.strokes.length;
  }

  // The first points go at once, and later ones at most every INTERVAL_MS.
  notice() {
    if (this.#timer !== null || !this.flush()) return;
    this.#timer = setTimeout(() => {
      this.#timer = null;
      this.notice();
    }, INTERVAL_MS);
  }

  acknowledge(stroke) {
    this.#saved = Math.max(this.#saved, stroke + 1);
  }

  resend() {
    [this.#stroke, this.#offset] = [this.#saved, 0];
    this.flush();
  }

  stop() {
    clearTimeout(this.#timer);
  }

  // Returns whether there was anything to send.
  flush() {
    const { strokes, isDown } = this.#pad;
    let hasSent = false;
    while (this.#stroke < strokes.length) {
      const [stroke, offset] = [this.#stroke, this.#offset];
      const points = strokes[stroke].slice(offset, offset + POINTS_IN_MESSAGE);
      const isGrowing = isDown && stroke === strokes.length - 1;
      const end = !isGrowing && offset + points.length === strokes[stroke].length;
      if (!points.length && !end) break;
      this.#send({ type: "ink", trial: this.#trial, stroke, offset, points, end });
      [this.#stroke, this.#offset] = end ? [stroke + 1, 0] : [stroke, offset + points.length];
      hasSent = true;
    }
    return hasSent;
  }
}
