// A participant's way through the study. The server says which screen is due.

import { Board } from "./board.js";
import { Connection } from "./connection.js";
import { element, setText, showBanner, showScreen } from "./page.js";
import { practise } from "./practice.js";
import { Trials } from "./trials.js";

const settings = JSON.parse(document.body.dataset.settings);
const board = new Board(settings);
const title = document.title;
let connection;
let trials = null;
let waitTimer;
// How far this page has got by itself, which a reconnection must not undo.
let progress = "reading";

function showInstructions() {
  if (progress === "reading") showScreen("instructions");
  if (progress === "entered") connection.send({ type: "enter" });
}

function showWaiting({ timeLeft }) {
  const until = performance.now() + timeLeft * 1000;
  const count = () => {
    const minutes = Math.ceil((until - performance.now()) / 60000);
    setText(element("wait-left"), minutes > 1 ? `${minutes} more minutes` : "one more minute");
  };
  count();
  waitTimer = setInterval(count, 1000);
  showScreen("waiting");
}

function showTrial(state) {
  if (!trials && document.hidden) document.title = "▶ Your game has started";
  trials ??= new Trials(board, settings, (message) => connection.send(message));
  trials.receive(state);
}

function showEnd({ status, person, bonus, code, url }) {
  finish();
  setText(element("final-bonus"), settings.currency + bonus);
  setText(element("person"), String(person));
  setText(element("code"), code ?? "");
  element("earnings").hidden = !settings.hasBonus || status === "unmatched";
  element("completion").hidden = !code;
  element("return").hidden = !url;
  if (url) element("return").href = url;
  setTimeout(() => showScreen("end", status), trials?.isShowingFeedback ? settings.feedbackTime * 1000 : 0);
}

function showClosed({ reason }) {
  finish();
  showScreen("closed", reason);
}

function finish() {
  trials?.stop();
  connection.close();
  showBanner(null);
}

const screens = {
  consent: () => showScreen("consent"),
  instructions: showInstructions,
  waiting: showWaiting,
  trial: showTrial,
  end: showEnd,
  closed: showClosed,
};

function receive(message) {
  if (message.type === "state") {
    clearInterval(waitTimer);
    showBanner(null);
    screens[message.screen](message);
  } else if (message.type === "refused") {
    console.warn(`The server refused a message: ${message.reason}`);
  } else {
    trials?.receive(message);
  }
}

function loseConnection() {
  trials?.loseConnection();
  showBanner("The connection is lost. Reconnecting…");
}

element("agree").onclick = () => connection.send({ type: "consent" });
element("decline").onclick = () => showClosed({ reason: "declined" });
element("start").onclick = async (event) => {
  // This button appears where "I agree" was, so a double click there would skip the instructions.
  if (event.detail > 1) return;
  progress = "practising";
  if (settings.practice) await practise(board, settings);
  progress = "entered";
  showScreen("connecting");
  connection.send({ type: "enter" });
};
document.addEventListener("visibilitychange", () => (document.title = title));

try {
  connection = new Connection(receive, loseConnection);
} catch (error) {
  if (error.name !== "SecurityError") throw error;
  showBanner("Please allow this site to store data, so that it can keep your place, and reload.");
}
