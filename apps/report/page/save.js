// The files that a reader can take away.
import { colourings, paintMarker, themed } from "./colours.js";
import { groups, has, listed, report, textIn } from "./data.js";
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

/** `columns` holds pairs of a heading and a function from a point to its cell. */
function saveTable(list, columns, name, start = "") {
  const line = (cells) => `${cells.map((cell) => csvText(String(cell ?? ""))).join(",")}\n`;
  const lines = [columns.map(([heading]) => heading), ...list.map((point) => columns.map(([, cell]) => cell(point)))];
  download(new Blob([start + lines.map(line).join("")], { type: "text/csv;charset=utf-8" }), name);
}

const classCell = (field) => (point) => report.classes[point[field]];

export function saveCsv(list, name) {
  saveTable(list, [
    ["path", (point) => point.path],
    ["label", classCell("label")],
    ["predicted", classCell("prediction")],
    ["confidence", (point) => point.prediction >= 0 ? point.confidence : ""],
    ["novelty", (point) => point.novelty],
    ["split", (point) => point.split.key],
    ["group", (point) => textIn(groups, point)],
    ["suggested", classCell("likelierLabel")],
  ], name);
}

/**
 * A file for --labels. It takes the place of any earlier one, so it keeps groups, splits and blank labels. A point that
 * has its first label is for training, even if it lay among unlabelled test images.
 */
export function saveLabels() {
  const [path, label, group] = report.retraining.headings, given = report.points.given_split;
  const side = (point) => point.label >= 0 && point.givenLabel < 0 ? "train" : textIn(given, point);
  const columns = [[path, (point) => point.path], [label, classCell("label")]];
  if (has.groups) columns.push([group, (point) => textIn(groups, point)]);
  if (given.values.length > 0) columns.push(["split", side]);
  for (const column of report.columns) {
    const isTaken = columns.some(([heading]) => heading.toLowerCase() === column.name.toLowerCase());
    if (!isTaken) columns.push([column.name, (point) => textIn(column, point)]);
  }
  // Under a name that is taken, a browser would choose another, and the command would train on the older file.
  const file = `labels-${new Date().toLocaleString("sv").replace(/[-:]/g, "").replace(/\D/g, "-")}.csv`;
  // In the data's order, by which a table's rows are matched if their names are not.
  const row = (point) => report.points.row?.[point.index] ?? point.index;
  const list = listed.filter((point) => point.path !== "").sort((a, b) => row(a) - row(b));
  // The byte-order mark has the file read as UTF-8, whatever --encoding says of the data.
  saveTable(list, columns, file, "\ufeff");
  return { file, count: list.filter((point) => point.label >= 0).length };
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
