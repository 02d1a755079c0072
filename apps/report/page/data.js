// What page_data.cpp wrote into the page, as one object for each point.
import { byId } from "./dom.js";

export const report = JSON.parse(byId("report-data").textContent);
const columns = report.points;
const hasLabels = columns.label.some((label, index) => label >= 0 && columns.path[index] !== "");

/** Those of Report::Split, with one for the training points that were given no label. */
export const splits = [
  { key: "train", name: "Training" },
  { key: "val", name: "Validation" },
  { key: "train", name: "Unlabelled" },
  { key: "test", name: "Test" },
  { key: "", name: "New" },
];

function splitAt(index) {
  if (columns.split[index] === 0 && hasLabels && columns.label[index] < 0) return splits[2];
  return splits[[0, 1, 3, 4][columns.split[index]]];
}

/** A point's place among the values of a column of text, or -1 if it is blank. */
export const kindIn = (column, point) => column.at[point.index] ?? -1;
export const textIn = (column, point) => column.values[kindIn(column, point)] ?? "";

/** The drawn points, and then those that are there only so that their labels can be saved. */
export const listed = columns.path.map((path, index) => ({
  index,
  path,
  split: splitAt(index),
  givenLabel: columns.label[index],
  // These two follow the reader's edits, by edits.js.
  label: columns.label[index],
  isEdited: false,
  prediction: columns.prediction[index],
  runnerUp: columns.runner_up[index],
  confidence: columns.confidence[index],
  novelty: columns.novelty[index],
  isUnknown: columns.unknown[index] === 1,
  suspectRank: columns.suspect_rank[index],
  likelierLabel: columns.likelier_label[index],
  queueRank: columns.queue_rank[index],
  copySet: columns.copy_set[index],
  // A fixed lottery number. Drawing in its order keeps the last class from burying the others.
  lot: Math.abs(Math.sin(index + 1) * 43758.5453) % 1,
  // Its place as the camera is turned, which camera.js keeps up to date.
  u: NaN,
  v: NaN,
  depth: NaN,
}));

export const everyPoint = listed.slice(0, columns.split.length);
/** The images of this report. */
export const points = everyPoint.filter((point) => point.path !== "");
/** Training images of which the model remembers only the place and class. They are drawn faintly, behind the rest. */
export const backdrop = everyPoint.filter((point) => point.path === "");

/** The model's axes, and then the two of the layout by likeness. */
export const axes = [...report.axes, ...report.likeness];
export const groups = columns.group;

// A column of many different numbers is a measure. Any other holds names, even if those look like numbers.
for (const column of report.columns) {
  const isNumber = (value) => /^[-+]?(0|[1-9]\d*)?(\.\d+)?(e[-+]?\d+)?$/i.test(value) && Number.isFinite(+value);
  const isMissing = (value) => /^(na|n\/a|nan|null)$/i.test(value);
  if (column.values.length > 10 && column.values.every((value) => isNumber(value) || isMissing(value))) {
    const amounts = column.values.map((value) => isNumber(value) ? Number(value) : null);
    column.amount = (point) => amounts[kindIn(column, point)] ?? null;
  }
}

// The first line is the start that all the files share; a line for each point follows.
const [sharedStart, ...thumbnailEnds] = byId("report-thumbnails").textContent.split("\n");

export function thumbnailUrl(point) {
  const end = thumbnailEnds[point.index];
  return end ? `data:image/jpeg;base64,${sharedStart}${end}` : null;
}

export const has = {
  labels: hasLabels,
  predictions: points.some((point) => point.prediction >= 0),
  groups: groups.values.length > 0,
  novelty: points.some((point) => point.novelty),
  pictures: thumbnailEnds.some(Boolean),
};

export const className = (index) => report.classes[index] ?? "No label";
export const isJudged = (point) => point.label >= 0 && point.prediction >= 0;
export const isWrong = (point) => isJudged(point) && point.label !== point.prediction;
export const isDoubtful = (point) => point.prediction >= 0 && point.confidence < 0.5 && !point.isUnknown;
export const examplesOf = (point) => columns.examples[point.index].map((index) => everyPoint[index]);
export const neighboursOf = (point) => columns.neighbours[point.index].map((index) => everyPoint[index]);
