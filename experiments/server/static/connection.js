// The line to the server. It reconnects by itself, keeps the study's clock, and holds on to each
// move until the server has saved it.

const QUIET_MS = 4500;
const SILENCE_MS = 15000;
const LONGEST_ROUND_TRIP = 0.5;
const ID_PARAMETERS = ["prolific_pid", "participant", "id"];

const randomHex = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

const query = new Map([...new URLSearchParams(location.search)].map(([key, value]) => [key.toLowerCase(), value.trim()]));
const parameter = ID_PARAMETERS.find((name) => query.get(name));
const id = parameter ? query.get(parameter).slice(0, 200) : null;
export const isFromProlific = parameter === "prolific_pid";

export class Connection {
  // Moves that are not saved yet, oldest first.
  pending;
  // With an id, the seat outlives the tab. Without one, each tab is a person of its own.
  #storage = id ? localStorage : sessionStorage;
  #key = `sketchcomm:${id?.toLowerCase() ?? ""}`;
  #page = randomHex();
  #count;
  #isCaughtUp = false;
  #clock = { offset: 0, roundTrip: Infinity };
  #socket;
  #timers = [];
  #onMessage;
  #onLine;

  // `onLine` is told whether the line works.
  constructor(onMessage, onLine) {
    [this.#onMessage, this.#onLine] = [onMessage, onLine];
    if (!this.#storage.getItem(this.#key)) this.#storage.setItem(this.#key, randomHex());
    this.pending = JSON.parse(this.#storage.getItem(`${this.#key}:moves`) ?? "[]");
    this.#count = this.pending.at(-1)?.n ?? 0;
    addEventListener("pagehide", () => this.#socket && this.#store());
    addEventListener("offline", () => this.#socket && this.#onLine(false));
    this.#open();
  }

  // Seconds on the study's clock, at a time of this page's.
  now(time = performance.now()) {
    return time / 1000 + this.#clock.offset;
  }

  get isUnsure() {
    return this.#clock.roundTrip > LONGEST_ROUND_TRIP;
  }

  send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  move(move) {
    this.pending.push({ ...move, n: ++this.#count });
    if (this.#isCaughtUp) this.send(this.pending.at(-1));
    if (move.type !== "ink" || move.ends) this.#store();
  }

  close() {
    this.#hangUp();
    this.#socket = null;
  }

  #open() {
    const token = this.#storage.getItem(this.#key);
    this.#socket = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws"));
    this.#socket.onopen = () => {
      this.#ping();
      this.send({ type: "hello", token, page: this.#page, id, prolific: isFromProlific });
    };
    this.#socket.onclose = () => this.#retry();
    this.#socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    this.#watch();
  }

  #receive(message) {
    this.#watch();
    this.#onLine(true);
    if (message.type === "pulse") return this.#ping();
    if (message.type === "pong") return this.#setClock(message);
    if (message.type === "saved") return this.#forget(message.n);
    if (message.type === "state") {
      this.#forget(message.saved ?? Infinity);
      this.#count = Math.max(this.#count, message.saved ?? 0);
      if (!this.#isCaughtUp) this.pending.forEach((move) => this.send(move));
      this.#isCaughtUp = true;
    }
    this.#onMessage(message);
  }

  #ping() {
    this.send({ type: "ping", sent: performance.now() / 1000 });
  }

  // The quickest round trip sets the clock, unless a later one shows that it has slipped.
  #setClock({ sent, now }) {
    const roundTrip = performance.now() / 1000 - sent;
    const offset = now - sent - roundTrip / 2;
    const hasSlipped = Math.abs(offset - this.#clock.offset) > (roundTrip + this.#clock.roundTrip) / 2 + 0.02;
    if (hasSlipped || roundTrip < this.#clock.roundTrip) this.#clock = { offset, roundTrip };
  }

  #forget(n) {
    this.pending = this.pending.filter((move) => move.n > n);
    this.#store();
  }

  #store() {
    try {
      this.#storage.setItem(`${this.#key}:moves`, JSON.stringify(this.pending));
    } catch (error) {
      // The moves are still in memory, and only a reload would lose them.
      if (error.name !== "QuotaExceededError") throw error;
    }
  }

  #watch() {
    this.#timers.forEach(clearTimeout);
    this.#timers = [setTimeout(() => this.#onLine(false), QUIET_MS), setTimeout(() => this.#retry(), SILENCE_MS)];
  }

  #hangUp() {
    this.#timers.forEach(clearTimeout);
    this.#isCaughtUp = false;
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  #retry() {
    this.#hangUp();
    this.#onLine(false);
    this.#timers = [setTimeout(() => this.#open(), 300 + 700 * Math.random())];
  }
}
