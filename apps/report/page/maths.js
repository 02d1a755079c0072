// Small helpers for numbers and lists.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A Map from each key to the items that have it. */
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** @returns {[number, number]} The least and greatest of the values that are present. */
export function extent(values) {
  const present = values.filter(Number.isFinite);
  if (present.length === 0) return [0, 0];
  return [present.reduce((a, b) => Math.min(a, b)), present.reduce((a, b) => Math.max(a, b))];
}
