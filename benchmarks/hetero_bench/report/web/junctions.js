// Each junction's phases as arrows on its geometry, and a timeline of what was shown.
const OPEN_AT_FIRST = 8;

function listJunctions(data) {
  data.junctions.forEach((junction, index) => {
    const timing = `${junction.phases.length} phases, yellow ${junction.yellow_s} s, all-red ${junction.all_red_s} s`;
    const details = element("details", {}, element("summary", {}, `${nameOf(junction)}: ${timing}`));
    const fill = () => {
      if (details.children.length > 1) return;
      if (junction.fallback) details.append(element("p", {}, `Native phases, because ${junction.fallback}.`));
      const tiles = junction.phases.map((state, number) =>
        element("figure", {}, drawPhase(junction, state), element("figcaption", {}, `phase ${number}`)));
      details.append(element("div", { className: "tiles" }, ...tiles));
      details.append(...data.runs.map((run) => timeline(run, index)));
    };
    details.addEventListener("toggle", fill);
    details.open = index < OPEN_AT_FIRST;
    if (details.open) fill();
    document.getElementById("junctions").append(details);
  });
}

function drawPhase(junction, state) {
  const canvas = element("canvas", { width: 340, height: 340 });
  const pen = canvas.getContext("2d");
  const view = boundsOf(junction.links.flatMap((link) => link.path));
  const scale = 310 / Math.max(view.width, view.height);
  lookAt(pen, view, scale);
  Object.assign(pen, { lineJoin: "round", lineWidth: 3.2, strokeStyle: "#dcdee1" });
  for (const link of junction.links) pen.stroke(addLine(new Path2D(), link.path));
  for (const link of junction.links.filter((link) => state[link.signal] !== "r")) {
    pen.strokeStyle = pen.fillStyle = link.crossing ? COLOURS.crossing : colourOf(state[link.signal]);
    pen.lineWidth = (link.crossing ? 9 : 4) / scale;
    pen.setLineDash(state[link.signal] === "g" && !link.crossing ? [9 / scale, 6 / scale] : []);
    pen.stroke(addLine(new Path2D(), link.path));
    if (!link.crossing) pen.fill(arrowHead(link.path.slice(-4), 8 / scale));
  }
  return canvas;
}

function arrowHead([x0, y0, x, y], size) {
  const length = Math.hypot(x - x0, y - y0) || 1;
  const [dx, dy] = [((x - x0) / length) * size, ((y - y0) / length) * size];
  return addLine(new Path2D(), [x + dx, y + dy, x - dx - dy, y - dy + dx, x - dx + dy, y - dy - dx]);
}

function timeline(run, index) {
  const history = run.states[index];
  const [start, end] = [run.times[0], run.times.at(-1)];
  const signals = history[0][1].length;
  const canvas = element("canvas", { className: "timeline", width: 2200, height: signals });
  canvas.style.height = `${Math.min(120, 5 * signals)}px`;
  const pen = canvas.getContext("2d");
  for (const [time, state] of history) {
    const x = Math.round(((time - start) / (end - start || 1)) * canvas.width);
    [...state].forEach((signal, row) => {
      pen.fillStyle = colourOf(signal) === COLOURS.r ? "#f3dcdc" : colourOf(signal);
      pen.fillRect(x, row, canvas.width - x, 1);
    });
  }
  const caption = `${run.agent}: a row per signal, from ${clockTime(start)} to ${clockTime(end)}`;
  return element("figure", {}, element("figcaption", {}, caption), canvas);
}
