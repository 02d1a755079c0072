// Numbers and names as the reader sees them.
import { report } from "./data.js";

/** What the points stand for: images, or the rows of a table. */
export const nouns = `${report.noun}s`;

export const whole = new Intl.NumberFormat("en").format;
export const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
export const percent = (fraction) => `${Math.round(100 * fraction)}%`;
export const counted = (count) => `${whole(count)} ${count === 1 ? report.noun : nouns}`;
export const shortened = (text) => [...text].length > 28 ? `${[...text].slice(0, 27).join("")}…` : text;
