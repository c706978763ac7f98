// The researcher's page. Its secret follows the "#" of the address, and goes out only in a header.

import { paint } from "./ink.js";
import { element, make, setText, showBanner } from "./page.js";

const REFRESH_MS = 1000;
const THUMBNAIL_PIXELS = 200;
const COUNTS = { waiting: "people waiting", playing: "games playing", finished: "finished", reduced: "lost a player", abandoned: "abandoned", free: "still to hand out" };
const STATUSES = { reading: "at the instructions", released: "partner left", unmatched: "waited in vain", failed: "pictures failed", dropped: "dropped out" };
let study;
let openGame = null;

async function get(path) {
  const response = await fetch(`researcher/${path}`, { headers: { Authorization: `Bearer ${location.hash.slice(1)}` } });
  if (!response.ok) throw Object.assign(new Error(response.statusText), { status: response.status });
  return response.json();
}

// An item keeps its element for as long as it lasts, so that no click or selection in it is lost.
function fill(id, items, template, update) {
  const parent = element(id);
  const nodes = new Map([...parent.children].map((node) => [node.dataset.key, node]));
  for (const item of items) {
    const [key, shown] = [String(item.key), JSON.stringify(item)];
    const node = nodes.get(key) ?? parent.appendChild(element(template).content.firstElementChild.cloneNode(true));
    if (node.shown !== shown) update(node, item);
    [node.dataset.key, node.shown] = [key, shown];
    nodes.delete(key);
  }
  nodes.forEach((node) => node.remove());
}

function linkToGame(button, { number, name }) {
  setText(button, name ?? "");
  Object.assign(button, { hidden: !name, onclick: () => showHistory(number, name) });
}

function showTile(figure, item) {
  const { picture, target, strokes, drawing, text, caption } = item;
  const part = (selector, isShown) => Object.assign(figure.querySelector(selector), { hidden: !isShown });
  Object.assign(part("img.target", picture), picture && { src: picture, title: target });
  Object.assign(part(".shown", drawing), drawing && { src: drawing });
  setText(part("span.target", !picture), target);
  setText(part(".said", text !== null), text ?? "");
  paint(part("canvas", !drawing && text === null), strokes, study.canvas, study.penWidth, THUMBNAIL_PIXELS / study.canvas);
  linkToGame(figure.querySelector("button"), item);
  setText(figure.querySelector("figcaption div"), caption);
  figure.classList.toggle("wrong", caption.includes("Wrong"));
}

function showPerson(row, person) {
  const { key, id, status, online, minutes, role, bonus } = person;
  const away = ["reading", "waiting", "playing"].includes(status) && !online ? " (offline)" : "";
  const cells = [key, id ?? "–", (STATUSES[status] ?? status) + away, minutes === null ? "" : `${minutes} min`, role ?? "", study.currency + bonus];
  row.querySelectorAll("td:empty, td.filled").forEach((cell, index) => setText(Object.assign(cell, { className: "filled" }), String(cells[index])));
  linkToGame(row.querySelector("button"), person);
}

async function refreshHistory() {
  const number = openGame;
  const trials = await get(`games/${number}`);
  if (number === openGame) fill("history-trials", trials, "tile", showTile);
}

function showHistory(number, name) {
  openGame = number;
  setText(element("history-name"), name);
  element("history-trials").replaceChildren();
  element("history").showModal();
  refreshHistory();
}

async function refresh() {
  try {
    study = await get("overview");
    element("counts").replaceChildren(...Object.entries(COUNTS).map(([key, label]) => make("div", {}, make("strong", {}, study.counts[key] ?? 0), label)));
    fill("games", study.rooms, "tile", showTile);
    fill("people", study.people, "person", showPerson);
    for (const id of ["code", "bonuses", "warning"]) setText(element(id), study[id]);
    if (element("history").open) await refreshHistory();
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
