// The files that a reader can take away.
import { colourings, paintMarker, themed } from "./colours.js";
import { report } from "./data.js";
import { html } from "./dom.js";
import { canvas } from "./map.js";
import { state } from "./state.js";
import { shortened } from "./words.js";

function download(blob, name) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** As CsvWriter::text: a spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
function csvText(text) {
  const inert = /^['\s]*[=+\-@]/.test(text) && !Number.isFinite(Number(text)) ? `'${text}` : text;
  return /[",;|\t\r\n]|^ | $/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

export function saveCsv(list, name) {
  const rows = list.map((point) => [
    csvText(point.path),
    csvText(report.classes[point.label] ?? ""),
    csvText(report.classes[point.prediction] ?? ""),
    point.prediction >= 0 ? point.confidence : "",
    point.novelty,
    point.split.key,
    csvText(report.groups[point.group] ?? ""),
  ]);
  const lines = ["path,label,predicted,confidence,novelty,split,group", ...rows.map((row) => row.join(","))];
  download(new Blob([`${lines.join("\n")}\n`], { type: "text/csv;charset=utf-8" }), name);
}

/** The legend as a list, with a ramp told by its two ends. */
function legendEntries() {
  const { key, scale } = colourings[state.colouring];
  if (key) return key();
  const { markers, ends } = scale();
  return [0, 16, 32, 48, 63].map((step, i) => ({ marker: markers[step], name: [ends[0], "", "", "", ends[1]][i] }));
}

/** The view as it is, with its legend at the right. */
export function savePng() {
  const ratio = canvas.width / canvas.clientWidth;
  const [line, column] = [20, 220];
  const rows = Math.max(1, Math.floor(canvas.clientHeight / line) - 3);
  const entries = legendEntries().slice(0, 3 * rows);
  const width = canvas.width + Math.ceil(entries.length / rows) * column * ratio;
  const sheet = html("canvas", { width: Math.round(width), height: canvas.height });
  const pen = sheet.getContext("2d");
  pen.fillStyle = themed("paper");
  pen.fillRect(0, 0, sheet.width, sheet.height);
  pen.drawImage(canvas, 0, 0);
  const write = (text, row, left, weight) => {
    pen.setTransform(ratio, 0, 0, ratio, canvas.width + left * ratio, (row + 1.5) * line * ratio);
    pen.font = `${weight} 13px ${getComputedStyle(document.body).fontFamily}`;
    Object.assign(pen, { fillStyle: themed("ink"), textBaseline: "middle" }).fillText(text, 0, 0, column - 40);
  };
  write(colourings[state.colouring].name, 0, 14, 600);
  entries.forEach(({ name, marker }, at) => {
    write(shortened(name), 1 + at % rows, 32 + Math.floor(at / rows) * column, 400);
    paintMarker(pen, marker, -12, 0);
  });
  sheet.toBlob((blob) => download(blob, "map.png"));
}
