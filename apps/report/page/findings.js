// The tabs beside the map: the summary and the galleries.
import { confusion } from "./confusion.js";
import { curves } from "./curves.js";
import { className, has, isJudged, isWrong, points, report } from "./data.js";
import { byId, clipped, html, note } from "./dom.js";
import { saveCsv } from "./save.js";
import { classOf, state, update, watch } from "./state.js";
import { tilePage } from "./tiles.js";
import { counted, nouns, percent, rounded } from "./words.js";

function summary() {
  const scores = report.scores.map(({ value, name, meaning }) =>
    html("div", { class: "score" }, html("b", {}, value), html("span", {}, name), note(meaning))
  );
  return [scores.length > 0 && html("section", {}, scores), ...confusion(), curves()];
}

/** A gallery with a `selection` can also be picked out on the map. */
function gallery({ list, file, guide, caption, selection = null }) {
  const link = (name, onclick) => list.length > 0 && html("button", { class: "link", onclick }, name);
  const show = () =>
    update({ selection, splits: new Set([...state.splits, ...list.map((p) => p.split)]), focus: null });
  const links = [selection && link("Show on map", show), link("Save CSV", () => saveCsv(list, file))];
  const heading = html("div", { class: "row" }, html("h2", {}, counted(list.length)), links);
  return [html("section", {}, heading, note(guide), html("div", { class: "tiles" }, tilePage(list, caption)))];
}

const labelAgainst = (point, rival) => [
  clipped(className(point.label)),
  rival >= 0 && clipped(`→ ${className(rival)}`, "wrong"),
];

function errorGallery() {
  const sureness = (point) => clipped(`${percent(point.confidence)} sure`, "note");
  return gallery({
    list: state.shown.filter(isWrong).sort((a, b) => b.confidence - a.confidence),
    file: "errors.csv",
    guide: `Wrong predictions among the ${nouns} shown, the most confident first: the label, then what the model said.`,
    caption: (point) => [...labelAgainst(point, point.prediction), sureness(point)],
    selection: { name: "predicted wrongly", includes: isWrong },
  });
}

const isSuspect = (point) => point.suspectRank >= 0;

function suspectGallery() {
  return gallery({
    list: points.filter(isSuspect).sort((a, b) => a.suspectRank - b.suspectRank),
    file: "suspect-labels.csv",
    guide: `Training ${nouns} whose labels fit worst, the most doubtful first: the label, then a likelier one.`,
    caption: (point) => labelAgainst(point, point.likelierLabel),
    selection: { name: "with a suspect label", includes: isSuspect },
  });
}

function noveltyGallery() {
  const novelty = (point) => clipped(`novelty ${rounded(point.novelty)}`, "note");
  return gallery({
    list: state.shown.toSorted((a, b) => b.novelty - a.novelty),
    file: "novel.csv",
    guide: `The ${nouns} shown, starting with those least like the training ${nouns}.`,
    caption: (point) => [classOf(point) >= 0 && clipped(className(classOf(point))), novelty(point)],
  });
}

export function startFindings() {
  const judged = points.some(isJudged);
  const tabs = [
    { name: "Summary", content: summary, offered: judged || report.scores.length + report.history.length > 0 },
    { name: "Errors", content: errorGallery, offered: judged },
    { name: "Suspect labels", content: suspectGallery, offered: points.some(isSuspect) },
    { name: "Novel", content: noveltyGallery, offered: has.novelty },
  ].filter((tab) => tab.offered);
  const buttons = tabs.map(({ name }, at) => html("button", { onclick: () => open(at) }, name));
  let current = 0;
  function open(at) {
    if (at !== current) byId("tab").scrollTop = 0;
    current = at;
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === at));
    byId("tab").replaceChildren(...tabs[at]?.content().filter(Boolean) ?? []);
  }
  byId("tabs").append(...buttons);
  watch(["shown"], () => open(current));
}
