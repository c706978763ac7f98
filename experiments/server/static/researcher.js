// The researcher's page. Its secret follows the "#" of the address, and goes out only in a header.

import { paint } from "./ink.js";
import { element, setText, showBanner } from "./page.js";

const REFRESH_MS = 1000;
const THUMBNAIL_PIXELS = 200;
const COUNTS = { waiting: "people waiting", playing: "games playing", finished: "finished", abandoned: "abandoned", free: "still to hand out" };
const STATUSES = { reading: "at the instructions", released: "partner left", unmatched: "waited in vain", dropped: "dropped out" };
const lastShown = new Map();
let study;

const make = (tag, ...children) => {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
};

async function get(path) {
  const response = await fetch(`researcher/${path}`, { headers: { Authorization: `Bearer ${location.hash.slice(1)}` } });
  if (!response.ok) throw Object.assign(new Error(response.statusText), { status: response.status });
  return response.json();
}

// Unchanged parts are left alone, so that a selection or a click in them survives.
function fill(id, items, build) {
  const [parent, before] = [element(id), lastShown.get(id) ?? []];
  const now = items.map((item) => JSON.stringify(item));
  items.forEach((item, index) => {
    if (index >= before.length) parent.append(build(item));
    else if (now[index] !== before[index]) parent.children[index].replaceWith(build(item));
  });
  while (parent.children.length > items.length) parent.lastChild.remove();
  lastShown.set(id, now);
}

function tile({ picture, target, strokes, drawing }, ...caption) {
  const figure = element("tile").content.firstElementChild.cloneNode(true);
  const canvas = figure.querySelector("canvas");
  Object.assign(figure.querySelector(".target"), { src: picture, title: target });
  if (drawing) Object.assign(figure.querySelector(".shown"), { src: drawing, hidden: false });
  canvas.hidden = Boolean(drawing);
  paint(canvas, strokes, study.canvas, study.penWidth, THUMBNAIL_PIXELS / study.canvas);
  figure.querySelector("figcaption").append(...caption);
  return figure;
}

async function showHistory(number, name) {
  setText(element("history-name"), name);
  fill("history-trials", await get(`games/${number}`), (trial) => {
    const figure = tile(trial, `${trial.trial}. ${trial.correct ? "Right" : "Wrong"} in ${trial.rt.toFixed(1)} s`);
    figure.classList.toggle("wrong", !trial.correct);
    return figure;
  });
  element("history").showModal();
}

const gameLink = (number, name) => Object.assign(make("button", name), { onclick: () => showHistory(number, name) });

function personRow({ number, id, status, online, minutes, game, name, role, bonus }) {
  const isActive = ["reading", "waiting", "playing"].includes(status);
  const cells = [
    number,
    id ?? "–",
    (STATUSES[status] ?? status) + (isActive && !online ? " (offline)" : ""),
    minutes === null ? "" : `${minutes} min`,
    game ? gameLink(game, name) : "",
    role ?? "",
    study.currency + bonus,
  ];
  return make("tr", ...cells.map((cell) => make("td", cell)));
}

function show() {
  fill("counts", Object.entries(COUNTS).map(([key, label]) => [study.counts[key], label]), ([count, label]) => make("div", make("strong", count), label));
  fill("games", study.games, (game) => tile(game, gameLink(game.number, game.name), make("br"), `${game.answered} of ${game.rounds} done, ${game.correct} right`));
  fill("people", study.people, personRow);
  setText(element("code"), study.code);
  setText(element("bonuses"), study.bonuses);
}

async function refresh() {
  try {
    study = await get("overview");
    show();
    showBanner(null);
    element("overview").hidden = false;
  } catch (error) {
    const isLocked = error.status === 401;
    showBanner(isLocked ? "This page needs the researcher's whole link, with the secret after the #." : "The server is not answering.");
  }
  setTimeout(refresh, REFRESH_MS);
}

element("history-close").onclick = () => element("history").close();
refresh();
