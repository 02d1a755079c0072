// Many images together: how a new batch differs from training, and a verdict on each group.
import { className, groups, report, textIn } from "./data.js";
import { clipped, html, note, section } from "./dom.js";
import { update } from "./state.js";
import { paged } from "./tiles.js";
import { nouns, percent, whole } from "./words.js";

// In both lists the label -1 stands for the unknown.
const outcomeName = (label) => label < 0 ? "Unknown" : className(label);

function selectingRow(selection, ...cells) {
  return html("button", { class: "pair", onclick: () => update({ selection, focus: null }) }, ...cells);
}

export function batchShares() {
  const largest = Math.max(...report.shares.flatMap((share) => [share.training, share.added]), 0.01);
  const length = (share) => html("i", { style: `width: ${100 * share / largest}%` });
  const row = ({ label, training, added, differs }) =>
    selectingRow(
      {
        name: label < 0 ? "unknown" : `predicted ${className(label)}`,
        includes: (point) => (point.isUnknown ? -1 : point.prediction) === label,
      },
      clipped(outcomeName(label)),
      html("span", { class: "bars" }, length(training), length(added)),
      html("b", { class: differs ? "wrong" : "" }, `${percent(training)} → ${percent(added)}${differs ? " !" : ""}`),
    );
  const guide = `Shares in training (grey), then among the new ${nouns}. The classes leave out the unknown. ` +
    "An exclamation mark is a change that chance would hardly give.";
  const rows = report.shares.toSorted((a, b) => b.differs - a.differs);
  return rows.length > 0 &&
    section("Against training", note(guide), html("div", { class: "shares" }, paged(rows, row)));
}

export function groupVerdicts() {
  const row = ({ group, label, votes, size }) =>
    selectingRow(
      { name: `in ${group}`, includes: (point) => textIn(groups, point) === group },
      clipped(group),
      clipped(2 * votes > size ? outcomeName(label) : "Mixed", label < 0 || 2 * votes <= size ? "wrong" : ""),
      html("b", {}, 2 * votes > size ? `${whole(votes)} of ${whole(size)}` : whole(size)),
    );
  const support = ({ label, votes, size }) => label < 0 ? -votes / size : votes / size;
  const guide =
    `What more than half of each group's ${nouns} were taken for. The unknown and the least clear come first.`;
  const rows = paged(report.verdicts.toSorted((a, b) => support(a) - support(b)), row);
  return [section("Verdicts", note(guide), html("div", { class: "shares" }, rows))];
}
