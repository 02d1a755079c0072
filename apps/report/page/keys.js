// The keyboard. The Help dialog in index.html lists these keys.
import { camera, fitView, isInView, isSolid, panBy, turnBy, zoomBy } from "./camera.js";
import { showTooltip } from "./cards.js";
import { has, report } from "./data.js";
import { byId } from "./dom.js";
import { undo } from "./edits.js";
import { giveLabel, typeLabel } from "./labelling.js";
import { canvas, pointAt } from "./map.js";
import { selectPoints, state, update } from "./state.js";
import { stepThrough } from "./tiles.js";

function nudge(event, across, down) {
  (isSolid() && !event.shiftKey ? turnBy : panBy)(-40 * across, -40 * down);
}

const mapKeys = {
  arrowleft: (event) => nudge(event, -1, 0),
  arrowright: (event) => nudge(event, 1, 0),
  arrowup: (event) => nudge(event, 0, -1),
  arrowdown: (event) => nudge(event, 0, 1),
  "+": () => zoomBy(1.5),
  "=": () => zoomBy(1.5),
  "-": () => zoomBy(1 / 1.5),
  0: fitView,
  enter: () => update({ focus: pointAt(camera.width / 2, camera.height / 2, Infinity)?.point ?? null }),
  a: () => selectPoints("in view", state.shown.filter((point) => isInView(point))),
};

const viewerKeys = { arrowleft: () => stepThrough(-1), arrowright: () => stepThrough(1) };

const pageKeys = {
  n: () => stepThrough(1),
  p: () => stepThrough(-1),
  f: () => update({ enlarged: has.pictures && state.focus !== null && !state.enlarged }),
  l: typeLabel,
  ...Object.fromEntries([..."123456789"].map((digit, label) => [digit, () => giveLabel(report.classes[label])])),
  "/": () => byId("search").focus(),
  "?": () => byId("help").showModal(),
  escape: () => update(state.focus ? { focus: null } : { selection: null }),
};

function onKey(event) {
  const key = event.key?.toLowerCase();
  const isTyping = event.target.matches("select, input:not([type=checkbox])");
  if (isTyping && key === "escape") event.target.blur();
  if (isTyping || event.altKey || document.querySelector("dialog[open]")) return;
  const onMap = [canvas, document.body].includes(event.target);
  const action = event.ctrlKey || event.metaKey
    ? key === "z" && !event.shiftKey && undo
    : (state.enlarged && viewerKeys[key]) || pageKeys[key] || (onMap && mapKeys[key]);
  if (!action) return;
  event.preventDefault();
  showTooltip(null);
  action(event);
}

export function startKeys() {
  document.addEventListener("keydown", onKey);
}
