// Starts each part, then tells them all the first state.
import { startCards } from "./cards.js";
import { has, report } from "./data.js";
import { byId } from "./dom.js";
import { startEdits } from "./edits.js";
import { startFilters } from "./filters.js";
import { startFindings } from "./findings.js";
import { startKeys } from "./keys.js";
import { startLabelling } from "./labelling.js";
import { startMap } from "./map.js";
import { startPointer } from "./pointer.js";
import { state, update } from "./state.js";
import { startTiles } from "./tiles.js";
import { startView } from "./view.js";

document.title = `${report.title} · dren`;
byId("title").textContent = report.title;
byId("subtitle").textContent = byId("subtitle").title = report.subtitle;
Object.assign(byId("warning"), { textContent: report.warning, hidden: !report.warning });
byId("noun").textContent = report.noun;
document.body.classList.toggle("no-pictures", !has.pictures);

startEdits();
startView();
startFilters();
startMap();
startPointer();
startKeys();
startCards();
startLabelling();
startTiles();
startFindings();
update({ ...state });
