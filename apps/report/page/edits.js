// The reader's own labels. They stay in the browser, by the page's address, until a run has learnt them.
import { listed, report } from "./data.js";
import { state, update } from "./state.js";

const givenClasses = report.classes.length;
const nameOf = (label) => report.classes[label] ?? "";
// In a notebook all pages have one address, and their frames' names tell them apart.
const address = location.pathname + (globalThis.frameElement?.getAttribute("name") ?? "");
const storageKey = (name) => `dren ${name} ${address} ${report.title}`;
const earlier = [];

// A browser may have no storage, or no room in it. The page then works on, and warns before it is closed.
export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(storageKey(name)));
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(storageKey(name), JSON.stringify(value));
    globalThis.onbeforeunload = null;
  } catch {
    globalThis.onbeforeunload = (event) => event.preventDefault();
  }
}

/** Gives every point its label, and the report its classes, as `edits` say. */
function applied(edits) {
  report.classes = [...new Set([...report.classes.slice(0, givenClasses), ...[...edits.values()].map(([, to]) => to)])]
    .filter(Boolean);
  const labels = new Map(report.classes.map((name, label) => [name, label]));
  for (const point of listed) {
    point.isEdited = edits.has(point.path);
    point.label = point.isEdited ? labels.get(edits.get(point.path)[1]) ?? -1 : point.givenLabel;
  }
  return edits;
}

function adopt(edits) {
  remember("edits", [...edits]);
  update({ edits: applied(edits) });
}

/** An empty name removes the label. A point's own label confirms it, which dismisses a suspicion. */
export function relabel(chosen, name) {
  earlier.push(state.edits);
  adopt(new Map([...state.edits, ...chosen.map((point) => [point.path, [nameOf(point.givenLabel), name]])]));
}

export function discardEdits() {
  earlier.push(state.edits);
  adopt(new Map());
}

export const canUndo = () => earlier.length > 0;
export const undo = () => canUndo() && adopt(earlier.pop());
export const changeCount = () => [...state.edits.values()].filter(([given, chosen]) => given !== chosen).length;

/** An edit lapses once its point is given another label, as it is by training on the saved file. */
export function startEdits() {
  const load = () => {
    const given = new Map(listed.map((point) => [point.path, nameOf(point.givenLabel)]));
    return applied(new Map((recall("edits") ?? []).filter(([path, [label]]) => given.get(path) === label)));
  };
  state.edits = load();
  // The page may be open in a second tab, whose edits the next one here would otherwise wipe out.
  addEventListener("storage", (event) => event.key === storageKey("edits") && update({ edits: load() }));
}
