// The real trials: the server's state on the board, and the player's moves back to the server.

import { Courier } from "./courier.js";
import { element, showBanner } from "./page.js";

const IDLE_WARNING_SECONDS = 30;

export class Trials {
  #board;
  #settings;
  #send;
  #state = null;
  #courier = null;
  #isOnline = true;
  #hasMoved = false;
  #idleAt = null;
  #timer = setInterval(() => this.#render(), 100);

  constructor(board, settings, send) {
    this.#board = board;
    this.#settings = settings;
    this.#send = send;
    board.onChoose = (position) => this.#move({ type: "answer", position });
    board.pad.onChange = () => this.#courier?.notice();
    element("submit").onclick = () => this.#move({ type: "submit" });
  }

  get isShowingFeedback() {
    return this.#state?.phase === "feedback";
  }

  receive(message) {
    const { pad } = this.#board;
    if (message.type === "state") this.#adopt(message);
    else if (message.type === "partner") this.#notePartner(message);
    else if (message.trial !== this.#state.trial) return;
    else if (message.type === "ink") pad.extend(message.stroke, message.points);
    else if (message.type === "saved") this.#courier?.acknowledge(message.stroke);
    else if (message.type === "began") [pad.elapsed, this.#state.canAnswer] = [0, message.canAnswer];
    this.#render();
  }

  loseConnection() {
    this.#isOnline = false;
    this.#render();
  }

  stop() {
    clearInterval(this.#timer);
    this.#courier?.stop();
    this.#board.pad.enable(false);
  }

  #notePartner({ online, idleIn }) {
    this.#state.partnerOnline = online;
    this.#noteIdleTime(idleIn);
  }

  #noteIdleTime(seconds) {
    this.#idleAt = seconds === null ? null : performance.now() + seconds * 1000;
  }

  #adopt(state) {
    const { pad } = this.#board;
    const mayDraw = state.role === "sketcher" && ["loading", "open"].includes(state.phase);
    // Within a trial, the sketcher's own page may hold ink that the server has not had yet.
    if (!(mayDraw && state.trial === this.#state?.trial && this.#courier)) {
      this.#courier?.stop();
      pad.load(state.strokes);
      pad.elapsed = state.elapsed;
      this.#courier = mayDraw ? new Courier(pad, state.trial, this.#send) : null;
    } else if (!this.#isOnline) {
      const lastTime = pad.strokes.at(-1)?.at(-1)[2];
      pad.elapsed = state.elapsed ?? (lastTime === undefined ? null : lastTime / 1000);
    }
    [this.#state, this.#isOnline, this.#hasMoved] = [state, true, false];
    this.#noteIdleTime(state.idleIn);
    if (state.phase === "open") this.#courier?.resend();
    this.#loadPictures(state);
  }

  async #loadPictures(state) {
    const haveCome = await this.#board.setPictures(state.pictures);
    if (state !== this.#state) return;
    if (!haveCome) setTimeout(() => state === this.#state && this.#loadPictures(state), 1000);
    else if (state.phase === "loading") {
      this.#idleAt = null;
      this.#send({ type: "ready", trial: state.trial });
    }
  }

  #move(move) {
    this.#board.pad.enable(false);
    this.#courier?.flush();
    this.#send({ ...move, trial: this.#state.trial });
    this.#hasMoved = true;
    this.#render();
  }

  #render() {
    const [state, { pad }, settings] = [this.#state, this.#board, this.#settings];
    const isSketcher = state.role === "sketcher";
    const canMove = this.#isOnline && !this.#hasMoved;
    const hasBegun = pad.elapsed !== null;
    const isOpen = state.phase === "open" && !(pad.elapsed > settings.timeLimit);
    pad.enable(isSketcher && canMove && isOpen && (hasBegun || state.partnerOnline));
    element("submit").hidden = !(isSketcher && settings.needsSubmit);
    element("submit").disabled = !(canMove && isOpen && hasBegun);
    this.#board.show({
      ...state,
      isSketcher,
      role: settings.recognition ? "" : isSketcher ? "You draw" : "You guess",
      round: `Round ${state.round} of ${state.rounds}`,
      score: settings.hasBonus ? `Bonus ${settings.currency}${state.bonus}` : "",
      prompt: this.#prompt(isOpen, hasBegun),
      canAnswer: canMove && state.canAnswer,
    });
    this.#board.showTime(state.phase === "feedback" ? state.elapsed : pad.elapsed);
    if (this.#isOnline) showBanner(this.#warning(hasBegun));
  }

  #prompt(isOpen, hasBegun) {
    const { role, phase, choice, target, earned, canAnswer } = this.#state;
    if (phase === "loading") return "Get ready…";
    if (phase === "feedback") {
      if (choice === target) return earned ? `Right! You earn ${this.#settings.currency}${earned.toFixed(3)}.` : "Right!";
      return role === "sketcher" ? "Your partner chose another object." : "Not this time. The target is marked.";
    }
    if (role === "sketcher") return isOpen ? "Draw the target, so that your partner can pick it." : "The drawing is done. Your partner is choosing…";
    if (canAnswer) return "Which object does the drawing show? Pick it.";
    return hasBegun ? "Your partner is drawing. You can pick once they submit." : "Your partner is about to draw…";
  }

  #warning(hasBegun) {
    if (!this.#state.partnerOnline) return "Your partner has lost the connection. Waiting for them…";
    if (this.#idleAt === null || (hasBegun && this.#state.role === "sketcher")) return null;
    const left = Math.ceil((this.#idleAt - performance.now()) / 1000);
    return left <= IDLE_WARNING_SECONDS ? `Still there? Your session ends in ${Math.max(0, left)} s unless you play.` : null;
  }
}
