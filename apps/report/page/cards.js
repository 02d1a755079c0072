// What floats over the map: the tooltip, the chosen image with its neighbours, and the selection.
import { camera, panBy, screenX, screenY } from "./camera.js";
import { className, has, isWrong, neighboursOf, points, report } from "./data.js";
import { byId, html } from "./dom.js";
import { saveCsv } from "./save.js";
import { presentSplits, state, update, watch } from "./state.js";
import { thumbnail, tile, tilePage } from "./tiles.js";
import { counted, percent, rounded, whole } from "./words.js";

function about(point) {
  const fact = (name, value, style = "") => [html("dt", {}, name), html("dd", { class: style }, value)];
  const facts = html(
    "dl",
    {},
    has.labels && fact("Label", point.label < 0 ? "None" : className(point.label)),
    point.likelierLabel >= 0 && fact("May be", className(point.likelierLabel), "wrong"),
    point.prediction >= 0 && fact("Prediction", className(point.prediction), isWrong(point) ? "wrong" : ""),
    point.prediction >= 0 && point.confidence !== null && fact("Confidence", percent(point.confidence)),
    has.novelty && point.novelty !== null && fact("Novelty", rounded(point.novelty)),
    point.group >= 0 && fact("Group", report.groups[point.group]),
    fact("Split", point.split.name),
  );
  return html("div", { class: "about" }, thumbnail(point), facts);
}

const pathLine = (point) => html("p", { class: "path" }, point.path);

/** Describes what `pointAt` found beside the pointer, or hides the description. */
export function showTooltip(hit, event) {
  const [tooltip, ring] = [byId("tooltip"), byId("ring")];
  tooltip.hidden = ring.hidden = !hit;
  if (!hit) return;
  tooltip.replaceChildren(pathLine(hit.point), about(hit.point));
  const beside = (at, length, room) => `${Math.max(4, at + 18 + length < room ? at + 18 : at - 18 - length)}px`;
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, innerWidth);
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
  const size = `${hit.side > 0 ? hit.side + 4 : 18}px`;
  Object.assign(ring.style, { width: size, height: size, borderRadius: hit.side > 0 ? "0" : "50%" });
  Object.assign(ring.style, { left: `${screenX(hit.point)}px`, top: `${screenY(hit.point)}px` });
}

/** Puts the card on the side away from its point, and moves the map if that is not enough. */
function keepOffPoint(card) {
  if (getComputedStyle(card).position === "static") return; // A narrow window has it below the map.
  const x = screenX(state.focus), width = card.offsetWidth + 50;
  const goesLeft = x > Math.max(camera.width - width, camera.width / 2);
  Object.assign(card.style, { left: goesLeft ? "10px" : "", right: goesLeft ? "auto" : "" });
  panBy(goesLeft ? Math.max(width - x, 0) : Math.min(camera.width - width - x, 0), 0);
}

function showFocus() {
  const card = byId("focus");
  // The button that was pressed is about to go, and the keyboard would lose its place.
  if (card.contains(document.activeElement)) byId("map").focus({ preventScroll: true });
  card.hidden = !state.focus;
  if (!state.focus) return;
  const neighbours = neighboursOf(state.focus);
  const close = html("button", { class: "link", onclick: () => update({ focus: null }) }, "Close");
  card.replaceChildren(html("div", { class: "row" }, pathLine(state.focus), close), about(state.focus));
  if (neighbours.length > 0) {
    card.append(html("h2", {}, "Nearest neighbours"), html("div", { class: "tiles" }, neighbours.map((p) => tile(p))));
  }
  keepOffPoint(card);
}

function showSelection() {
  byId("tray").hidden = !state.selection;
  if (!state.selection) return;
  const unseen = points.filter(state.selection.includes).length - state.selected.length;
  byId("selection-name").replaceChildren(html("b", {}, counted(state.selected.length)), ` ${state.selection.name}`);
  Object.assign(byId("reveal"), { hidden: unseen === 0, textContent: `Show ${whole(unseen)} hidden` });
  byId("save-csv").disabled = state.selected.length === 0;
  byId("strip").replaceChildren(...tilePage(state.selected));
  byId("strip").scrollLeft = 0;
}

export function startCards() {
  byId("reveal").onclick = () => update({ splits: new Set(presentSplits), hiddenClasses: new Set() });
  byId("save-csv").onclick = () => saveCsv(state.selected, "selection.csv");
  byId("clear").onclick = () => update({ selection: null });
  watch(["focus"], showFocus);
  watch(["selected"], showSelection);
}
