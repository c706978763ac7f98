// The chat: its lines, who is typing, and the box to type in. Whatever is typed stays text.

import { element, make, setText } from "./page.js";

export class Chat {
  onType = () => {};
  onSay = () => {};
  #shown = "";

  constructor() {
    element("draft").oninput = (event) => this.onType(event);
    new ResizeObserver(([{ target }]) => (target.scrollTop = target.scrollHeight)).observe(element("lines"));
    element("compose").onsubmit = (event) => {
      event.preventDefault();
      this.sendDraft();
      element("draft").focus();
    };
  }

  sendDraft() {
    const text = element("draft").value.trim();
    this.clearDraft();
    if (text) this.onSay(text.toWellFormed?.() ?? text);
  }

  clearDraft() {
    element("draft").value = "";
  }

  // Each line has its `text`, a `name` and whether it `isMine`.
  show({ lines, typing, hasBox, canType }) {
    const [draft, now] = [element("draft"), JSON.stringify(lines)];
    if (now !== this.#shown) {
      const line = ({ text, name, isMine }) => make("li", { className: isMine ? "mine" : "" }, make("small", {}, name), make("span", { dir: "auto" }, text));
      element("lines").replaceChildren(...lines.map(line));
      element("lines").scrollTop = element("lines").scrollHeight;
      this.#shown = now;
    }
    setText(element("typing"), typing);
    element("compose").hidden = !hasBox;
    const hasOpened = canType && draft.disabled;
    draft.disabled = element("send").disabled = !canType;
    // On a phone, the keyboard would come up before the objects had been seen.
    if (hasOpened && matchMedia("(pointer: fine)").matches) draft.focus();
  }
}
