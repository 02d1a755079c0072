// The controls for labels: the bar that gives them, and the buttons that undo and save them.
import { classMarker, markerIcon } from "./colours.js";
import { report } from "./data.js";
import { byId, clipped, html } from "./dom.js";
import { canUndo, changeCount, discardEdits, relabel, undo } from "./edits.js";
import { canRetrain, dataField, knowsData, retrainCommand } from "./places.js";
import { saveLabels } from "./save.js";
import { state, update, watch } from "./state.js";
import { stepThrough } from "./tiles.js";
import { counted, whole } from "./words.js";

const bar = byId("labeller"), labelField = byId("label-name");
const targets = () => state.focus ? [state.focus] : state.selected;

/** Labels the chosen point, and goes on to the next of its gallery; or else labels the selection. */
export function giveLabel(name) {
  if (name === undefined || targets().length === 0) return;
  relabel(targets(), name);
  if (state.colouring === "prediction") update({ colouring: "label" });
  if (!state.focus) update({ selection: null });
  else if (state.walk && state.focus !== state.walk.at(-1)) stepThrough(1);
}

export const typeLabel = () => labelField.focus();

/** dren refuses labels that differ only in case, and reads some words as no label. */
function submitLabel(event) {
  event.preventDefault();
  const typed = labelField.value.trim().normalize("NFC");
  const isSame = (name) => name === typed || (typed.length > 1 && name.toLowerCase() === typed.toLowerCase());
  const known = report.classes.find(isSame);
  if (!known && /^(|na|n\/a|nan|null|-1)$/i.test(typed)) {
    labelField.setCustomValidity("dren reads this as no label. Choose another name.");
    labelField.reportValidity();
    return;
  }
  labelField.value = "";
  labelField.blur();
  giveLabel(known ?? typed);
}

function showClasses() {
  const key = (name, label) =>
    html(
      "button",
      { type: "button", onclick: () => giveLabel(name) },
      html("kbd", {}, String(label + 1)),
      markerIcon(classMarker(label)),
      clipped(name),
    );
  byId("class-keys").replaceChildren(...report.classes.slice(0, 9).map(key));
  byId("class-names").replaceChildren(...report.classes.map((value) => html("option", { value })));
}

/** There is one bar, which stands with whatever it would label. */
function placeBar() {
  const host = state.enlarged ? "viewer-bar" : state.focus ? "focus-bar" : "tray-bar";
  if (bar.parentNode !== byId(host)) byId(host).append(bar);
  bar.hidden = targets().length === 0;
  labelField.placeholder = `Label ${state.focus ? `this ${report.noun}` : counted(state.selected.length)}`;
}

function saveAndExplain() {
  const { file, count } = saveLabels();
  byId("saved-file").textContent = `${file} has ${whole(count)} ${count === 1 ? "label" : "labels"}, old and new.`;
  byId("saved-part").hidden = report.holds_every_label;
  byId("retrain").hidden = !canRetrain;
  if (canRetrain) {
    const showCommand = () => byId("command").textContent = retrainCommand(file);
    byId("saved-data").replaceChildren(dataField(showCommand));
    byId("saved-lost").hidden = knowsData();
    showCommand();
  }
  byId("saved").showModal();
}

export function startLabelling() {
  bar.onsubmit = submitLabel;
  labelField.oninput = () => labelField.setCustomValidity("");
  bar.querySelector("#unlabel").onclick = () => giveLabel("");
  byId("undo").onclick = undo;
  byId("discard").onclick = discardEdits;
  byId("save-labels").onclick = saveAndExplain;
  byId("copy-command").onclick = () => navigator.clipboard.writeText(byId("command").textContent);
  watch(["edits", "dark"], showClasses);
  watch(["focus", "enlarged", "selected"], placeBar);
  watch(["edits"], () => {
    byId("undo").hidden = !canUndo();
    byId("discard").hidden = state.edits.size === 0;
    byId("save-labels").hidden = changeCount() === 0;
    byId("changes").textContent = changeCount() > 0 ? `${counted(changeCount())} changed` : "";
  });
}
