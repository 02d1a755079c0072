// What the reader has chosen. Every part changes it through `update` and follows it through `watch`.
import { has, points, report, splits } from "./data.js";

export const presentSplits = splits.filter((split) => points.some((point) => point.split === split)).reverse();

export const isMostlyUnlabelled = 2 * points.filter((point) => point.label < 0).length > points.length;

// The fair view is of the points whose labels the model has not seen, if there are enough of them to make a map.
const unseen = points.filter((point) => !["Training", "Validation"].includes(point.split.name));

export const state = {
  splits: new Set(unseen.length >= 50 && !isMostlyUnlabelled ? unseen.map((point) => point.split) : presentSplits),
  hiddenClasses: new Set(),
  /** From a column of the user's own to the test that a point must pass. */
  filters: new Map(),
  colouring: null,
  // With no classes, only pictures can say what a region holds.
  pictures: has.predictions && points.length > 20 ? "zoomed" : "always",
  names: true,
  marks: true,
  /** The columns drawn across, up and in depth, or -1 for none. */
  axes: [0, report.axes.length > 1 ? 1 : -1, report.axes.length === 3 ? 2 : -1],
  tool: "move",
  dark: false,
  /** `{name, includes(point)}`. It is a rule rather than a list, so that it outlasts a change of filters. */
  selection: null,
  /** The point whose neighbours are shown. */
  focus: null,
  /** The gallery or grid in which it was chosen, through which N and P then step. */
  walk: null,
  /** Whether it is shown at full size. */
  enlarged: false,
  /** From a path to `[given, chosen]`, the names of two labels. edits.js keeps it. */
  edits: new Map(),
  /** These two follow from the others. */
  shown: [],
  selected: [],
};

/** The class under which a point is listed, filtered and named on the map. */
export function classOf(point) {
  const predicted = point.label < 0 || state.colouring === "prediction";
  return predicted && point.prediction >= 0 ? point.prediction : point.label;
}

export const isByLikeness = () => state.axes[0] >= report.axes.length;

/** The keys by which the reader chooses what is shown. */
export const filterKeys = ["splits", "hiddenClasses", "filters", "colouring"];

const watchers = [];

/** Calls `react` after each update of one of `keys`. */
export function watch(keys, react) {
  watchers.push({ keys, react });
}

export function update(changes) {
  if ("focus" in changes) changes = { walk: null, enlarged: state.enlarged && changes.focus !== null, ...changes };
  Object.assign(state, changes);
  const changed = new Set(Object.keys(changes));
  if ([...filterKeys, "edits"].some((key) => changed.has(key))) {
    const tests = [(p) => state.splits.has(p.split) && !state.hiddenClasses.has(classOf(p)), ...state.filters.values()];
    state.shown = points.filter((point) => tests.every((passes) => passes(point)));
    changed.add("shown");
  }
  if (changed.has("shown") || changed.has("selection")) {
    state.selected = state.selection ? state.shown.filter(state.selection.includes) : [];
    changed.add("selected");
  }
  for (const { keys, react } of watchers) {
    if (keys.some((key) => changed.has(key))) react();
  }
}

export function selectPoints(name, chosen) {
  const members = new Set(chosen);
  update({ selection: members.size > 0 ? { name, includes: (point) => members.has(point) } : null, focus: null });
}
