const COLOURS = { G: "#14a03c", g: "#e08a00", y: "#f5d000", r: "#e02f2f", crossing: "#8e44ad", road: "#c4c7cc" };
const ALIKE = { O: "G", o: "g", Y: "y", s: "r", u: "r" };

const colourOf = (signal) => COLOURS[ALIKE[signal] ?? signal];
const decode = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

async function loadData() {
  const packed = new Blob([decode(document.getElementById("data").textContent)]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Text only ever enters the page as text nodes.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The index of the last of `count` ascending values that is not above `limit`, or 0.
function lastUpTo(count, valueAt, limit) {
  let low = 0;
  for (let high = count - 1; low < high; ) {
    const middle = (low + high + 1) >> 1;
    if (valueAt(middle) <= limit) low = middle;
    else high = middle - 1;
  }
  return low;
}

// Adds a line, given as x, y, x, y, ..., to a Path2D.
function addLine(path, points) {
  path.moveTo(points[0], points[1]);
  for (let i = 2; i < points.length; i += 2) path.lineTo(points[i], points[i + 1]);
  return path;
}

function boundsOf(points) {
  const [xs, ys] = [0, 1].map((axis) => points.filter((_, i) => i % 2 === axis));
  const [left, right, low, high] = [xs, ys].flatMap((v) => [Math.min(...v), Math.max(...v)]);
  return { x: (left + right) / 2, y: (low + high) / 2, width: right - left, height: high - low };
}

// From here on, draw in metres, with north up and `view` in the middle.
function lookAt(pen, view, scale) {
  const { width, height } = pen.canvas;
  pen.setTransform(scale, 0, 0, -scale, width / 2 - view.x * scale, height / 2 + view.y * scale);
}

function clockTime(seconds) {
  const parts = [seconds / 3600, (seconds / 60) % 60, seconds % 60];
  return parts.map((part) => String(Math.floor(part)).padStart(2, "0")).join(":");
}

const nameOf = (junction) => junction.id + (junction.streets.length ? ` (${junction.streets.join(", ")})` : "");
