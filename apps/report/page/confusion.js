// The confusion matrix of the images shown. Each cell selects its images.
import { className, isJudged, isWrong, report } from "./data.js";
import { clipped, html, note, section } from "./dom.js";
import { clamp, groupBy } from "./maths.js";
import { state, update } from "./state.js";
import { counted, nouns, whole } from "./words.js";

const mostClasses = 50;

function cellsOf(judged) {
  const groups = groupBy(judged, (point) => point.label * report.classes.length + point.prediction);
  return [...groups].sort(([a], [b]) => a - b).map(([, members]) => ({ ...members[0], count: members.length }));
}

function wording({ label, prediction }) {
  return `labelled ${className(label)} and predicted ${label === prediction ? "rightly" : className(prediction)}`;
}

function cellButton(cell, attributes, ...children) {
  const includes = (point) => point.label === cell.label && point.prediction === cell.prediction;
  const onclick = () => update({ selection: { name: wording(cell), includes }, focus: null });
  const title = `${counted(cell.count)} ${wording(cell)}`;
  return html("button", { ...attributes, title, "aria-label": title, onclick }, ...children);
}

function matrix(cells, classes, totals) {
  const places = new Map(classes.map((index, at) => [index, at + 1]));
  const size = classes.length;
  const buttons = cells.filter((cell) => places.has(cell.label) && places.has(cell.prediction)).map((cell) => {
    // The root keeps one stray image visible beside a full diagonal.
    const depth = 12 + 88 * Math.sqrt(cell.count / totals.get(cell.label).length);
    const style = `grid-area: ${places.get(cell.label)} / ${places.get(cell.prediction) + 1};
      background: color-mix(in srgb, var(${isWrong(cell) ? "--wrong" : "--accent"}) ${depth}%, var(--paper));
      color: var(${depth > 68 ? "--paper" : "--ink"})`;
    return cellButton(cell, { style }, size <= 16 && cell.count < (size <= 8 ? 1e4 : 1e3) && String(cell.count));
  });
  const named = (index, style, area) => {
    const name = clipped(className(index), style);
    name.style.gridArea = area;
    return name;
  };
  const rowNames = classes.map((index, at) => named(index, "", `${at + 1} / 1`));
  // A large matrix has no room for names under its columns, but the diagonal leads from a column to its row.
  const columnNames = size > 20 ? [] : classes.map((index, at) => named(index, "column", `${size + 1} / ${at + 2}`));
  const ground = html("div", { class: "ground", style: `grid-area: 1 / 2 / span ${size} / span ${size}` });
  const style = `--text: ${size > 16 ? 9 : 10}px; max-width: ${84 + 48 * size}px;
    grid-template: repeat(${size}, ${clamp(240 / size, 11, 36)}px) auto / 84px repeat(${size}, minmax(0, 1fr))`;
  return html("div", { class: "matrix", style }, ground, rowNames, columnNames, buttons);
}

function pairButton(cell) {
  const name = clipped(`${className(cell.label)} → ${className(cell.prediction)}`);
  return cellButton(cell, { class: "pair" }, name, html("b", {}, whole(cell.count)));
}

export function confusion() {
  const judged = state.shown.filter(isJudged);
  if (judged.length === 0) return [];
  const cells = cellsOf(judged);
  const mistakes = cells.filter(isWrong).sort((a, b) => b.count - a.count);
  const involved = [...new Set([...mistakes, ...cells].flatMap((cell) => [cell.label, cell.prediction]))];
  const classes = involved.slice(0, mostClasses).sort((a, b) => a - b);
  const scope = involved.length > mostClasses ? `, in the ${mostClasses} classes most confused` : "";
  const guide = note(
    `The ${counted(judged.length)} shown${scope}. Labels run down, predictions across. Click a cell for its ${nouns}.`,
  );
  return [
    section("Confusion matrix", guide, matrix(cells, classes, groupBy(judged, (point) => point.label))),
    mistakes.length > 0 && section("Most often confused", html("div", {}, mistakes.slice(0, 5).map(pairButton))),
  ];
}
