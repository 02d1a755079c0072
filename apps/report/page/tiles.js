// Images as small buttons, for galleries, neighbours and the selection.
import { camera, isInView, panBy, screenX, screenY } from "./camera.js";
import { className, thumbnailUrl } from "./data.js";
import { clipped, html } from "./dom.js";
import { selectPoints, state, update, watch } from "./state.js";

export function thumbnail(point) {
  const src = thumbnailUrl(point);
  return src && html("img", { src, alt: "" });
}

/** Chooses a point, and brings it into view. */
function goTo(point, walk, enlarged = state.enlarged) {
  if (!isInView(point, -20)) panBy(camera.width / 2 - screenX(point), camera.height / 2 - screenY(point));
  update({ focus: point, walk, enlarged });
}

export function stepThrough(direction) {
  const list = state.walk ?? (state.selection ? state.selected : state.shown);
  const at = list.indexOf(state.focus);
  if (list.length > 0) goTo(list.at(at < 0 ? Math.min(direction, 0) : (at + direction) % list.length), state.walk);
}

/** The name of a selection that was made or changed tile by tile. */
export const picked = "picked";

function togglePick(point) {
  const members = new Set(state.selected);
  if (!members.delete(point)) members.add(point);
  if (!state.splits.has(point.split)) update({ splits: new Set([...state.splits, point.split]) });
  selectPoints(picked, members);
}

export function classCaption(point) {
  if (point.label >= 0) return [clipped(className(point.label), point.isEdited ? "edited" : "")];
  return point.prediction >= 0 ? [clipped(`${className(point.prediction)}?`, "note")] : [];
}

/** Tiles follow labels and the selection where they stand, so that a gallery keeps its place. */
const refreshers = new WeakMap();

/** `walk` is the list that it is part of. With `enlarges`, a click shows it at full size. */
export function tile(point, { caption = classCaption, walk = null, enlarges = false } = {}) {
  const tick = html("span", { class: "tick", title: "Select (or click with Shift)" });
  const onclick = (event) =>
    event.target === tick || event.shiftKey ? togglePick(point) : goTo(point, walk, enlarges || state.enlarged);
  const lead = thumbnail(point) ?? clipped(point.path.split("/").at(-1));
  const words = html("span");
  const node = html(
    "button",
    { class: "tile", title: point.path, "aria-label": point.path, onclick },
    lead,
    tick,
    words,
  );
  refreshers.set(node, () => {
    words.replaceChildren(...caption(point));
    node.setAttribute("aria-pressed", state.selection?.includes(point) ?? false);
    node.setAttribute("aria-current", point === state.focus);
  });
  refreshers.get(node)();
  return node;
}

/** The elements that `make` gives the first items of a list, and a button that brings the next ones. */
export function paged(list, make) {
  const length = 48;
  const onclick = ({ target }) => {
    const next = paged(list.slice(length), make);
    target.replaceWith(...next);
    next[0].focus();
  };
  const more = list.length > length ? [html("button", { class: "more", onclick }, "More")] : [];
  return [...list.slice(0, length).map((item) => make(item)), ...more];
}

export function startTiles() {
  watch(["selected", "focus"], () => document.querySelectorAll(".tile").forEach((node) => refreshers.get(node)()));
}
