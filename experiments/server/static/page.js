// Small things that every part of a page uses.

export const element = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function showScreen(name, variant) {
  for (const section of document.querySelectorAll("[data-screen]")) {
    const isShown = section.dataset.screen === name;
    if (isShown && section.hidden) scrollTo(0, 0);
    section.hidden = !isShown;
  }
  for (const part of document.querySelectorAll("[data-case]")) {
    part.hidden = !part.dataset.case.split(" ").includes(variant);
  }
}

export function showBanner(text) {
  element("banner").hidden = !text;
  setText(element("banner"), text ?? "");
}

// Unchanged text is left alone, so that screen readers do not repeat it.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
