// Two runs side by side, on one clock and one view.
function startReplay(data) {
  const byId = (id) => document.getElementById(id);
  const runs = data.runs.map(readRun);
  const ground = { lanes: new Path2D(), outlines: new Path2D() };
  for (const kind in ground) data.roads[kind].forEach((points) => addLine(ground[kind], points));
  const places = data.junctions.map((junction) => boundsOf(junction.links.flatMap((link) => link.path)));
  const [start, end] = [runs[0].times[0], runs[0].times.at(-1)];
  const view = {};
  let [time, playing, selected, explained] = [start, null, -1, ""];

  const pens = runs.map((run) => {
    const canvas = element("canvas");
    byId("views").append(element("figure", {}, element("figcaption", {}, run.agent), canvas));
    return canvas.getContext("2d");
  });

  function draw() {
    runs.forEach((run, side) => drawRun(pens[side], view, ground, data.junctions, run, time, places[selected]));
    byId("scrub").value = time;
    byId("clock").value = clockTime(time);
    if (selected >= 0) explain();
  }

  function explain() {
    const run = runs.findLast((run) => run.decisions);
    const times = run?.decisions.times ?? [0];
    const step = lastUpTo(times.length, (i) => times[i], time);
    if (explained === (explained = `${selected} ${step}`)) return;
    byId("scores").replaceChildren(...(run
      ? scoreTable(data, selected, run.agent, run.decisions, step)
      : [element("p", {}, `${nameOf(data.junctions[selected])}: only a policy has scores to show.`)]));
  }

  function fit() {
    const { clientWidth, clientHeight } = pens[0].canvas;
    const whole = boundsOf(data.roads.bounds);
    Object.assign(view, whole, { scale: 0.94 * Math.min(clientWidth / whole.width, clientHeight / whole.height) });
    draw();
  }

  function tick(before, now) {
    time = Math.min(end, time + (Math.max(0, now - before) / 1000) * byId("pace").value);
    draw();
    if (time < end) playing = requestAnimationFrame((next) => tick(now, next));
    else toggle();
  }

  function toggle() {
    cancelAnimationFrame(playing);
    if (!playing && time >= end) time = start;
    const now = performance.now();
    playing = playing ? null : requestAnimationFrame((next) => tick(now, next));
    byId("play").textContent = playing ? "Pause" : "Play";
  }

  function select([x, y]) {
    const gaps = places.map((place) => Math.hypot(place.x - x, place.y - y));
    const nearest = gaps.indexOf(Math.min(...gaps));
    if (gaps[nearest] < Math.max(places[nearest].width, 25 / view.scale)) selected = nearest;
  }

  pens.forEach((pen) => steer(pen.canvas, view, draw, select));
  Object.assign(byId("scrub"), { min: start, max: end, step: "any" });
  byId("scrub").oninput = (event) => {
    time = Number(event.target.value);
    draw();
  };
  byId("play").onclick = toggle;
  byId("fit").onclick = fit;
  addEventListener("resize", draw);
  fit();
}

function readRun(packed) {
  const run = { ...packed, decisions: readDecisions(packed.decisions), firsts: [0] };
  for (const key of ["number", "x", "y"]) run[key] = new Uint16Array(decode(packed[key]).buffer);
  for (const key of ["angle", "speed", "length"]) run[key] = decode(packed[key]);
  for (const size of packed.sizes) run.firsts.push(run.firsts.at(-1) + size);
  return run;
}

// Dragging pans, the wheel zooms about the pointer, and a press that does not move is a click.
function steer(canvas, view, draw, click) {
  const placeOf = (event) => [
    view.x + (event.offsetX - canvas.clientWidth / 2) / view.scale,
    view.y - (event.offsetY - canvas.clientHeight / 2) / view.scale,
  ];
  const keepUnder = (event, [x, y]) => {
    const [nowX, nowY] = placeOf(event);
    Object.assign(view, { x: view.x + x - nowX, y: view.y + y - nowY });
    draw();
  };
  let press = null;
  canvas.onpointerdown = (event) => {
    press = { x: event.offsetX, y: event.offsetY, place: placeOf(event) };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => press && keepUnder(event, press.place);
  canvas.onpointerup = (event) => {
    if (press && Math.hypot(event.offsetX - press.x, event.offsetY - press.y) < 4) click(press.place);
    press = null;
    draw();
  };
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const place = placeOf(event);
    view.scale = Math.min(40, Math.max(0.005, view.scale * Math.exp(-event.deltaY / 400)));
    keepUnder(event, place);
  }, { passive: false });
}

function drawRun(pen, view, ground, junctions, run, time, marked) {
  const { canvas } = pen;
  canvas.width = canvas.clientWidth * devicePixelRatio; // which also clears it
  canvas.height = canvas.clientHeight * devicePixelRatio;
  lookAt(pen, view, view.scale * devicePixelRatio);
  const pixel = 1 / view.scale;
  pen.strokeStyle = pen.fillStyle = COLOURS.road;
  pen.lineWidth = Math.max(3.3, 0.7 * pixel);
  pen.stroke(ground.lanes);
  pen.fill(ground.outlines);
  junctions.forEach((junction, index) => {
    const history = run.states[index];
    const state = history[lastUpTo(history.length, (i) => history[i][0], time)][1];
    pen.lineWidth = Math.max(0.7, 1.2 * pixel);
    for (const link of junction.links) {
      pen.strokeStyle = colourOf(state[link.signal]);
      const [x0, y0, x, y] = link.path;
      const way = pen.strokeStyle === COLOURS.r ? [x + (x0 - x) / 5, y + (y0 - y) / 5, x, y] : link.path.slice(2, -2);
      pen.stroke(addLine(new Path2D(), link.crossing ? link.path : way));
    }
  });
  drawTraffic(pen, run, time, pixel);
  if (marked) {
    Object.assign(pen, { strokeStyle: "#1b1b1b", lineWidth: pixel });
    pen.beginPath();
    pen.arc(marked.x, marked.y, Math.max(marked.width * 0.7, 12 * pixel), 0, 2 * Math.PI);
    pen.stroke();
  }
}

// Between two frames, everyone moves in a straight line.
function drawTraffic(pen, run, time, pixel) {
  const frame = lastUpTo(run.times.length, (i) => run.times[i], time);
  const share = (time - run.times[frame]) / (run.times[frame + 1] - run.times[frame]) || 0;
  const later = new Map();
  for (let i = run.firsts[frame + 1]; i < run.firsts[frame + 2]; i++) later.set(run.number[i], i);
  for (let i = run.firsts[frame]; i < run.firsts[frame + 1]; i++) {
    const next = later.get(run.number[i]) ?? i;
    const [x, y] = [run.x, run.y].map((v, axis) => run.origin[axis] + run.step * (v[i] + share * (v[next] - v[i])));
    const angle = (run.angle[share < 0.5 ? i : next] * Math.PI) / 90;
    const length = Math.max(run.length[i] || 0.8, 2.5 * pixel);
    pen.strokeStyle = !run.length[i] ? COLOURS.crossing : run.speed[i] ? "#1d5fc2" : "#1b1b1b";
    pen.lineWidth = Math.max(run.length[i] ? 2 : 0.8, 2 * pixel);
    pen.stroke(addLine(new Path2D(), [x, y, x - length * Math.sin(angle), y - length * Math.cos(angle)]));
  }
}
