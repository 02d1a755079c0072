// Which images are shown: splits, classes, the user's own columns and the search.
import { classMarker, colouredByClass, markerIcon } from "./colours.js";
import { className, has, kindIn, points, report } from "./data.js";
import { byId, clipped, html } from "./dom.js";
import { extent, groupBy } from "./maths.js";
import { classOf, presentSplits, state, update, watch } from "./state.js";
import { nouns, whole } from "./words.js";

function toggled(set, item) {
  const copy = new Set(set);
  if (!copy.delete(item)) copy.add(item);
  return copy;
}

/** A tick box with a name and a count. Rows are made once and then updated, so that the keyboard keeps its place. */
function filterRow(name, onchange, icon, extra) {
  const box = html("input", { type: "checkbox", onchange });
  const count = html("span", { class: "count" });
  const node = html("div", { class: "entry" }, html("label", {}, box, icon, clipped(name)), extra, count);
  return { node, box, count, icon };
}

function splitNote() {
  const isShown = (name) => [...state.splits].some((split) => split.name === name);
  if (!has.labels || !presentSplits.some((split) => split.name === "Training")) return "";
  if (isShown("Training") || isShown("Validation")) {
    return `The model has seen the training labels, so new ${nouns} may fare worse.`;
  }
  return `The model has seen no label of these ${nouns}, so they are the fair view.`;
}

function startSplits() {
  byId("nouns").textContent = nouns;
  const members = groupBy(points, (point) => point.split);
  for (const split of presentSplits) {
    const row = filterRow(split.name, () => update({ splits: toggled(state.splits, split) }));
    row.count.textContent = whole(members.get(split).length);
    byId("splits").append(row.node);
    watch(["splits"], () => row.box.checked = state.splits.has(split));
  }
  watch(["splits"], () => byId("split-note").textContent = splitNote());
}

function classRow(index, indices) {
  const onclick = () => update({ hiddenClasses: toggled(indices, index) });
  const only = html("button", { class: "link", "aria-label": `Only ${className(index)}`, onclick }, "Only");
  const onchange = () => update({ hiddenClasses: toggled(state.hiddenClasses, index) });
  return { index, ...filterRow(className(index), onchange, markerIcon(classMarker(index)), only) };
}

function startClasses() {
  let rows = [];
  byId("all-classes").onclick = () => update({ hiddenClasses: new Set() });
  watch(["edits"], () => {
    const indices = [...report.classes.keys()];
    byId("class-filter").hidden = indices.length === 0;
    if (points.some((point) => point.label < 0 && point.prediction < 0)) indices.push(-1);
    rows = indices.map((index) => classRow(index, indices));
    byId("classes").replaceChildren(...rows.map((row) => row.node));
  });
  watch(["shown", "dark"], () => {
    const members = groupBy(points.filter((point) => state.splits.has(point.split)), classOf);
    for (const { index, box, count, icon } of rows) {
      box.checked = !state.hiddenClasses.has(index);
      count.textContent = whole(members.get(index)?.length ?? 0);
      icon.firstChild.setAttribute("fill", classMarker(index).colour);
    }
    byId("classes").classList.toggle("plain", !colouredByClass());
    byId("all-classes").hidden = state.hiddenClasses.size === 0;
  });
}

/** A measure is filtered by a range, and names by a menu. */
function startColumn(column) {
  const bound = (value, at) =>
    html("input", {
      type: "number",
      step: "any",
      placeholder: value,
      "aria-label": `${column.name} ${at ? "to" : "from"}`,
    });
  const options = column.values.map((name, kind) => [name, kind])
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
    .map(([name, value]) => !column.amount && html("option", { value }, name));
  const controls = column.amount
    ? extent(points.map(column.amount)).map(bound)
    : [html("select", { "aria-label": column.name }, html("option", { value: "" }, "All"), options)];
  const oninput = () => {
    const [low, high] = controls.map(({ value }) => value === "" ? NaN : Number(value));
    const isWithin = (amount) => amount !== null && !(amount < low) && !(amount > high);
    const passes = (point) => column.amount ? isWithin(column.amount(point)) : kindIn(column, point) === low;
    const filters = new Map(state.filters).set(column, passes);
    if (controls.every(({ value }) => value === "")) filters.delete(column);
    update({ filters });
  };
  byId("columns").hidden = false;
  byId("columns").append(html("div", { class: "field", oninput }, clipped(column.name), html("div", {}, controls)));
  watch(["filters"], () => state.filters.size === 0 && controls.forEach((control) => control.value &&= ""));
}

// macOS stores an accent apart from its letter, and keyboards type them as one.
const folded = (text) => text.normalize("NFC").toLowerCase();

function startSearch() {
  const field = byId("search");
  let found = null;
  field.oninput = () => {
    const texts = new Map(
      points.map((point) => [point, folded(`${point.path}\n${report.classes[point.label] ?? ""}`)]),
    );
    const words = folded(field.value).split(/\s+/).filter(Boolean);
    const includes = (point) => words.every((word) => texts.get(point).includes(word));
    found = words.length > 0 ? { name: `found for “${field.value.trim()}”`, includes } : null;
    update({ selection: found, focus: null });
  };
  watch(["selection"], () => {
    if (state.selection !== found) field.value = "";
  });
}

export function startFilters() {
  startSplits();
  startClasses();
  report.columns.forEach(startColumn);
  startSearch();
}
