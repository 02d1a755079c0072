// A small chart for each term of the training history.
import { report } from "./data.js";
import { clipped, html, section, svg } from "./dom.js";
import { extent } from "./maths.js";
import { rounded, whole } from "./words.js";

/** The two ends of the scale stand above and below the chart, where no length of number can reach another. */
function chart({ name, values }) {
  const [right, top, bottom] = [160, 13, 67];
  const [low, high] = extent(values);
  const x = (epoch) => right * epoch / Math.max(values.length - 1, 1);
  const y = (value) => bottom - (bottom - top) * (high > low ? (value - low) / (high - low) : 0.5);
  const corners = values.flatMap((value, epoch) => value === null ? [] : `${x(epoch)} ${y(value)}`);
  const drawing = svg(
    "svg",
    { viewBox: "0 0 160 80", role: "img", "aria-label": `${name}, between ${rounded(low)} and ${rounded(high)}` },
    svg("path", { d: `M0 ${top}H${right}M0 ${bottom}H${right}` }),
    svg("path", { class: "curve", d: `M${corners.join("L")}h0` }),
    svg("text", { y: top - 4 }, rounded(high)),
    svg("text", { y: bottom + 12 }, rounded(low)),
    svg("text", { x: right, y: bottom + 12, "text-anchor": "end" }, `epoch ${whole(values.length)}`),
  );
  return html("figure", {}, html("figcaption", {}, clipped(name)), drawing);
}

/** A term that is always zero, such as the cross-entropy without labels, is left out. */
export function curves() {
  const charts = report.history.filter((curve) => curve.values.some(Boolean)).map(chart);
  return charts.length > 0 && section("Training", html("div", { class: "curves" }, charts));
}
