// Thumbnails on the map: as many as fit without covering each other.
import { camera, isInView, screenX, screenY } from "./camera.js";
import { has, thumbnailUrl } from "./data.js";
import { clamp } from "./maths.js";
import { state } from "./state.js";

const firstZoom = 2.2;

/** The side of a picture in pixels, or 0 while there are none. */
export function pictureSide() {
  const wanted = state.pictures === "always" || (state.pictures === "zoomed" && camera.zoom >= firstZoom);
  return has.pictures && wanted ? Math.round(clamp(32 + 10 * Math.log2(camera.zoom), 28, 84)) : 0;
}

/**
 * The points that get a picture; the last has the first claim. Those out of view take part too, so that the choice does
 * not change while the map is dragged.
 */
export function choosePictures(candidates) {
  const side = pictureSide();
  if (side === 0) return [];
  const gap = (side + 3) / camera.scale;
  // A cell as wide as the gap holds one picture at most, which only the eight cells around it can touch.
  const cells = new Map();
  const around = [0, 1, -1].flatMap((column) => [0, 1, -1].map((row) => column * 2 ** 17 + row));
  for (let at = candidates.length - 1; at >= 0; at--) {
    const point = candidates[at];
    const cell = Math.floor(point.u / gap) * 2 ** 17 + Math.floor(point.v / gap);
    const crowded = around.some((step) => {
      const other = cells.get(cell + step);
      return other && Math.abs(other.u - point.u) < gap && Math.abs(other.v - point.v) < gap;
    });
    if (!crowded) cells.set(cell, point);
  }
  return [...cells.values()];
}

const decoded = new Map();

function pictureOf(point, onReady) {
  if (!decoded.has(point)) {
    const url = thumbnailUrl(point);
    decoded.set(point, url && Object.assign(new Image(), { onload: onReady, src: url }));
  }
  const picture = decoded.get(point);
  return picture?.complete && picture.naturalWidth > 0 ? picture : null;
}

/** Each is framed in its point's colour. Pictures are decoded when first seen, and `onReady` is called then. */
export function drawPictures(pen, chosen, markerOf, onReady) {
  const side = pictureSide();
  for (const point of chosen) {
    const picture = isInView(point, side) && pictureOf(point, onReady);
    if (!picture) continue;
    const left = Math.round(screenX(point) - side / 2), top = Math.round(screenY(point) - side / 2);
    pen.fillStyle = markerOf(point).colour;
    pen.fillRect(left, top, side, side);
    pen.drawImage(picture, left + 2, top + 2, side - 4, side - 4);
  }
}
