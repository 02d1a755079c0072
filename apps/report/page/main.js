// Starts each part, then tells them all the first state.
import { startCards } from "./cards.js";
import { has, report } from "./data.js";
import { byId } from "./dom.js";
import { startFilters } from "./filters.js";
import { startFindings } from "./findings.js";
import { startKeys } from "./keys.js";
import { startMap } from "./map.js";
import { startPointer } from "./pointer.js";
import { state, update } from "./state.js";
import { startView } from "./view.js";

document.title = `${report.title} · dren`;
byId("title").textContent = report.title;
byId("subtitle").textContent = byId("subtitle").title = report.subtitle;
byId("noun").textContent = report.noun;
document.body.classList.toggle("no-pictures", !has.pictures);

startView();
startFilters();
startMap();
startPointer();
startKeys();
startCards();
startFindings();
update({ ...state });
