// The tabs beside the map: the summary and the galleries.
import { batchShares, groupVerdicts } from "./batch.js";
import { suspectChoices } from "./cards.js";
import { confusion } from "./confusion.js";
import { curves } from "./curves.js";
import { className, has, isJudged, isWrong, points, report } from "./data.js";
import { byId, clipped, html, note } from "./dom.js";
import { relabel } from "./edits.js";
import { groupBy } from "./maths.js";
import { saveCsv } from "./save.js";
import { filterKeys, isMostlyUnlabelled, state, update, watch } from "./state.js";
import { classCaption, paged, tile } from "./tiles.js";
import { counted, nouns, percent, rounded } from "./words.js";

function summary() {
  const scores = report.scores.map(({ value, name, meaning }) =>
    html("div", { class: "score" }, html("b", {}, value), html("span", {}, name), note(meaning))
  );
  return [scores.length > 0 && html("section", {}, scores), batchShares(), ...confusion(), curves()];
}

/**
 * A gallery with a `selection` can also be picked out on the map. `arrange` turns a function that makes a point's tile
 * into the gallery's elements.
 */
function gallery(
  { list, file, guide, caption = classCaption, selection = null, arrange = (make) => paged(list, make) },
) {
  const link = (name, onclick) => list.length > 0 && html("button", { class: "link", onclick }, name);
  const show = () =>
    update({ selection, splits: new Set([...state.splits, ...list.map((p) => p.split)]), focus: null });
  const links = [selection && link("Show on map", show), link("Save CSV", () => saveCsv(list, file))];
  const heading = html("div", { class: "row" }, html("h2", {}, counted(list.length)), links);
  const tiles = arrange((point) => tile(point, { caption, walk: list }));
  return [html("section", {}, heading, note(guide), html("div", { class: "tiles" }, tiles))];
}

const labelAgainst = (point, rival) => [
  ...classCaption(point),
  ...rival >= 0 && !point.isEdited ? [clipped(`→ ${className(rival)}`, "wrong")] : [],
];

const isQueued = (point) => point.queueRank >= 0;

function queueGallery() {
  return gallery({
    list: points.filter(isQueued).sort((a, b) => a.queueRank - b.queueRank),
    file: "to-label.csv",
    guide: `The ${nouns} whose labels would teach the most come first. Click one, then press a class's number, or ` +
      "L to type a label, and the next follows. Save and train again after every ten or so.",
  });
}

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
  const list = points.filter(isSuspect).sort((a, b) => a.suspectRank - b.suspectRank);
  const choices = (point) => suspectChoices(point, (name) => relabel([point], name));
  return gallery({
    list,
    arrange: (make) => paged(list, (point) => html("div", {}, make(point), choices(point))),
    file: "suspect-labels.csv",
    guide: `Training ${nouns} whose labels fit worst, the most doubtful first: the label, then a likelier one.`,
    caption: (point) => labelAgainst(point, point.likelierLabel),
    selection: { name: "with a suspect label", includes: isSuspect },
  });
}

function noveltyGallery() {
  const novelty = (point) =>
    point.isUnknown ? clipped("unknown", "wrong") : clipped(`novelty ${rounded(point.novelty)}`, "note");
  return gallery({
    list: state.shown.toSorted((a, b) => b.novelty - a.novelty),
    file: "novel.csv",
    guide: `The ${nouns} shown, starting with those least like the training ${nouns}.`,
    caption: (point) => [...classCaption(point), novelty(point)],
  });
}

const isCopy = (point) => point.copySet >= 0;

function copyGallery() {
  const disagrees = (set) => Number(new Set(set.map((p) => p.givenLabel).filter((label) => label >= 0)).size > 1);
  const sets = [...groupBy(points.filter(isCopy), (point) => point.copySet).values()];
  sets.sort((a, b) => disagrees(b) - disagrees(a));
  return gallery({
    list: sets.flat(),
    arrange: (make) => paged(sets, (set) => html("div", { class: "tiles set" }, paged(set, make))),
    file: "copies.csv",
    guide: "Each row holds copies or near copies of each other. Those whose labels disagree come first.",
    selection: { name: "with a copy", includes: isCopy },
  });
}

export function startFindings() {
  const judged = points.some(isJudged);
  const hasSummary = judged || report.scores.length + report.history.length + report.shares.length > 0;
  const tabs = [
    { name: "Summary", content: summary, offered: hasSummary },
    { name: "To label", content: queueGallery, offered: points.some(isQueued) },
    { name: "Errors", content: errorGallery, offered: judged },
    { name: "Suspect labels", content: suspectGallery, offered: points.some(isSuspect) },
    { name: "Novel", content: noveltyGallery, offered: has.novelty },
    { name: "Copies", content: copyGallery, offered: points.some(isCopy) },
    { name: "Groups", content: groupVerdicts, offered: report.verdicts.length > 0 },
  ].filter((tab) => tab.offered);
  const buttons = tabs.map(({ name }, at) => html("button", { onclick: () => open(at) }, name));
  // While most have no label, labelling is the next thing to do.
  let current = Math.max(tabs.findIndex((tab) => isMostlyUnlabelled && tab.content === queueGallery), 0);
  function open(at) {
    if (at !== current) byId("tab").scrollTop = 0;
    current = at;
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === at));
    byId("tab").replaceChildren(...tabs[at]?.content().filter(Boolean) ?? []);
  }
  byId("tabs").append(...buttons);
  // Not after an edit, which would take a gallery from under the reader's hand.
  watch(filterKeys, () => open(current));
}
