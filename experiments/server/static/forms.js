// What the researcher wrote: the consent and instructions, and the survey.

import { element, make } from "./page.js";

const TEXT_STYLE = `
  * { box-sizing: border-box; max-width: 100%; }
  img, svg { height: auto; }
  h1 { font-size: 1.5rem; line-height: 1.25; margin-top: 0; }
  pre { white-space: pre-wrap; }
  table { display: block; overflow-x: auto; overflow-wrap: normal; border-collapse: collapse; }
  th, td { padding: .3rem .6rem; border: 1px solid #d5dbe0; }
  blockquote { margin: 1rem 0; padding-left: 1rem; border-left: 3px solid #d5dbe0; }`;
const FIELDS = "input, select, textarea";

// In a shadow tree a text's ids and styles are its own, and the box around it confines its drawing.
export function showTexts() {
  for (const host of document.querySelectorAll("[data-html]")) {
    const { content } = make("template", { innerHTML: `<style>${TEXT_STYLE}</style>${host.dataset.html}` });
    content.querySelectorAll("script, meta, base").forEach((node) => node.remove());
    const root = host.attachShadow({ mode: "open" });
    root.append(content);
    root.addEventListener("submit", (event) => event.preventDefault());
    for (const link of root.querySelectorAll("a[href]:not([href^='#'])")) link.target = "_blank";
    for (const link of root.querySelectorAll("a[href^='#']")) link.onclick = () => root.getElementById(link.hash.slice(1))?.scrollIntoView();
  }
}

// Whether the text above a button has what it requires, such as a ticked box. The browser says what not.
export function isFilledIn(button) {
  const root = button.closest("section").querySelector("[data-html]")?.shadowRoot;
  return [...(root?.querySelectorAll(FIELDS) ?? [])].every((field) => field.reportValidity());
}

function ask({ question, kind, options, low, high, required }, name) {
  const legend = make("legend", { dir: "auto" }, question, required ? "" : make("small", {}, " (optional)"));
  if (kind === "text") return make("fieldset", {}, legend, make("textarea", { name, required, rows: 2, maxLength: 2000, ariaLabel: question }));
  // The position is the value, since a form would alter the line ends in a text.
  const option = (text, value) => make("label", { dir: "auto" }, make("input", { type: "radio", name, value, required }), text);
  const ends = kind === "scale" ? [make("div", { className: "ends" }, make("span", {}, low), make("span", {}, high))] : [];
  return make("fieldset", {}, legend, make("div", { className: kind }, ...options.map(option)), ...ends);
}

// Resolves to the answers, as text.
export function fillSurvey(questions) {
  element("questions").replaceChildren(...questions.map(ask));
  return new Promise((resolve) => {
    element("survey").onsubmit = (event) => {
      event.preventDefault();
      element("survey").querySelectorAll("textarea").forEach((box) => (box.value = box.value.trim()));
      const form = new FormData(element("survey"));
      const answer = ({ kind, options }, name) => (kind === "text" ? form.get(name) : options[form.get(name)]) ?? "";
      if (element("survey").reportValidity()) resolve(questions.map(answer).map((text) => text.toWellFormed?.() ?? text));
    };
  });
}
