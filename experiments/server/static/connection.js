// The socket to the server, which reconnects by itself, and this tab's identity.

const SILENCE_MS = 15000;
const ID_PARAMETERS = ["prolific_pid", "participant", "id"];

function identify() {
  const query = new Map([...new URLSearchParams(location.search)].map(([k, v]) => [k.toLowerCase(), v.trim()]));
  const parameter = ID_PARAMETERS.find((name) => query.get(name));
  const id = parameter ? query.get(parameter).slice(0, 200) : null;
  // With an id, the seat outlives the tab. Without one, each tab is a person of its own.
  const storage = id ? localStorage : sessionStorage;
  const key = `sketchcomm:${id?.toLowerCase() ?? ""}`;
  if (!storage.getItem(key)) {
    const bytes = crypto.getRandomValues(new Uint8Array(16));
    storage.setItem(key, Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""));
  }
  return { token: storage.getItem(key), id, prolific: parameter === "prolific_pid" };
}

export class Connection {
  #identity = identify();
  #socket;
  #watchdog;
  #onMessage;
  #onLost;

  constructor(onMessage, onLost) {
    this.#onMessage = onMessage;
    this.#onLost = onLost;
    this.#open();
  }

  send(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  close() {
    clearTimeout(this.#watchdog);
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  #open() {
    this.#socket = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws"));
    this.#socket.onopen = () => this.send({ type: "hello", ...this.#identity });
    this.#socket.onclose = () => this.#retry();
    this.#socket.onmessage = (event) => {
      this.#watch();
      this.#onMessage(JSON.parse(event.data));
    };
    this.#watch();
  }

  #watch() {
    clearTimeout(this.#watchdog);
    this.#watchdog = setTimeout(() => this.#retry(), SILENCE_MS);
  }

  #retry() {
    this.close();
    this.#onLost();
    this.#watchdog = setTimeout(() => this.#open(), 300 + 700 * Math.random());
  }
}
