// How the images are shown: the toolbar, axes, pictures, colours and theme.
import { fitView, isSolid, zoomBy } from "./camera.js";
import { colouredByClass, colourings, markerIcon, marks } from "./colours.js";
import { backdrop, has, isDoubtful, points, report } from "./data.js";
import { byId, clipped, html, note } from "./dom.js";
import { savePng } from "./save.js";
import { isByLikeness, state, update, watch } from "./state.js";
import { counted, nouns, whole } from "./words.js";

const option = (value, name) => html("option", { value }, name);

function startToolbar() {
  for (const tool of ["move", "lasso"]) {
    byId(tool).onclick = () => update({ tool });
    watch(["tool"], () => byId(tool).setAttribute("aria-pressed", state.tool === tool));
  }
  watch(["axes"], () => byId("move").textContent = isSolid() ? "Turn" : "Move");
  byId("zoom-in").onclick = () => zoomBy(1.5);
  byId("zoom-out").onclick = () => zoomBy(1 / 1.5);
  byId("fit").onclick = fitView;
  byId("save-png").onclick = savePng;
  byId("show-help").onclick = () => byId("help").showModal();
}

function startAxes() {
  if (report.axes.length < 3) return;
  ["Across", "Up", "Depth"].forEach((name, slot) => {
    const options = report.axes.map((_, axis) => option(axis, `z${axis + 1}`));
    const onchange = ({ target }) => update({ axes: state.axes.with(slot, Number(target.value)) });
    const menu = html("select", { onchange }, slot === 2 && option(-1, "None (flat)"), options);
    menu.value = state.axes[slot];
    byId("axes").append(html("label", { class: "field" }, name, menu));
  });
}

function startLayouts() {
  byId("layouts").hidden = report.likeness.length === 0;
  let byClass = state.axes;
  byId("by-class").onclick = () => update({ axes: byClass });
  byId("by-likeness").onclick = () => update({ axes: [report.axes.length, report.axes.length + 1, -1] });
  watch(["axes"], () => {
    if (!isByLikeness()) byClass = state.axes;
    byId("axes").hidden = isByLikeness();
    byId("by-class").setAttribute("aria-pressed", !isByLikeness());
    byId("by-likeness").setAttribute("aria-pressed", isByLikeness());
  });
}

function startMarks() {
  const kinds = { doubtful: isDoubtful, unknown: (point) => point.isUnknown };
  for (const [name, includes] of Object.entries(kinds).filter(([, test]) => points.some(test))) {
    const count = html("span", { class: "count" });
    const onclick = () => update({ selection: { name, includes }, focus: null });
    const icon = markerIcon({ colour: "currentColor", shape: marks[name] });
    byId("mark-key").append(html("button", { class: "entry pair", title: "Select them", onclick }, icon, name, count));
    watch(["shown"], () => count.textContent = whole(state.shown.filter(includes).length));
  }
  byId("marks-field").hidden = byId("mark-key").children.length === 0;
  byId("marks").onchange = ({ target }) => update({ marks: target.checked });
}

function legend() {
  const { key, scale } = colourings[state.colouring];
  // The list of classes is the legend.
  const isGuess = (point) => state.colouring === "label" && point.label < 0 && point.prediction >= 0;
  if (colouredByClass()) return state.shown.some(isGuess) ? [note("Rings have no label, only a prediction.")] : [];
  if (scale) {
    const { markers, ends } = scale();
    const style = `background: linear-gradient(to right, ${markers.map((marker) => marker.colour)})`;
    return [html("div", { class: "ramp", style }), html("div", { class: "row" }, ends.map(note))];
  }
  const [entries, most] = [key(), 60];
  const rows = entries.slice(0, most).map((e) =>
    html("div", { class: "entry" }, markerIcon(e.marker), clipped(e.name))
  );
  return entries.length > most ? [...rows, note(`and ${whole(entries.length - most)} more`)] : rows;
}

function startMenus() {
  const offered = Object.keys(colourings).filter((key) => colourings[key]);
  byId("colouring").append(...offered.map((key) => option(key, colourings[key].name)));
  state.colouring = has.predictions && !has.labels && state.edits.size === 0 ? "prediction" : "label";
  for (const key of ["colouring", "pictures"]) {
    watch([key], () => byId(key).value = state[key]);
    byId(key).onchange = ({ target }) => update({ [key]: target.value });
  }
  byId("names").onchange = ({ target }) => update({ names: target.checked });
  watch(["edits"], () => byId("names-field").hidden = report.classes.length === 0);
  byId("pictures-field").hidden = !has.pictures;
  watch(["shown", "dark"], () => byId("legend").replaceChildren(...legend()));
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  state.dark = system.matches;
  system.onchange = () => update({ dark: system.matches });
  byId("theme").onclick = () => update({ dark: !state.dark });
  watch(["dark"], () => document.documentElement.classList.toggle("dark", state.dark));
}

function statusLine() {
  const isSample = report.total > points.length;
  const pool = isSample ? `a sample of ${whole(points.length)} from ${counted(report.total)}` : counted(points.length);
  return [
    `Showing ${state.shown.length < points.length ? `${whole(state.shown.length)} of ` : ""}${pool}`,
    backdrop.length > 0 && !isByLikeness() && `Faint points are the training ${nouns}`,
    report.dimensions > report.axes.length &&
    `The first ${report.axes.length} of ${report.dimensions} axes are offered`,
  ].filter(Boolean).join("  ·  ");
}

export function startView() {
  startTheme();
  startToolbar();
  startAxes();
  startLayouts();
  startMenus();
  startMarks();
  watch(["shown", "axes"], () => byId("status").textContent = statusLine());
}
