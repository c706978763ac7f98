// A participant's way through the study. The server says which screen is due.

import { Board } from "./board.js";
import { Connection, isFromProlific } from "./connection.js";
import { fillSurvey, isFilledIn, showTexts } from "./forms.js";
import { element, setText, showBanner, showScreen } from "./page.js";
import { practise } from "./practice.js";
import { Trials } from "./trials.js";

const settings = JSON.parse(document.body.dataset.settings);
const board = new Board(settings);
const title = document.title;
let connection;
let trials = null;
let survey = null;
let waitTimer;
let isOnline = true;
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
  trials ??= Object.assign(new Trials(board, settings, connection), { onWarning: (text) => isOnline && showBanner(text) });
  trials.receive(state);
}

async function showSurvey({ questions, status }) {
  showScreen("survey", status);
  const answers = await (survey ??= fillSurvey(questions));
  showScreen("connecting");
  answers.forEach((answer, question) => connection.send({ type: "response", question, answer }));
  connection.send({ type: "finish" });
}

function showEnd({ status, person, bonus, code, url }) {
  setText(element("final-bonus"), settings.currency + bonus);
  setText(element("person"), String(person));
  setText(element("code"), code ?? "");
  element("earnings").hidden = !settings.hasBonus || status === "unmatched";
  element("completion").hidden = !code;
  element("return").hidden = !url;
  if (url) element("return").href = url;
  finish("end", status);
}

function finish(screen, variant) {
  connection.close();
  showBanner(null);
  showScreen(screen, variant);
}

const screens = {
  consent: () => showScreen("consent"),
  instructions: showInstructions,
  waiting: showWaiting,
  trial: showTrial,
  survey: showSurvey,
  end: showEnd,
  closed: ({ reason }) => finish("closed", reason),
};

function receive(message) {
  if (message.type === "refused") return console.warn(`The server refused a message: ${message.reason}`);
  if (message.type !== "state") return trials?.receive(message);
  clearInterval(waitTimer);
  if (message.screen !== "trial") {
    trials?.stop();
    trials = null;
    showBanner(null);
  }
  screens[message.screen](message);
}

function noteLine(works) {
  if (works !== isOnline) showBanner(works ? null : `The connection is lost. Reconnecting…${trials ? " What you do meanwhile is kept." : ""}`);
  isOnline = works;
}

element("agree").onclick = (event) => isFilledIn(event.target) && connection.send({ type: "consent" });
element("decline").onclick = () => finish("closed", "declined");
element("start").onclick = async (event) => {
  // This button appears where "I agree" was, so a double click there would skip the instructions.
  if (event.detail > 1 || !isFilledIn(event.target)) return;
  progress = "practising";
  if (settings.practice) await practise(board, settings);
  progress = "entered";
  showScreen("connecting");
  connection.send({ type: "enter" });
};
document.addEventListener("visibilitychange", () => (document.title = title));
document.body.classList.toggle("prolific", isFromProlific);
showTexts();

try {
  connection = new Connection(receive, noteLine);
} catch (error) {
  if (error.name !== "SecurityError") throw error;
  showBanner("Please allow this site to store data, so that it can keep your place, and reload.");
}
