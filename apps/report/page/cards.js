// What floats over the map: the tooltip, the chosen image with its neighbours or at full size, and the selection.
import { camera, panBy, screenX, screenY } from "./camera.js";
import { className, examplesOf, groups, has, isDoubtful, isWrong, neighboursOf } from "./data.js";
import { points, report, textIn, thumbnailUrl } from "./data.js";
import { byId, html } from "./dom.js";
import { giveLabel } from "./labelling.js";
import { canRetrain, dataField, originalUrl } from "./places.js";
import { saveCsv } from "./save.js";
import { presentSplits, state, update, watch } from "./state.js";
import { paged, picked, stepThrough, thumbnail, tile } from "./tiles.js";
import { counted, percent, rounded, whole } from "./words.js";

const isSuspected = (point) => point.likelierLabel >= 0 && !point.isEdited;

function facts(point) {
  const fact = (name, value, style = "") => value && [html("dt", {}, name), html("dd", { class: style }, value)];
  const flagged = (name, value, flag) => fact(name, flag ? `${value}, ${flag}` : value, flag ? "wrong" : "");
  const isPredicted = point.prediction >= 0;
  return html(
    "dl",
    {},
    fact("Label", point.label < 0 ? "None" : className(point.label), point.isEdited ? "edited" : ""),
    point.label !== point.givenLabel && fact("Was", report.classes[point.givenLabel]),
    isSuspected(point) && fact("May be", className(point.likelierLabel), "wrong"),
    isPredicted && fact("Prediction", className(point.prediction), isWrong(point) ? "wrong" : ""),
    isPredicted && flagged("Confidence", percent(point.confidence), isDoubtful(point) && "doubtful"),
    fact("Runner-up", report.classes[point.runnerUp]),
    has.novelty && point.novelty !== null && flagged("Novelty", rounded(point.novelty), point.isUnknown && "unknown"),
    fact("Group", textIn(groups, point)),
    fact("Split", point.split.name),
    ...report.columns.map((column) => fact(column.name, textIn(column, point))),
  );
}

const about = (point, picture = thumbnail(point)) => html("div", { class: "about" }, picture, facts(point));

/** Buttons that `give` a suspect its likelier label, or its own. */
export function suspectChoices(point, give) {
  const choice = (name, label) => html("button", { onclick: () => give(className(label)) }, name);
  return html("div", { class: "choices" }, choice("Accept", point.likelierLabel), choice("Dismiss", point.givenLabel));
}

function related(title, list) {
  return list.length > 0 ? [html("h2", {}, title), html("div", { class: "tiles" }, list.map((p) => tile(p)))] : [];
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
  const card = byId("focus"), point = state.focus;
  // The button that was pressed is about to go, and the keyboard would lose its place.
  if (card.contains(document.activeElement)) byId("map").focus({ preventScroll: true });
  card.hidden = !point || state.enlarged;
  if (card.hidden) return;
  const close = html("button", { class: "link", onclick: () => update({ focus: null }) }, "Close");
  const onclick = () => update({ enlarged: true });
  const picture = has.pictures &&
    html("button", { class: "enlarge", title: "Full size (F)", onclick }, thumbnail(point));
  byId("focus-facts").replaceChildren(html("div", { class: "row" }, pathLine(point), close), about(point, picture));
  if (isSuspected(point)) byId("focus-facts").append(suspectChoices(point, giveLabel));
  byId("focus-kin").replaceChildren(
    ...related("Nearest labelled examples", examplesOf(point)),
    ...related("Nearest neighbours", neighboursOf(point)),
  );
  keepOffPoint(card);
}

/** The thumbnail stands in until the original has loaded, and stays if that cannot be. */
function showOriginal() {
  const point = state.focus, url = has.pictures && originalUrl(point);
  const stand = thumbnailUrl(point) && html("img", { src: thumbnailUrl(point), alt: "", class: "stand-in" });
  byId("picture").replaceChildren(stand || "");
  byId("picture-size").textContent = "";
  const say = (words) => stand?.isConnected && (byId("picture-size").textContent = words);
  const onerror = () => say("The thumbnail: the original is out of reach, or of a kind that browsers do not show.");
  const onload = ({ target }) => {
    if (say(`${target.naturalWidth} × ${target.naturalHeight} pixels`)) stand.replaceWith(target);
  };
  const onclick = ({ target }) => target.classList.toggle("actual");
  if (url) html("img", { src: url, alt: "", onload, onerror, onclick });
  else onerror();
}

function showViewer() {
  const point = state.focus;
  byId("viewer").hidden = !state.enlarged;
  if (!state.enlarged) return;
  byId("viewer-path").textContent = point.path;
  byId("viewer-facts").replaceChildren(facts(point), isSuspected(point) ? suspectChoices(point, giveLabel) : "");
  byId("viewer-kin").replaceChildren(...related("Nearest labelled examples", examplesOf(point)));
  showOriginal();
}

/** What the grid holds. A tile that is unticked stays in it, to be ticked again. */
let inGrid = [];

function showSelection() {
  byId("tray").hidden = !state.selection;
  if (!state.selection) {
    inGrid = [];
    return;
  }
  const unseen = points.filter(state.selection.includes).length - state.selected.length;
  byId("selection-name").replaceChildren(html("b", {}, counted(state.selected.length)), ` ${state.selection.name}`);
  Object.assign(byId("reveal"), { hidden: unseen === 0, textContent: `Show ${whole(unseen)} hidden` });
  byId("save-csv").disabled = state.selected.length === 0;
  const held = new Set(inGrid), mayKeep = state.selection.name === picked || held.size === state.selected.length;
  if (mayKeep && held.size > 0 && state.selected.every((point) => held.has(point))) return;
  const walk = inGrid = state.selected;
  byId("grid").replaceChildren(...paged(walk, (point) => tile(point, { walk, enlarges: has.pictures })));
  byId("grid").scrollTop = 0;
}

export function startCards() {
  const showAll = () => update({ splits: new Set(presentSplits), hiddenClasses: new Set(), filters: new Map() });
  byId("reveal").onclick = showAll;
  byId("save-csv").onclick = () => saveCsv(state.selected, "selection.csv");
  byId("clear").onclick = () => update({ selection: null });
  byId("expand").onclick = ({ target }) =>
    target.textContent = byId("tray").classList.toggle("expanded") ? "Shrink" : "Expand";
  byId("previous").onclick = () => stepThrough(-1);
  byId("next").onclick = () => stepThrough(1);
  byId("close-viewer").onclick = () => update({ focus: null });
  if (canRetrain && has.pictures) byId("viewer-data").append(dataField(showOriginal));
  watch(["focus", "enlarged", "edits"], showFocus);
  watch(["focus", "enlarged", "edits"], showViewer);
  watch(["selected"], showSelection);
}
