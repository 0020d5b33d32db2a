"use strict";

const DOTS_PER_MM = 300 / 25.4;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function showTarget(number) {
  for (const part of all("[data-target]")) part.hidden = part.dataset.target !== number;
  for (const tab of all("[data-show]")) tab.ariaPressed = tab.dataset.show === number;
}

function sortBy(header) {
  const table = header.closest("table");
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of all("th", table)) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const collator = new Intl.Collator(document.documentElement.lang, { numeric: true });
  const rows = all("tbody tr", table).sort((...pair) => {
    const [a, b] = pair.map((row) => row.cells[header.cellIndex]);
    if (!a.dataset.value) return sign * collator.compare(a.textContent, b.textContent);
    const [x, y] = [a, b].map((cell) => Number(cell.dataset.value));
    return isNaN(x) - isNaN(y) || sign * (x - y) || 0; // empty cells go last either way
  });
  table.tBodies[0].append(...rows);
}

function crc32(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

// A canvas states no resolution, and journals check it: add a pHYs chunk after the PNG's header.
function withResolution(png) {
  const chunk = new Uint8Array(21);
  const view = new DataView(chunk.buffer);
  view.setUint32(0, 9);
  chunk.set(new TextEncoder().encode("pHYs"), 4);
  for (const at of [8, 12]) view.setUint32(at, Math.round(DOTS_PER_MM * 1000));
  chunk[16] = 1; // the unit is the metre
  view.setUint32(17, crc32(chunk.subarray(4, 17)));
  return new Blob([png.slice(0, 33), chunk, png.slice(33)], { type: "image/png" });
}

async function rasterised(svg, source) {
  const image = new Image();
  image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(source)}`;
  await image.decode();
  const canvas = document.createElement("canvas");
  for (const side of ["width", "height"]) {
    canvas[side] = Math.round(parseFloat(svg.getAttribute(side)) * DOTS_PER_MM);
  }
  const context = canvas.getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return withResolution(await new Promise((resolve) => canvas.toBlob(resolve)));
}

async function exportFigure(figure, format) {
  const svg = figure.querySelector("svg");
  const source = new XMLSerializer().serializeToString(svg);
  const blob =
    format === "png" ? await rasterised(svg, source) : new Blob([source], { type: "image/svg+xml" });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = `${figure.dataset.file}.${format}`;
  link.click();
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-show]")) showTarget(target.dataset.show);
  else if (target.matches("[data-export]")) exportFigure(target.closest("figure"), target.dataset.export);
  else if (target.matches("th button")) sortBy(target.parentElement);
});

document.body.classList.add("tabbed");
showTarget("0");
