// Class names written on the map, each beside the densest part of its class.
import { camera, isInView, screenX, screenY } from "./camera.js";
import { classMarker, colouredByClass, paintMarker, themed } from "./colours.js";
import { axes, className } from "./data.js";
import { clamp, groupBy } from "./maths.js";
import { classOf, state } from "./state.js";
import { shortened } from "./words.js";

const mostNames = 150;

/** The member with the smallest ball around it that holds a third of the class. */
function densest(members) {
  const sample = members.filter((_, at) => at % Math.ceil(members.length / 48) === 0);
  const chosen = state.axes.filter((axis) => axis >= 0).map((axis) => axes[axis]);
  const distance = (a, b) => chosen.reduce((sum, axis) => sum + (axis[a.index] - axis[b.index]) ** 2, 0);
  const radii = sample.map((point) =>
    Float64Array.from(sample.map((other) => distance(point, other))).sort()[Math.floor(sample.length / 3)]
  );
  return sample[radii.indexOf(Math.min(...radii))];
}

/** The largest classes come first, and win where two names would collide. */
export function chooseNames(drawn) {
  const classes = [...groupBy(drawn, classOf)].filter(([index]) => index >= 0);
  classes.sort((a, b) => b[1].length - a[1].length || a[0] - b[0]);
  return classes.slice(0, mostNames).map(([index, members]) => ({ index, point: densest(members), spot: null }));
}

// The places that a name can take: a direction from its point, and the gap in pixels.
const spots = [8, 20, 34, 50, 68].flatMap((gap) =>
  [[0, -1], [0, 1], [1, 0], [-1, 0], [0.7, -0.7], [-0.7, -0.7], [0.7, 0.7], [-0.7, 0.7]].map(([x, y]) => ({
    x,
    y,
    gap,
  }))
);

/** A function that tells how much of a box on the screen has points within `reach`, in cells of 8 pixels. */
function clutterAmong(drawn, reach) {
  const cell = (pixel) => Math.floor(pixel / 8);
  const filled = new Set(drawn.slice(-3000).map((point) => cell(screenX(point)) * 4096 + cell(screenY(point))));
  return ({ x, y, half }) => {
    let count = 0;
    for (let column = cell(x - half - reach); column <= cell(x + half + reach); column++) {
      for (let row = cell(y - 8 - reach); row <= cell(y + 8 + reach); row++) {
        count += Number(filled.has(column * 4096 + row));
      }
    }
    return count;
  };
}

function setFont(pen, names) {
  const size = names.length > 20 || camera.width < 500 ? 10.5 : 12.5;
  Object.assign(pen, { font: `600 ${size}px ${getComputedStyle(document.body).fontFamily}`, textBaseline: "middle" });
  return { height: size + 6, indent: colouredByClass() ? 13 : 0 };
}

function boxAt({ point, half }, spot, height) {
  return { x: screenX(point) + spot.x * (half + spot.gap), y: screenY(point) + spot.y * (height / 2 + spot.gap), half };
}

/** Gives each name the nearby spot where it hides the fewest points, or none if other names fill them all. */
export function arrangeNames(pen, names, drawn, pictureRadius) {
  const { height, indent } = setFont(pen, names);
  const clutter = clutterAmong(drawn, clamp(pictureRadius, 4, 20));
  const taken = [];
  for (const name of names) {
    name.text ??= shortened(className(name.index));
    name.half = (pen.measureText(name.text).width + indent) / 2 + 6;
    const last = name.spot;
    let least = Infinity;
    name.spot = null;
    for (const spot of spots) {
      const box = boxAt(name, spot, height);
      if (taken.some((old) => Math.abs(old.x - box.x) < old.half + box.half && Math.abs(old.y - box.y) <= height)) {
        continue;
      }
      const cutOff = isInView(name.point) && Math.abs(box.x - camera.width / 2) + box.half > camera.width / 2;
      // Favouring the last spot keeps names from hopping about as the map turns.
      const cost = 2 * clutter(box) + spot.gap / 8 + (cutOff ? 50 : 0) - (spot === last ? 2 : 0);
      if (cost < least) [name.spot, least] = [spot, cost];
    }
    if (name.spot) taken.push(boxAt(name, name.spot, height));
  }
}

function drawLeader(pen, { point }, { x, y, half }, height, colour) {
  const [toX, toY] = [screenX(point), screenY(point)];
  pen.beginPath();
  pen.moveTo(clamp(toX, x - half + 4, x + half - 4), clamp(toY, y - height / 2, y + height / 2));
  pen.lineTo(toX, toY);
  Object.assign(pen, { strokeStyle: colour, lineWidth: 1 }).stroke();
}

/** Each name stands on a plate, with its class's marker, or a line to the class when colours mean something else. */
export function drawNames(pen, names) {
  const { height, indent } = setFont(pen, names);
  const [plate, edge, ink] = [`${themed("raised")}e0`, themed("line"), themed("ink")];
  for (const name of names.filter(({ spot }) => spot)) {
    const { x, y, half } = boxAt(name, name.spot, height);
    if (indent === 0) drawLeader(pen, name, { x, y, half }, height, `${ink}80`);
    pen.beginPath();
    pen.roundRect(x - half, y - height / 2, 2 * half, height, height / 2);
    Object.assign(pen, { fillStyle: plate }).fill();
    Object.assign(pen, { strokeStyle: edge, lineWidth: 1 }).stroke();
    if (indent > 0) paintMarker(pen, classMarker(name.index), x - half + 10, y);
    Object.assign(pen, { fillStyle: ink }).fillText(name.text, x - half + 6 + indent, y + 0.5);
  }
}
