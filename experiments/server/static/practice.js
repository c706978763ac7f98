// A practice round in each role. It uses plain shapes, so the study's objects stay unseen.

import { element } from "./page.js";

const SHAPES = [
  '<circle cx="50" cy="50" r="30"/>',
  '<path d="M50 18 83 78H17z"/>',
  '<path d="m50 15 9 25h26L64 56l8 26-22-16-22 16 8-26-21-16h26z"/>',
  '<path d="M23 23h54v54H23z"/>',
];
const [TO_DRAW, TO_GUESS] = [2, 1];
const SKETCH = '<path fill="none" stroke="black" stroke-width="1.7" stroke-linecap="round" d="M49 21Q38 48 21 75q30 4 59-2Q67 49 47 19"/>';

const picture = (shape) =>
  `data:image/svg+xml,${encodeURIComponent(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100" fill="#6c8ea4">${shape}</svg>`)}`;

function nextClick(label) {
  const button = Object.assign(element("next"), { hidden: false, textContent: label });
  return new Promise((resolve) => (button.onclick = resolve));
}

async function practiseDrawing(board, settings) {
  const { pad } = board;
  board.show({ isSketcher: true, role: "Practice", round: "As the sketcher", score: "", target: TO_DRAW, prompt: "Draw the target on the white square." });
  pad.enable(true);
  pad.onChange = () => (element("next").disabled = false);
  const timer = setInterval(() => {
    board.showTime(pad.elapsed);
    if (pad.elapsed > settings.timeLimit) pad.enable(false);
  }, 100);
  await nextClick("Next");
  clearInterval(timer);
  pad.enable(false);
  pad.load([]);
}

async function practiseGuessing(board, settings) {
  const view = { role: "Practice", round: settings.recognition ? "" : "As the viewer", score: "", drawing: picture(SKETCH) };
  element("next").disabled = true;
  const leaving = nextClick(settings.recognition ? "Start" : "Find a partner");
  board.showTime(null);
  board.show({ ...view, canAnswer: true, prompt: "Which object does the drawing show? Pick it." });
  const choice = await new Promise((resolve) => (board.onChoose = resolve));
  const prompt = choice === TO_GUESS ? "Right! That is all there is to it." : "Not quite. It showed the triangle.";
  board.show({ ...view, target: TO_GUESS, choice, prompt });
  element("next").disabled = false;
  await leaving;
}

export async function practise(board, settings) {
  board.setPictures(SHAPES.map(picture));
  board.showTime(null);
  element("next").disabled = true;
  if (!settings.recognition) await practiseDrawing(board, settings);
  await practiseGuessing(board, settings);
  element("next").hidden = true;
}
