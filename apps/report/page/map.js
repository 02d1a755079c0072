// Draws the map, back to front, and says what lies under a pixel.
import { boxCorners, camera, fitView, isInView, isSolid, resizeView, screenX, screenY } from "./camera.js";
import { classMarker, colouredByClass, colourings, greyMarker, marks, themed } from "./colours.js";
import { backdrop, has, isDoubtful, neighboursOf, report } from "./data.js";
import { byId } from "./dom.js";
import { Dots } from "./dots.js";
import { clamp, extent } from "./maths.js";
import { arrangeNames, chooseNames, drawNames } from "./names.js";
import { choosePictures, drawPictures, pictureSide } from "./pictures.js";
import { isByLikeness, state, watch } from "./state.js";

export const canvas = byId("map");
const mapPen = canvas.getContext("2d", { alpha: false });
const scene = {
  dots: null,
  // Points, in layers: the remembered ones, those outside the selection, the rest, and the focus with its neighbours.
  behind: [],
  faint: [],
  bright: [],
  related: [],
  // Each mark, with the bright points that bear it.
  marked: [],
  // The bright points again, in an order that turning does not change, and those of them that have a picture.
  emphasised: [],
  pictures: [],
  names: [],
  lasso: [],
};
// What the next frame has to work out again. Dragging a flat map needs neither.
let orderIsStale = true, arrangedScale = NaN, frameIsDue = false;

const markerOf = (point) => colourings[state.colouring].marker(point);

function dotRadius() {
  // Beyond ten classes shapes carry meaning, and need more pixels.
  const least = report.classes.length > 10 ? 2.1 : 1.7;
  const roomForEach = Math.sqrt(camera.width * camera.height / state.shown.length);
  return Math.min(clamp(roomForEach / 7.5, least, 5) * camera.zoom ** 0.3, 6);
}

function gatherPoints() {
  scene.related = state.focus ? [...neighboursOf(state.focus).reverse(), state.focus] : [];
  scene.emphasised = (state.selection ? state.selected : state.shown).toSorted((a, b) => a.lot - b.lot);
  scene.faint = state.selection ? state.shown.filter((point) => !state.selection.includes(point)) : [];
  const bearers = (test) => state.marks ? scene.emphasised.filter((point) => test(point) && !point.isEdited) : [];
  scene.marked = [[marks.doubtful, bearers(isDoubtful)], [marks.unknown, bearers((point) => point.isUnknown)]];
  orderIsStale = true;
  redraw();
}

/** A function from a point to how near it is within the 3-D box, from 0 to 1. */
function nearness() {
  const [far, near] = extent(boxCorners().map((corner) => corner.depth));
  return (point) => clamp((point.depth - far) / (near - far) || 0, 0, 1);
}

/** Near or heavy points go on top. Dealing them into layers is quick enough for every frame of a turn; sorting is not. */
function orderPoints() {
  const near = nearness();
  const layerOf = isSolid() ? (point) => Math.floor(255 * near(point)) : (point) => markerOf(point).weight;
  const layers = Array.from({ length: 256 }, () => []);
  for (const point of scene.emphasised) layers[layerOf(point)].push(point);
  scene.bright = [].concat(...layers);
  orderIsStale = false;
  arrangedScale = NaN;
}

function drawDots(ratio) {
  const radius = dotRadius();
  const stamp = (layer, size, marker, opacity) => {
    const brush = scene.dots.brush(size * ratio);
    for (const point of layer) {
      if (isInView(point, 12)) brush(marker(point), screenX(point) * ratio, screenY(point) * ratio, opacity(point));
    }
  };
  // In 3-D, what is far away fades.
  const near = nearness();
  const fade = isSolid() ? (point) => clamp(0.3 + near(point), 0.45, 1) : () => 0.85;
  const strength = state.focus ? 0.4 : 1;
  scene.dots.clear(themed("paper"));
  stamp(scene.behind, Math.min(radius, 2.5), (point) => classMarker(colouredByClass() ? point.label : -1), () => 0.16);
  stamp(scene.faint, radius, () => greyMarker, () => state.dark ? 0.1 : 0.22);
  stamp(scene.bright, radius, markerOf, (point) => strength * fade(point));
  for (const [shape, layer] of scene.marked) {
    const marker = { colour: themed("ink"), shape };
    // A mark that many bear would hide the colours.
    const ink = 5 * layer.length > state.shown.length ? 0.3 : 0.8;
    stamp(layer, radius + 1.5, () => marker, (point) => ink * strength * fade(point));
  }
  stamp(scene.related, radius + 1.5, markerOf, () => 1);
  mapPen.putImageData(scene.dots.image, 0, 0);
}

function strokeBetween(pairs, colour) {
  mapPen.beginPath();
  for (const [from, to] of pairs) {
    mapPen.moveTo(screenX(from), screenY(from));
    mapPen.lineTo(screenX(to), screenY(to));
  }
  Object.assign(mapPen, { strokeStyle: colour, lineWidth: 1 }).stroke();
}

function drawBox() {
  const corners = boxCorners();
  const edges = corners.flatMap((corner, i) =>
    [1, 2, 4].filter((bit) => i & bit).map((bit) => [corner, corners[i ^ bit]])
  );
  strokeBetween(edges, `${themed("muted")}38`);
}

function drawFocus() {
  const side = pictureSide();
  const [x, y] = [screenX(state.focus), screenY(state.focus)];
  mapPen.beginPath();
  if (side > 0) mapPen.rect(x - side / 2 - 1, y - side / 2 - 1, side + 2, side + 2);
  else mapPen.arc(x, y, dotRadius() + 5, 0, 2 * Math.PI);
  Object.assign(mapPen, { strokeStyle: themed("ink"), lineWidth: 2 }).stroke();
}

export function outline(corners) {
  const path = new Path2D();
  for (const [x, y] of corners) path.lineTo(x, y);
  path.closePath();
  return path;
}

function drawLasso() {
  Object.assign(mapPen, { fillStyle: `${themed("accent")}22`, strokeStyle: themed("accent"), lineWidth: 1.5 });
  mapPen.fill(outline(scene.lasso));
  mapPen.stroke(outline(scene.lasso));
}

function drawMap() {
  frameIsDue = false;
  if (!scene.dots) return;
  if (orderIsStale) orderPoints();
  if (arrangedScale !== camera.scale) {
    scene.pictures = choosePictures(scene.emphasised.concat(scene.related));
    arrangeNames(mapPen, scene.names, scene.behind.concat(scene.faint, scene.emphasised), pictureSide() / 2);
    arrangedScale = camera.scale;
  }

  const ratio = canvas.width / camera.width;
  drawDots(ratio);
  mapPen.setTransform(ratio, 0, 0, ratio, 0, 0);
  if (isSolid()) drawBox();
  strokeBetween(scene.related.map((point) => [state.focus, point]), `${themed("ink")}99`);
  drawPictures(mapPen, scene.pictures, markerOf, redraw);
  drawNames(mapPen, scene.names);
  if (state.focus) drawFocus();
  if (scene.lasso.length > 0) drawLasso();
  byId("zoom-hint").hidden = !has.pictures || state.pictures !== "zoomed" || pictureSide() > 0;
}

function redraw() {
  if (!frameIsDue) requestAnimationFrame(drawMap);
  frameIsDue = true;
}

export function showLasso(corners) {
  scene.lasso = corners;
  redraw();
}

/** The point at a pixel, or the nearest within `reach`, with the side of its picture if it has one. */
export function pointAt(x, y, reach = 12) {
  const side = pictureSide();
  const offset = (point) => Math.max(Math.abs(screenX(point) - x), Math.abs(screenY(point) - y));
  const pictured = scene.pictures.find((point) => offset(point) <= side / 2);
  if (pictured) return { point: pictured, side };
  let nearest = null;
  for (const point of scene.faint.concat(scene.bright, scene.related)) {
    const distance = offset(point) <= reach ? Math.hypot(screenX(point) - x, screenY(point) - y) : Infinity;
    if (distance <= reach) [nearest, reach] = [point, distance];
  }
  return nearest && { point: nearest, side: 0 };
}

export function startMap() {
  camera.onChange = (turned) => {
    orderIsStale ||= turned;
    redraw();
  };
  new ResizeObserver(([{ contentRect: { width, height } }]) => {
    canvas.width = Math.max(1, Math.round(width * devicePixelRatio));
    canvas.height = Math.max(1, Math.round(height * devicePixelRatio));
    scene.dots = new Dots(canvas.width, canvas.height);
    resizeView(width, height);
    drawMap(); // Resizing has wiped the canvas, and the next frame is too late.
  }).observe(canvas);
  watch(["axes"], fitView);
  watch(["shown", "axes", "names"], () => {
    scene.behind = isByLikeness() ? [] : backdrop.filter((point) => !state.hiddenClasses.has(point.label));
    scene.names = state.names ? chooseNames(scene.behind.length > 0 ? scene.behind : state.shown) : [];
  });
  watch(["selected", "focus", "pictures", "names", "marks", "dark"], gatherPoints);
}
