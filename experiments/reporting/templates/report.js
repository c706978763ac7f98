// Saving figures, copying tables, and fitting wide tables to a phone or a sheet of paper.
const PNG_DOTS_PER_MM = 600 / 25.4;
const PRINTED_WIDTH = 660; // px: what A4 and US Letter both leave between the margins
const MINUS = /(?<=^|[\s[(])-(?=\d)/g;
const SIGNED_NUMBER = /^[+-][\d.,]+%?$/;
const SYMBOLS = /^(b|t|z|p|n|r|d|df|SE|SD|M)$/;

function download(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function saveFigure(figure, kind) {
  const image = figure.querySelector("img");
  const width = Number(figure.querySelector("select").value);
  const svg = new DOMParser().parseFromString(await (await fetch(image.src)).text(), "image/svg+xml").documentElement;
  const height = (width * svg.viewBox.baseVal.height) / svg.viewBox.baseVal.width;
  const name = `${figure.dataset.name}.${kind}`;
  svg.setAttribute("width", `${width}mm`);
  svg.setAttribute("height", `${height}mm`);
  if (kind === "svg") return download(new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }), name);
  if (kind === "pdf") return printAlone(image, figure.dataset.name, width, height);
  const canvas = new OffscreenCanvas(Math.round(width * PNG_DOTS_PER_MM), Math.round(height * PNG_DOTS_PER_MM));
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  download(await canvas.convertToBlob(), name);
}

// The browser's own printing keeps lines and text as vectors, on a page of the figure's size.
async function printAlone(image, name, width, height) {
  const style = document.createElement("style"), copy = new Image(), title = document.title;
  style.textContent = `#alone { display: none } @page { size: ${width}mm ${height}mm; margin: 0 }
    @media print { body { padding: 0; max-width: none } body > * { display: none }
    #alone { display: block; position: fixed; inset: 0; width: 100%; height: 100% } }`;
  Object.assign(copy, { id: "alone", src: image.src });
  await copy.decode();
  document.body.append(style, copy);
  document.title = name;
  addEventListener("afterprint", () => { style.remove(); copy.remove(); document.title = title; }, { once: true });
  print();
}

function asLatex(caption, [head, ...rows]) {
  const words = { "\\": "\\textbackslash{}", "~": "\\textasciitilde{}", "^": "\\textasciicircum{}", "<": "$<$", ">": "$>$",
    "|": "$|$", "−": "$-$", "±": "$\\pm$", "×": "$\\times$", "²": "$^2$", "χ": "$\\chi$", "′": "$'$", "–": "--", "[": "{[}" };
  const escape = (text) => text.replace(/[&%$#_{}\\~^<>|−±×²χ′–[]/g, (sign) => words[sign] ?? `\\${sign}`);
  const line = (cells) => `${cells.join(" & ")} \\\\`;
  const isNumber = (cell) => cell.className === "number";
  return [
    "\\begin{table} % needs \\usepackage{booktabs}", ...(caption ? [`\\caption{${escape(caption)}}`] : []),
    `\\begin{tabular}{${head.map((cell) => (isNumber(cell) ? "r" : "l")).join("")}}`, "\\toprule",
    line(head.map(({ textContent: text }) => (SYMBOLS.test(text) ? `\\textit{${text}}` : escape(text)))), "\\midrule",
    ...rows.map((row) => line(row.map((cell) => escape(cell.textContent.replace(MINUS, "−"))))),
    "\\bottomrule", "\\end{tabular}", "\\end{table}", "",
  ].join("\n");
}

// For a word processor: an italic title, three rules, and italic symbols. Elsewhere, tabs.
function asApa(caption, rows) {
  const title = document.createElement("i"), table = document.createElement("table");
  title.textContent = caption;
  table.style.cssText = "border-collapse: collapse; border-top: 1px solid; border-bottom: 1px solid";
  rows.forEach((row, number) => {
    const line = table.insertRow();
    for (const { textContent, className } of row) {
      const { style } = Object.assign(line.insertCell(), { textContent });
      style.cssText = `padding: 2pt 6pt; text-align: ${className === "number" ? "right" : "left"}`;
      if (!number) Object.assign(style, { borderBottom: "1px solid", fontStyle: SYMBOLS.test(textContent) ? "italic" : "" });
    }
  });
  // A spreadsheet would run pasted text that starts like a formula.
  const plain = ({ textContent: text, className }) =>
    (className !== "number" && !SIGNED_NUMBER.test(text) && /^[=+\-@]/.test(text) ? "'" : "") + text.replace(/\s+/g, " ");
  const lines = rows.map((row) => row.map(plain).join("\t"));
  return { "text/html": `<p>${title.outerHTML}</p>${table.outerHTML}`, "text/plain": [caption, ...lines].filter(Boolean).join("\n") };
}

function copy(button) {
  const block = button.closest(".table, .methods");
  const caption = block.querySelector(":scope > p:first-child")?.textContent ?? "";
  const rows = [...block.querySelectorAll("tr")].map((row) => [...row.cells]);
  const kind = button.dataset.copy;
  const forms = kind === "apa" ? asApa(caption, rows) : { "text/plain": kind === "latex" ? asLatex(caption, rows) : caption };
  // The copy event works on pages opened from a file or over plain HTTP, as the Clipboard API does not.
  addEventListener("copy", (event) => {
    for (const [type, text] of Object.entries(forms)) event.clipboardData.setData(type, text);
    event.preventDefault();
  }, { once: true });
  button.classList.toggle("done", document.execCommand("copy"));
  setTimeout(() => button.classList.remove("done"), 1500);
}

addEventListener("click", ({ target }) => {
  if (target.dataset?.save) saveFigure(target.closest("figure"), target.dataset.save);
  if (target.dataset?.copy) copy(target);
});

const watcher = new ResizeObserver((entries) => {
  for (const { target: box } of entries) {
    const isWide = box.scrollWidth > box.clientWidth + 1;
    box.parentElement.classList.toggle("wide", isWide);
    if (isWide || box.scrollHeight > box.clientHeight + 1) box.tabIndex = 0;
  }
});
document.querySelectorAll(".scroll").forEach((box) => watcher.observe(box));

// On paper nothing scrolls, so a table that cannot wrap into the page is scaled down to it.
function fitToPaper() {
  const tables = [...document.querySelectorAll(".table table")];
  for (const table of tables) table.style.width = "min-content";
  const widths = tables.map((table) => table.offsetWidth || PRINTED_WIDTH);
  tables.forEach((table, number) => {
    table.style.width = "";
    table.style.setProperty("--fit", Math.min(1, PRINTED_WIDTH / widths[number]));
  });
}
fitToPaper();
