// The ways to colour the map. A marker is `{colour, shape, weight}`; heavier ones are drawn on top.
import { className, groups, has, isJudged, isWrong, kindIn, points, report } from "./data.js";
import { svg } from "./dom.js";
import { clamp, extent } from "./maths.js";
import { classOf, presentSplits, state } from "./state.js";
import { percent, rounded } from "./words.js";

export const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

function mix(from, to, share) {
  const [a, b] = [channels(from), channels(to)];
  const digits = a.map((value, i) => Math.round(value + share * (b[i] - value)).toString(16).padStart(2, "0"));
  return `#${digits.join("")}`;
}

/** A colour of theme.css. */
export const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// The palette is made for white paper, and its darkest colours need lifting on black.
const palettes = [0, 0.16].map((lift) =>
  report.markers.map(([colour, shape]) => ({ colour: mix(colour, "#ffffff", lift), shape, weight: 0 }))
);
// The list starts with the ring, and each shape then has ten colours.
const [circle, cross] = [0, 3].map((shape) => report.markers[1 + 10 * shape][1]);

/** The marker of palette.h for a class, or for none at -1. */
export function classMarker(index) {
  return palettes[Number(state.dark)][index < 0 ? 0 : 1 + index % (report.markers.length - 1)];
}

const rings = palettes.map((palette) => palette.map(({ colour }) => ({ ...palette[0], colour })));

/** A point with no label is a ring, in the colour of its predicted class. */
function labelMarker(point) {
  const marker = classMarker(classOf(point)), theme = Number(state.dark);
  return point.label >= 0 ? marker : rings[theme][palettes[theme].indexOf(marker)];
}

/** For what lies outside the selection. */
export const greyMarker = { colour: "#b4b9c2", shape: circle, weight: 0 };

/** Draws a marker on a canvas, for a legend or a name. */
export function paintMarker(pen, { colour, shape }, x, y) {
  pen.save();
  pen.transform(4, 0, 0, 4, x, y);
  Object.assign(pen, { fillStyle: colour }).fill(new Path2D(shape));
  pen.restore();
}

export function markerIcon({ colour, shape }) {
  return svg("svg", { class: "marker", viewBox: "-1.5 -1.5 3 3" }, svg("path", { d: shape, fill: colour }));
}

// Each ramp runs from close to the paper to far from it, so that it reads by lightness alone.
const ramps = [
  ["#a9d6dc", "#5aa3cf", "#6a62bd", "#8e2280", "#45062e"],
  ["#33507c", "#7863b8", "#d56d9f", "#ffa569", "#fff2a8"],
].map((stops) =>
  Array.from({ length: 64 }, (_, step) => ({
    colour: mix(stops[step >> 4], stops[(step >> 4) + 1], (step % 16) / 15),
    shape: circle,
    weight: step,
  }))
);

/** Colours by a number, from its `usual` value to the `notable` one. */
function byAmount(amountOf, [usual, notable], format) {
  const ramp = () => ramps[Number(state.dark)];
  const step = (value) => Math.round(63 * clamp((value - usual) / (notable - usual) || 0, 0, 1));
  return {
    marker: (point) => amountOf(point) === null ? classMarker(-1) : ramp()[step(amountOf(point))],
    scale: () => ({ markers: ramp(), ends: [format(usual), format(notable)] }),
  };
}

/** Colours by an index into `names`. */
function byKind(names, kindOf, markerOf = classMarker) {
  return {
    marker: (point) => markerOf(kindOf(point)),
    key: () =>
      [...new Set(state.shown.map(kindOf))].sort((a, b) => a - b).map((kind) => ({
        name: names(kind),
        marker: markerOf(kind),
      })),
  };
}

const byMeasure = (amountOf) => byAmount(amountOf, extent(points.map(amountOf)), rounded);

function byColumn(column) {
  return column.amount
    ? byMeasure(column.amount)
    : byKind((kind) => column.values[kind] ?? "None", (point) => kindIn(column, point));
}

const verdictMarkers = [
  { colour: "#7fb0de", shape: circle, weight: 1 },
  { colour: "#e0500f", shape: cross, weight: 2 },
];

/** Each has `marker(point)`, and for its legend either `key()` or `scale()`. */
export const colourings = {
  label: { name: "Label", ...byKind(className, classOf), marker: labelMarker },
  prediction: has.predictions && { name: "Prediction", ...byKind(className, (point) => point.prediction) },
  error: points.some(isJudged) && {
    name: "Error",
    ...byKind(
      (kind) => ["Right", "Wrong"][kind] ?? "No label",
      (point) => isJudged(point) ? Number(isWrong(point)) : -1,
      (kind) => verdictMarkers[kind] ?? classMarker(-1),
    ),
  },
  confidence: has.predictions && { name: "Confidence", ...byAmount((point) => point.confidence, [1, 0], percent) },
  novelty: has.novelty && { name: "Novelty", ...byMeasure((point) => point.novelty) },
  group: has.groups && { name: "Group", ...byColumn(groups) },
  split: {
    name: "Split",
    ...byKind((kind) => presentSplits[kind].name, (point) => presentSplits.indexOf(point.split)),
  },
  ...Object.fromEntries(
    report.columns.map((column, at) => [`column${at}`, { name: column.name, ...byColumn(column) }]),
  ),
};

/** Drawn over a point's own marker, in ink: a diamond around the doubtful, and a cross through the unknown. */
export const marks = {
  doubtful: "M0-1.45L1.45 0L0 1.45L-1.45 0ZM0-1.2L-1.2 0L0 1.2L1.2 0Z",
  unknown: "M-1-.84L-.84-1L1 .84L.84 1ZM.84-1L1-.84L-.84 1L-1 .84Z",
};

export const colouredByClass = () => state.colouring === "label" || state.colouring === "prediction";
