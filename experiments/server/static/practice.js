// A practice round in each role and medium of the study, on the real board but without the server.
// It uses plain shapes, or words for them, so the study's objects stay unseen.

import { element } from "./page.js";
import { Trials } from "./trials.js";

const SHAPES = {
  circle: '<circle cx="50" cy="50" r="30"/>',
  triangle: '<path d="M50 18 83 78H17z"/>',
  star: '<path d="m50 15 9 25h26L64 56l8 26-22-16-22 16 8-26-21-16h26z"/>',
  square: '<path d="M23 23h54v54H23z"/>',
};
const [TO_SEND, TO_GUESS] = [2, 1];
const SKETCH = '<path fill="none" stroke="black" stroke-width="1.7" stroke-linecap="round" d="M49 21Q38 48 21 75q30 4 59-2Q67 49 47 19"/>';

const picture = (shape) =>
  `data:image/svg+xml,${encodeURIComponent(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100" fill="#6c8ea4">${shape}</svg>`)}`;

function round(settings, medium, isSender) {
  return {
    type: "state", practice: true, trial: 0, phase: "open", awaits: null, idleIn: null, began: null, bonus: null,
    me: 0, sender: isSender ? 0 : settings.sends ? 1 : null, others: settings.players > 1 ? [1] : [], absent: [], isNewPartner: false,
    medium, parts: [], choices: [], canAnswer: !isSender,
    timeLimit: settings.timeLimit ?? 60,
    undo: medium === "drawing" && settings.undo,
    needsSubmit: (medium === "drawing" || !settings.receives) && settings.needsSubmit,
    showsWords: Boolean(settings.showsWords),
    objects: settings.showsWords ? Object.keys(SHAPES) : Object.values(SHAPES).map(picture),
    ...(isSender ? { target: TO_SEND } : { stored: medium === "text" ? "the one with three corners" : picture(SKETCH) }),
  };
}

function play(board, settings, state, label) {
  const next = Object.assign(element("next"), { textContent: label, disabled: true, hidden: Boolean(state.needsSubmit && !state.canAnswer) });
  return new Promise((resolve) => {
    const finish = () => setTimeout(() => resolve(trials.stop()));
    const move = ({ type, position }) => {
      if (type === "submit") finish();
      if (type === "answer") trials.receive({ ...state, phase: "feedback", target: TO_GUESS, choices: [position], earned: 0 });
      // Time can run out before Submit is pressed.
      if (type === "begin") setTimeout(() => next.onclick === finish && Object.assign(next, { hidden: false, disabled: false }), state.timeLimit * 1000);
      else next.disabled = false;
    };
    const trials = new Trials(board, { ...settings, players: 2 }, { pending: [], now: (time = performance.now()) => time / 1000, send() {}, move });
    next.onclick = finish;
    trials.receive(state);
  });
}

export async function practise(board, settings) {
  const rounds = settings.media.flatMap((medium) => settings.roles.map((role) => round(settings, medium, role === "sender")));
  const last = settings.people > 2 ? "Find a group" : settings.people > 1 ? "Find a partner" : "Start";
  for (const state of rounds) await play(board, settings, state, state === rounds.at(-1) ? last : "Next");
  Object.assign(element("next"), { hidden: true, onclick: null });
}
