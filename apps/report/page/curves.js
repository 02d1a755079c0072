// A small chart for each term of the training history.
import { report } from "./data.js";
import { clipped, html, section, svg } from "./dom.js";
import { extent } from "./maths.js";
import { rounded, whole } from "./words.js";

function chart({ name, values }) {
  const [left, right, top, bottom] = [34, 158, 6, 62];
  const [low, high] = extent(values);
  const x = (epoch) => left + (right - left) * epoch / Math.max(values.length - 1, 1);
  const y = (value) => bottom - (bottom - top) * (high > low ? (value - low) / (high - low) : 0.5);
  const corners = values.flatMap((value, epoch) => value === null ? [] : `${x(epoch)} ${y(value)}`);
  const tick = (text, x, y, anchor = "end") => svg("text", { x, y, "text-anchor": anchor }, text);
  const drawing = svg(
    "svg",
    { viewBox: "0 0 160 78", role: "img", "aria-label": `${name}, between ${rounded(low)} and ${rounded(high)}` },
    svg("path", { d: `M${left} ${top}H${right}M${left} ${bottom}H${right}` }),
    svg("path", { class: "curve", d: `M${corners.join("L")}h0` }),
    [...new Set([low, high])].map((value) => tick(rounded(value), left - 4, y(value) + 3)),
    tick("1", left, bottom + 13, "start"),
    tick(`epoch ${whole(values.length)}`, right, bottom + 13),
  );
  return html("figure", {}, html("figcaption", {}, clipped(name)), drawing);
}

/** A term that is always zero, such as the cross-entropy without labels, is left out. */
export function curves() {
  const charts = report.history.filter((curve) => curve.values.some(Boolean)).map(chart);
  return charts.length > 0 && section("Training", html("div", { class: "curves" }, charts));
}
