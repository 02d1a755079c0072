// Where files are. The page knows only the ways from its own folder, and the browser knows where that is.
import { report, textIn } from "./data.js";
import { html } from "./dom.js";
import { recall, remember } from "./edits.js";

const urlOf = (path) => new URL(path.split("/").map(encodeURIComponent).join("/"), location.href);

/** Empty if the page was not opened from this computer's disk, or lies in a folder whose name is not UTF-8. */
function pathTo(route) {
  if (!route || location.protocol !== "file:" || location.host !== "") return "";
  try {
    return decodeURIComponent(urlOf(route).pathname).replace(/(.)\/$/, "$1");
  } catch {
    return "";
  }
}

const spelt = ({ text, route }) => pathTo(route) || text;

const [dataWord, ...optionWords] = report.retraining.words;
export const canRetrain = dataWord !== undefined;

/** The reader's word for it, if the page was moved or does not know the way. */
let typedData = recall("data");

export const knowsData = () => Boolean(typedData ?? pathTo(dataWord.route));

export function dataField(onchange) {
  const oninput = ({ target }) => {
    typedData = target.value.trim() || null;
    remember("data", typedData);
    onchange();
  };
  const value = typedData ?? pathTo(dataWord.route);
  const input = html("input", { type: "text", value, placeholder: `The whole path of ${dataWord.text}`, oninput });
  return html("label", { class: "field" }, "Data", input);
}

/** The address of a point's file, or null. */
export function originalUrl(point) {
  if (location.protocol !== "file:") return null;
  // A list's paths start from the folder that holds it.
  const root = typedData?.replace(/\/[^/]*\.(csv|tsv|txt|jsonl)$/i, "");
  if (root && /^\/[^/]/.test(root)) return urlOf(`${root}/${point.path}`).href;
  const folder = textIn(report.points.folder, point);
  return folder ? urlOf(`${folder}/${point.path.split("/").at(-1)}`).href : null;
}

/** For a POSIX shell. */
function quoted(word) {
  if (word.startsWith("~/")) return `~/${quoted(word.slice(2))}`;
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The command that trains this run again, with a file that the browser has saved. */
export function retrainCommand(file) {
  const words = [typedData ?? spelt(dataWord), "--labels", `~/Downloads/${file}`, ...optionWords.map(spelt)];
  return `dren train ${[...words, "--out", pathTo(".") || "run", "--overwrite"].map(quoted).join(" ")}`;
}
