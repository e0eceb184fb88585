// A policy's decision at one junction: the movements' scores, and how they sum to the phases'.
function readDecisions(packed) {
  if (!packed) return null;
  const scores = new Int16Array(decode(packed.scores).buffer);
  const actions = new Uint16Array(decode(packed.actions).buffer);
  return { ...packed, scores, actions, masks: decode(packed.masks) };
}

function scoreTable(data, index, agent, decisions, step) {
  const junction = data.junctions[index];
  const row = (values) => {
    const size = values.length / decisions.times.length;
    return values.subarray(step * size, (step + 1) * size);
  };
  const before = data.junctions.slice(0, index).reduce((sum, other) => sum + other.phases.length, 0);
  const [scores, mask, chosen] = [row(decisions.scores), row(decisions.masks), row(decisions.actions)[index]];
  const style = (phase) => (phase === chosen ? "chosen" : mask[before + phase] ? "" : "masked");
  const line = (tag, title, cellOf) => element("tr", {}, element(tag, {}, title),
    ...junction.phases.map((_, phase) => element(tag, { className: style(phase) }, cellOf(phase))));
  const sums = junction.phases.map(() => 0);
  const lines = junction.movements.map((movement, number) =>
    line("td", `${movement.turn}, ${movement.from} → ${movement.to}`, (phase) => {
      const service = movement.service[phase];
      if (service === "r") return "";
      const column = service === "g" ? decisions.columns - 1 : 0;
      const score = scores[(junction.first + number) * decisions.columns + column] / 100;
      sums[phase] += score;
      return `${service === "g" ? "(y) " : ""}${score.toFixed(2)}`;
    }));
  return [
    element("h3", {}, `${agent} at ${nameOf(junction)}, ${clockTime(decisions.times[step])}: phase ${chosen}`),
    element("p", { className: "quiet" }, "Each phase sums the scores of the movements that it serves; (y) is a "
      + "score for yielding service. The signal rules bar the grey phases at this moment."),
    element("table", {}, line("th", "movement", (phase) => `phase ${phase}`), ...lines,
      line("th", "sum", (phase) => sums[phase].toFixed(2))),
  ];
}
