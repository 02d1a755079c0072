// From a point's coordinates to pixels: choose axes, turn, then shift and scale.
import { axes, everyPoint } from "./data.js";
import { clamp, extent } from "./maths.js";
import { state } from "./state.js";

const home = { zoom: 1, u: 0, v: 0, yaw: 0.55, pitch: 0.35 };

/** `u` and `v` are the place at the middle of the view; `scale` is in pixels for each unit. */
export const camera = { ...home, width: 1, height: 1, scale: 1, onChange: (_turned) => {} };

// Room at the edges for the toolbar, the status line and half a picture.
const margin = { x: 44, y: 64 };
const ranges = axes.map(extent);
const centred = axes.map((values, axis) => {
  const middle = (ranges[axis][0] + ranges[axis][1]) / 2;
  return Float64Array.from(values, (value) => value - middle);
});
const reach = (axis) => axis < 0 ? 0 : (ranges[axis][1] - ranges[axis][0]) / 2;

export const isSolid = () => state.axes[2] >= 0;

function coordinate(point, axis) {
  return axis < 0 ? 0 : centred[axis][point.index];
}

function turner() {
  const [yaw, pitch] = isSolid() ? [camera.yaw, camera.pitch] : [0, 0];
  const [cosYaw, sinYaw, cosPitch, sinPitch] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
  return (x, y, z, place = {}) => {
    const towards = z * cosYaw + x * sinYaw;
    place.u = x * cosYaw - z * sinYaw;
    place.v = y * cosPitch - towards * sinPitch;
    place.depth = towards * cosPitch + y * sinPitch;
    return place;
  };
}

function placePoints() {
  const turn = turner();
  const [across, up, deep] = state.axes;
  for (const point of everyPoint) {
    // On one axis the points would hide each other, so they are spread into a band.
    const y = up < 0 ? (point.lot - 0.5) * reach(across) / 3 : coordinate(point, up);
    turn(coordinate(point, across), y, coordinate(point, deep), point);
  }
}

/** The corners of the box around a 3-D map. Bit k of a corner's index is its side on axis k. */
export function boxCorners() {
  const turn = turner();
  return Array.from({ length: 8 }, (_, i) => turn(...state.axes.map((axis, k) => reach(axis) * (i >> k & 1 ? 1 : -1))));
}

let fitted = { u: 1, v: 1 };

function moved(turned = false) {
  const room = (pixels, edge) => Math.max(pixels / 2 - edge, pixels / 4);
  const fit = Math.min(room(camera.width, margin.x) / fitted.u, room(camera.height, margin.y) / fitted.v);
  camera.scale = camera.zoom * (Number.isFinite(fit) ? fit : 1);
  camera.onChange(turned);
}

export const screenX = (place) => camera.width / 2 + (place.u - camera.u) * camera.scale;
export const screenY = (place) => camera.height / 2 - (place.v - camera.v) * camera.scale;

export function isInView(place, beyond = 0) {
  return Math.abs(place.u - camera.u) * camera.scale <= camera.width / 2 + beyond &&
    Math.abs(place.v - camera.v) * camera.scale <= camera.height / 2 + beyond;
}

export function fitView() {
  Object.assign(camera, home);
  placePoints();
  const farthest = (side) => extent(everyPoint.map((point) => Math.abs(point[side])))[1];
  // A 3-D map needs room to turn in.
  const slack = isSolid() ? 1.12 : 1;
  fitted = { u: slack * farthest("u"), v: slack * farthest("v") };
  moved(true);
}

export function resizeView(width, height) {
  Object.assign(camera, { width, height });
  moved();
}

export function panBy(dx, dy) {
  camera.u -= dx / camera.scale;
  camera.v += dy / camera.scale;
  moved();
}

export function turnBy(dx, dy) {
  camera.yaw -= dx / 160;
  camera.pitch = clamp(camera.pitch + dy / 160, -Math.PI / 2, Math.PI / 2);
  placePoints();
  moved(true);
}

/** Zooms so that what is at the pixel (x, y) stays there. */
export function zoomBy(factor, x = camera.width / 2, y = camera.height / 2) {
  const zoom = clamp(camera.zoom * factor, 0.5, 2000);
  const shift = (1 - camera.zoom / zoom) / camera.scale;
  camera.u += (x - camera.width / 2) * shift;
  camera.v -= (y - camera.height / 2) * shift;
  camera.zoom = zoom;
  moved();
}
