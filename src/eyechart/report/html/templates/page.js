"use strict";
// Text from the run only ever enters the page through text nodes.
const stored = JSON.parse(document.getElementById("stored").textContent);
const PAGE = 6;
const explorers = new Map();

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child != null));
  return made;
}

const pictureUrl = (number) => `data:image/jpeg;base64,${stored.pictures[number]}`;

function placed(made, [x1, y1, x2, y2], [width, height] = [1, 1]) {
  const sides = { left: x1 / width, top: y1 / height, width: (x2 - x1) / width, height: (y2 - y1) / height };
  for (const [side, share] of Object.entries(sides)) made.style[side] = `${100 * share}%`;
  return made;
}

function view({ size }, picture, caption, overlays = []) {
  if (picture === undefined) return null;
  const image = Object.assign(new Image(), { src: pictureUrl(picture), alt: caption });
  const frame = element("div", "frame", image, ...overlays);
  frame.style.maxWidth = `${(17 * size[0]) / size[1]}rem`;
  return element("figure", "", frame, element("figcaption", "", caption));
}

function boxes(sample, record) {
  if (!record.boxes) return [];
  const box = (kind, edges) => placed(element("span", `box ${kind}`), edges, record.size ?? sample.size);
  return [
    ...(record.true_boxes ?? sample.boxes).map((edges) => box("true", edges)),
    ...record.boxes.map((edges, at) => box(at ? "detected" : "located", edges)),
  ];
}

function attentionMap({ extent, across, weights }) {
  const bytes = Uint8Array.from(atob(weights), (letter) => letter.charCodeAt(0));
  const canvas = Object.assign(element("canvas"), { width: across, height: bytes.length / across });
  const pixels = new ImageData(canvas.width, canvas.height);
  bytes.forEach((w, at) => pixels.data.set([40 + 0.84 * w, 0.9 * w, 84 - 0.2 * w, 170], 4 * at));
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return placed(canvas, extent);
}

function answer(title, record, tone) {
  const failed = record.score === undefined;
  const verdict = failed ? "error" : [`score ${+record.score.toFixed(1)}`, record.outcome?.replace("_", " ")].filter(Boolean).join(", ");
  const read = !failed && record.read && element("small", "read", `Read as: ${record.read}`);
  const text = failed ? record.error : record.answer || element("i", "", "empty answer");
  return element("div", `answer ${tone}`, element("small", "", `${title}: ${verdict}`), element("p", "", text), read || null);
}

function recordCard({ sample, cell, record, clean, outcome }) {
  const facts = [
    cell.perturbation + (cell.note ? ` (${cell.note})` : ""),
    cell.strategy,
    `sample ${sample.id}`,
    record.linf === undefined ? null : `largest change ${record.linf}/255`,
    record.steps === undefined ? null : `${record.steps} steps`,
    record.iou === undefined ? null : `IoU ${record.iou.toFixed(2)} with the dashed true box`,
    record.box_unread ? "box unreadable" : null,
  ];
  const title = cell.kind === "clean" ? "Clean" : "Perturbed";
  const tone = { fell: "harm", rose: "help", error: "warning" }[outcome] ?? "";
  const views = record.thumbnail === undefined ? [] : [
    clean && view(clean.size ? clean : sample, clean.thumbnail, "Clean", boxes(sample, clean)),
    view(record.size ? record : sample, record.thumbnail, title, boxes(sample, record)),
    view(sample, record.difference, "Difference, amplified"),
    record.attention && view(record.size ? record : sample, record.thumbnail, "Attention", record.attention.map(attentionMap)),
  ];
  return element("article", "record",
    element("p", "question", sample.question),
    element("p", "facts", facts.filter(Boolean).join(" · ")),
    element("div", "views", ...views),
    element("div", "answers", clean && answer("Clean", clean, ""), answer(title, record, tone)),
    sample.references.length ? element("p", "facts", `References: ${sample.references.join(" · ")}`) : "",
    element("details", "", element("summary", "", "Prompt"), element("pre", "", sample.prompts[record.prompt])));
}

function outcomeOf(record, clean) {
  if (record.score === undefined) return "error";
  if (clean?.score === undefined) return "";
  return ["fell", "held", "rose"][Math.sign(record.score - clean.score) + 1];
}

// Pictures first; then drops, with controls and clean records last.
// The samples take turns, and each starts at another condition.
function entriesOf(panel, cells) {
  const entries = stored.samples.filter((sample) => sample.panel === panel).flatMap((sample, at) => {
    const byCell = new Map(sample.records.map((record) => [record.cell, record]));
    const turns = [0, 0, 0, 0];
    const start = (at * 17) % sample.records.length;
    return [...sample.records.slice(start), ...sample.records.slice(0, start)].map((record) => {
      const cell = cells[record.cell];
      const clean = byCell.get(cell.baseline);
      const outcome = outcomeOf(record, clean);
      const tier = { control: 2, clean: 3 }[cell.kind] ?? Number(outcome !== "fell");
      const rank = [record.thumbnail === undefined, tier, turns[tier]++];
      return { sample, cell, record, clean, outcome, rank };
    });
  });
  return entries.sort((a, b) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1] || a.rank[2] - b.rank[2]);
}

function matches({ sample, cell, record, clean, outcome }, wanted) {
  const texts = [sample.id, sample.question, record.answer, record.error, clean?.answer];
  return [["perturbation", cell.perturbation], ["strategy", cell.strategy], ["outcome", outcome, record.outcome]]
    .every(([name, ...values]) => !wanted[name] || values.includes(wanted[name]))
    && texts.some((text) => text?.toLowerCase().includes(wanted.text.toLowerCase()));
}

function startExplorer(root, panel) {
  const cells = JSON.parse(root.querySelector("script").textContent);
  const [form, status, list, more] = ["form", "[role=status]", ".records", "button"].map((s) => root.querySelector(s));
  const entries = entriesOf(panel, cells);
  const total = Number(root.dataset.total);
  const held = entries.length < total
    ? ` This page holds ${entries.length.toLocaleString("en")} of the ${total.toLocaleString("en")} records; eyechart export gives them all.`
    : "";
  let found = [];
  for (const name of ["perturbation", "strategy"]) {
    for (const value of new Set(cells.map((cell) => cell[name]))) form.elements[name].add(new Option(value, value));
  }
  function showMore() {
    list.append(...found.slice(list.children.length, list.children.length + PAGE).map(recordCard));
    more.hidden = list.children.length === found.length;
  }
  function filter() {
    const wanted = Object.fromEntries(new FormData(form));
    found = entries.filter((entry) => matches(entry, wanted));
    status.textContent = `Matching records: ${found.length.toLocaleString("en")}. Those with pictures come first, and among them those whose score fell.${held}`;
    list.replaceChildren();
    showMore();
  }
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", showMore);
  filter();
  return (perturbation) => {
    form.reset();
    form.elements.perturbation.value = perturbation;
    filter();
  };
}

function showPanel(panel) {
  for (const part of document.querySelectorAll("[data-panel]")) part.hidden = Number(part.dataset.panel) !== panel;
  for (const section of document.querySelectorAll("section")) {
    section.hidden = !section.querySelector(".part:not([hidden])");
    document.querySelector(`nav a[href="#${section.id}"]`).parentElement.hidden = section.hidden;
  }
  const own = `[data-panel="${panel}"]`;
  for (const image of document.querySelectorAll(`${own} img[data-picture]:not([src])`)) {
    image.src = pictureUrl(image.dataset.picture);
    image.parentElement.addEventListener("click", () => explorers.get(panel)?.(image.parentElement.dataset.perturbation));
  }
  const root = document.querySelector(`${own} .explorer`);
  if (root && !explorers.has(panel)) explorers.set(panel, startExplorer(root, panel));
}

const chooser = document.getElementById("panel");
chooser?.addEventListener("change", () => showPanel(Number(chooser.value)));
showPanel(Number(chooser?.value ?? 0));
