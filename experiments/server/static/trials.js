// Trials: the server's state and the player's unsaved moves on the board, and new moves to the line.
// Drawing, typing and choosing go on while the line is down, since each move carries its own time.

import { strokesLeft } from "./ink.js";
import { element } from "./page.js";
import { describe } from "./wording.js";

const LATE_SECONDS = 1;
const TYPING_MS = 1500;
const IDLE_WARNING_SECONDS = 30;

export class Trials {
  // What the banner should say, if the line itself is fine.
  onWarning = () => {};
  #board;
  #settings;
  #line;
  #state = null;
  // What this page knows of the present trial, beyond the server's state.
  #local;
  #timer = setInterval(() => this.#render(), 100);

  constructor(board, settings, line) {
    [this.#board, this.#settings, this.#line] = [board, settings, line];
    board.onChoose = (position, event) => this.#move({ type: "answer", position, device: event.pointerType || (event.detail ? null : "keyboard") }, event.timeStamp);
    board.pad.timeOf = (event) => this.#begin(event, event.pointerType || null);
    board.pad.onPiece = (piece) => this.#move(piece);
    board.chat.onType = (event) => this.#type(event);
    board.chat.onSay = (text) => this.#move({ type: "say", text }, Math.min(performance.now(), this.#deadline));
    element("undo").onclick = () => this.#interject("undo");
    element("submit").onclick = () => this.#interject("submit");
  }

  receive(message) {
    if (message.type === "state") this.#adopt(message);
    else if (message.trial !== this.#state?.trial) return;
    else if (message.type === "typing") this.#local.typists.set(message.by, performance.now());
    else this.#apply(message);
    if (this.#state.phase !== "loading" && this.#line.now() - message.now > LATE_SECONDS) this.#local.isLate = true;
    this.#render();
  }

  stop() {
    clearInterval(this.#timer);
    this.#board.pad.enable(false);
    this.#state = null;
  }

  get #isSender() {
    return this.#state.sender === this.#state.me;
  }

  get #deadline() {
    return (this.#local.began ?? Infinity) + this.#state.timeLimit * 1000;
  }

  #adopt(state) {
    const isNew = state.trial !== this.#state?.trial;
    // What is still under the pen or in the box goes out before the trial is left.
    if (this.#state && (isNew || state.phase !== "open")) this.#board.pad.enable(false);
    if (!isNew && this.#isSender && state.phase === "choosing") this.#board.chat.sendDraft();
    if (isNew) {
      this.#local = { since: performance.now(), began: null, typed: -Infinity, typists: new Map(), isLate: false, failures: 0 };
      this.#board.chat.clearDraft();
    }
    this.#state = state;
    this.#local.idleAt = state.idleIn === null ? null : performance.now() + state.idleIn * 1000;
    if (state.phase === "feedback") this.#local.ended ??= performance.now();
    if (state.began !== null) this.#apply({ type: "begin", began: state.began });
    const unsaved = this.#line.pending.filter((move) => move.trial === state.trial);
    unsaved.forEach((move) => this.#apply({ ...move, by: state.me }));
    this.#board.pad.show(state.parts);
    if (unsaved.some((move) => move.type === state.awaits)) state.awaits = null;
    this.#loadObjects(state);
    if (["shown", "seen"].includes(state.awaits)) this.#move({ type: state.awaits });
  }

  async #loadObjects(state) {
    const haveCome = await this.#board.setObjects(state.objects, state.showsWords);
    if (state !== this.#state) return;
    this.#local.failures = haveCome ? 0 : this.#local.failures + 1;
    // News of another partner stays up long enough to be read.
    const pause = state.isNewPartner || state.hasPartnerLeft ? 1500 * this.#settings.feedbackTime : 0;
    const later = (action, ms) => (ms > 0 ? setTimeout(() => state === this.#state && action(), ms) : action());
    if (!haveCome) later(() => this.#loadObjects(state), 1000);
    else if (state.awaits === "ready") later(() => this.#move({ type: "ready" }), this.#local.since + pause - performance.now());
  }

  // A move of this player's, or news of another's.
  #apply(move) {
    const [state, local] = [this.#state, this.#local];
    // News that left the server before this player's answer got there must not reopen the choice.
    state.canAnswer = !state.choices.length && (move.canAnswer ?? state.canAnswer);
    if (move.type === "begin" || (move.type === "shown" && !this.#isSender)) {
      local.began ??= performance.now() - (this.#line.now() - (move.began ?? move.at)) * 1000;
    } else if (move.type === "answer") {
      [state.choices, state.canAnswer] = [[move.position], false];
    } else if (move.type === "submit") {
      local.isSubmitted = true;
    } else if (["ink", "undo", "say"].includes(move.type)) {
      state.parts.push(move);
      local.typists.delete(move.by);
      this.#board.pad.show(state.parts);
    }
  }

  #move(fields, time = performance.now()) {
    const late = this.#local.isLate || this.#line.isUnsure;
    const move = { ...fields, trial: this.#state.trial, at: this.#line.now(time), late };
    this.#apply({ ...move, by: this.#state.me });
    this.#line.move(move);
    if (fields.type !== "ink") this.#render();
  }

  // Starts the trial's clock if need be, and gives the event's time on it.
  #begin(event, device) {
    if (this.#local.began === null) {
      this.#local.began = event.timeStamp;
      this.#move({ type: "begin", device }, event.timeStamp);
    }
    return event.timeStamp > this.#deadline ? null : Math.min(Math.round(event.timeStamp - this.#local.began), this.#state.timeLimit * 1000);
  }

  #type(event) {
    if (this.#isSender) this.#begin(event, matchMedia("(pointer: coarse)").matches ? "touch" : "keyboard");
    if (event.timeStamp < this.#local.typed + TYPING_MS) return;
    this.#local.typed = event.timeStamp;
    this.#line.send({ type: "typing" });
  }

  #interject(type) {
    this.#board.pad.lift();
    this.#board.chat.sendDraft();
    this.#move({ type });
  }

  #render() {
    if (!this.#state) return;
    const [state, local, { pad, chat }, now] = [this.#state, this.#local, this.#board, performance.now()];
    const [isSender, isText, hasBegun] = [this.#isSender, state.medium === "text", local.began !== null];
    const isOpen = state.phase === "open" && now <= this.#deadline && !local.isSubmitted;
    if (isSender && state.phase === "open" && now > this.#deadline) chat.sendDraft();
    const maySend = isSender && isOpen && (hasBegun || !state.absent.length);
    const lines = state.parts.filter((part) => part.type === "say");
    const typists = [...local.typists].filter(([, time]) => isOpen && now < time + 2 * TYPING_MS).map(([by]) => by);
    const words = describe(state, this.#settings, { isSender, isOpen, hasBegun, typists, hasFailed: local.failures > 1 });
    const hasMessage = maySend && (isText ? hasBegun : strokesLeft(state.parts).length > 0);
    pad.enable(maySend && !isText);
    Object.assign(element("undo"), { hidden: !(isSender && state.undo), disabled: !hasMessage });
    Object.assign(element("submit"), { hidden: !(isSender && state.needsSubmit), disabled: !hasMessage });
    this.#board.show({ ...state, ...words, isSender, isText, drawing: isText ? "" : state.stored, canAnswer: state.canAnswer && !local.failures });
    this.#board.showTime(hasBegun ? Math.max(0, (local.ended ?? now) - local.began) / 1000 : 0, state.timeLimit);
    chat.show({
      lines: state.stored && isText ? [{ text: state.stored, name: "" }] : lines.map(({ text, by }) => ({ text, name: words.name(by), isMine: by === state.me })),
      typing: words.typing,
      hasBox: isSender || state.replies,
      canType: isText && (maySend || (isOpen && state.replies && state.canAnswer)),
    });
    const isIdle = local.idleAt !== null && ["open", "choosing"].includes(state.phase) && !(state.phase === "open" && hasBegun) && !state.choices.length;
    const left = Math.max(0, Math.ceil((local.idleAt - now) / 1000));
    this.onWarning(words.warning ?? (isIdle && left <= IDLE_WARNING_SECONDS ? `Still there? Your session ends in ${left} s unless you play.` : null));
  }
}
