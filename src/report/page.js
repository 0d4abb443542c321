const range = (column) => [plots.low[column], plots.high[column]];
const plotOf = (canvas, [across, up]) => new Plot(canvas, range(across), range(up));

function drawScores(plot, scores) {
  const side = scores.length;
  const lengths = scores.flat().map(([x, y]) => Math.hypot(x, y)).sort((a, b) => a - b);
  const typical = lengths[lengths.length >> 1] || 1;
  scores.forEach((row, j) => row.forEach(([dx, dy], i) => {
    const size = (0.85 / side) * Math.tanh((1.5 * Math.hypot(dx, dy)) / typical);
    const angle = Math.atan2(dy, dx);
    const from = (point, turn, length) =>
      [point[0] + length * Math.cos(angle + turn), point[1] + length * Math.sin(angle + turn)];
    const tail = from([(i + 0.5) / side, (j + 0.5) / side], 0, -size / 2);
    const tip = from(tail, 0, size);
    plot.line([tail, tip], INK, 0.8);
    plot.line([from(tip, 2.6, size / 2.5), tip, from(tip, -2.6, size / 2.5)], INK, 0.8);
  }));
}

function animateChains(plot, background, frames) {
  const canvas = byId("chains");
  const show = (frame) => {
    plot.picture(background);
    plot.dots(frames[frame], MODEL, 1.9, 1);
    canvas.dataset.frame = frame;
  };
  let timer;
  const play = () => {
    clearInterval(timer);
    show(0);
    timer = setInterval(() => {
      const next = Number(canvas.dataset.frame) + 1;
      if (next < frames.length) show(next);
      else clearInterval(timer);
    }, 60);
  };
  byId("replay").onclick = play;
  if (matchMedia("(prefers-reduced-motion)").matches) show(frames.length - 1);
  else play();
}

function drawSlice({ axes, energies, scores, frames }) {
  const faint = shaded(energies, (energy) => 0.35 * Math.exp(-energy / 2));
  plotOf(byId("density"), axes).picture(shaded(energies, (energy) => Math.exp(-energy)));
  plotOf(byId("potential"), axes).picture(shaded(energies, (energy) => Math.max(0, 1 - Math.floor(energy) / 14)));
  const field = plotOf(byId("score"), axes);
  field.picture(faint);
  drawScores(field, scores);
  animateChains(plotOf(byId("chains"), axes), faint, frames);
}

function drawCurve(curve, bestStep) {
  const values = curve.flatMap((point) => [point.training, point.validation]);
  const margin = 0.06 * (Math.max(...values) - Math.min(...values)) + 1e-3;
  const [low, high] = [Math.min(...values) - margin, Math.max(...values) + margin];
  const last = Math.max(1, curve.at(-1).step);
  const plot = new Plot(byId("curve"), [0, last], [low, high]);
  const points = (key) => curve.map((point) => [point.step / last, (point[key] - low) / (high - low)]);
  plot.line([[bestStep / last, 0], [bestStep / last, 1]], DATA, 1, [4, 4]);
  plot.line(points("training"), DATA);
  plot.line(points("validation"), MODEL);
}

function drawColumn(canvas, i) {
  const { column, data, model } = plots.columns[i];
  const plot = new Plot(canvas, range(column));
  const top = 1.08 * Math.max(...data, ...model);
  const outline = (bins) =>
    [[0, 0], ...bins.flatMap((height, i) => [i, i + 1].map((edge) => [edge / bins.length, height / top])), [1, 0]];
  plot.line(outline(data), DATA, 0.6);
  plot.pen.fillStyle = LINE;
  plot.pen.fill();
  plot.line(outline(model), MODEL);
}

function drawMoments(moments) {
  const plot = new Plot(byId("moments"), [0, 1], [0, 1]);
  plot.line([[0, 0], [1, 1]], LINE);
  plot.dots(moments, MODEL, 3, 0.6);
}

if (plots.moments) drawMoments(plots.moments);
if (plots.slice) drawSlice(plots.slice);
if (byId("curve")) drawCurve(plots.curve, plots.bestStep);
document.querySelectorAll("canvas.column").forEach(drawColumn);
document.querySelectorAll(".pair").forEach((pair, i) => {
  const { axes, data, model } = plots.pairs[i];
  if (data.length) plotOf(pair.firstChild, axes).dots(data, DATA, 1.3, 0.55);
  plotOf(pair.lastChild, axes).dots(model, MODEL, 1.3, 0.55);
});
