// What page_data.cpp wrote into the page, as one object for each point.
import { byId } from "./dom.js";

export const report = JSON.parse(byId("report-data").textContent);
const columns = report.points;

/** In the order of Report::Split. */
export const splits = [
  { key: "train", name: "Training" },
  { key: "val", name: "Validation" },
  { key: "test", name: "Test" },
  { key: "", name: "New" },
];

export const everyPoint = columns.path.map((path, index) => ({
  index,
  path,
  group: columns.group[index],
  split: splits[columns.split[index]],
  label: columns.label[index],
  prediction: columns.prediction[index],
  confidence: columns.confidence[index],
  novelty: columns.novelty[index],
  suspectRank: columns.suspect_rank[index],
  likelierLabel: columns.likelier_label[index],
  // A fixed lottery number. Drawing in its order keeps the last class from burying the others.
  lot: Math.abs(Math.sin(index + 1) * 43758.5453) % 1,
  // Its place as the camera is turned, which camera.js keeps up to date.
  u: NaN,
  v: NaN,
  depth: NaN,
}));

/** The images of this report. */
export const points = everyPoint.filter((point) => point.path !== "");
/** Training images of which the model remembers only the place and class. They are drawn faintly, behind the rest. */
export const backdrop = everyPoint.filter((point) => point.path === "");

// The first line is the start that all the files share; a line for each point follows.
const [sharedStart, ...thumbnailEnds] = byId("report-thumbnails").textContent.split("\n");

export function thumbnailUrl(point) {
  const end = thumbnailEnds[point.index];
  return end ? `data:image/jpeg;base64,${sharedStart}${end}` : null;
}

export const has = {
  labels: points.some((point) => point.label >= 0),
  predictions: points.some((point) => point.prediction >= 0),
  groups: points.some((point) => point.group >= 0),
  novelty: points.some((point) => point.novelty),
  pictures: thumbnailEnds.some(Boolean),
};

export const className = (index) => report.classes[index] ?? "No label";
export const isJudged = (point) => point.label >= 0 && point.prediction >= 0;
export const isWrong = (point) => isJudged(point) && point.label !== point.prediction;
export const neighboursOf = (point) => columns.neighbours[point.index].map((index) => everyPoint[index]);
