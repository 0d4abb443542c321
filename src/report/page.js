const style = getComputedStyle(document.documentElement);
const [DATA, MODEL, LINE] = ["--data", "--model", "--line"].map((name) => style.getPropertyValue(name));
const byId = (id) => document.getElementById(id);

// Round values between low and high, with just enough digits to tell them apart.
function ticks([low, high], most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((size) => (high - low) / (size * power) <= most);
  const largest = Math.max(Math.abs(low), Math.abs(high));
  const digits = Math.min(16, Math.max(1, Math.ceil(Math.log10(largest / step)) + 1));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => {
    const value = Number(((first + i) * step).toPrecision(digits));
    const plain = value === 0 || (largest < 1e6 && largest > 1e-3) || digits > 4;
    return { at: (value - low) / (high - low), label: plain ? String(value) : value.toExponential() };
  });
}

// A canvas with axes. Positions run from 0 to 1 across and up.
class Plot {
  constructor(canvas, across, up) {
    const { width, height } = canvas.getBoundingClientRect();
    [canvas.width, canvas.height] = [2 * width, 2 * height];
    const pen = (this.pen = canvas.getContext("2d"));
    pen.scale(2, 2);
    pen.font = "10px system-ui, sans-serif";
    pen.fillStyle = DATA;
    const labels = up ? ticks(up, 5) : [];
    this.left = 6 + Math.max(0, ...labels.map((tick) => pen.measureText(tick.label).width));
    [this.width, this.height] = [width - this.left - 8, height - 22];
    pen.textAlign = "right";
    for (const tick of labels) pen.fillText(tick.label, this.left - 4, this.y(tick.at) + 3);
    pen.textAlign = "center";
    const crowded = ticks(across, 5).some((tick) => tick.label.length > 7);
    for (const tick of ticks(across, crowded ? 3 : 5)) pen.fillText(tick.label, this.x(tick.at), height - 4);
    pen.strokeStyle = LINE;
    pen.rect(this.x(0), this.y(1), this.width, this.height);
    pen.stroke();
    pen.clip();
  }

  x(at) { return this.left + at * this.width; }
  y(at) { return 5 + (1 - at) * this.height; }

  line(points, colour, width = 1.6, dashes = []) {
    this.pen.beginPath();
    for (const [x, y] of points) this.pen.lineTo(this.x(x), this.y(y));
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width });
    this.pen.setLineDash(dashes);
    this.pen.stroke();
  }

  dots(points, colour, radius, opacity) {
    Object.assign(this.pen, { fillStyle: colour, globalAlpha: opacity });
    for (const [x, y] of points.filter((point) => !point.includes(null))) {
      this.pen.beginPath();
      this.pen.arc(this.x(x), this.y(y), radius, 0, 2 * Math.PI);
      this.pen.fill();
    }
    this.pen.globalAlpha = 1;
  }

  picture(image) { this.pen.drawImage(image, this.x(0), this.y(1), this.width, this.height); }
}

const range = (column) => [plots.low[column], plots.high[column]];
const plotOf = (canvas, [across, up]) => new Plot(canvas, range(across), range(up));

// The energies as a picture. `shade` takes one to a darkness from 0 to 1.
function shaded(energies, shade) {
  const side = energies.length;
  const image = Object.assign(document.createElement("canvas"), { width: side, height: side });
  const pen = image.getContext("2d");
  energies.forEach((row, y) => row.forEach((energy, x) => {
    const darkness = shade(energy ?? Infinity);
    pen.fillStyle = `hsl(${190 + 35 * darkness} 65% ${100 - 78 * darkness}%)`;
    pen.fillRect(x, side - 1 - y, 1, 1);
  }));
  return image;
}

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
    plot.line([tail, tip], "#1a202c", 0.8);
    plot.line([from(tip, 2.6, size / 2.5), tip, from(tip, -2.6, size / 2.5)], "#1a202c", 0.8);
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

if (plots.slice) drawSlice(plots.slice);
if (byId("curve")) drawCurve(plots.curve, plots.bestStep);
document.querySelectorAll("canvas.column").forEach(drawColumn);
document.querySelectorAll(".pair").forEach((pair, i) => {
  const { axes, data, model } = plots.pairs[i];
  plotOf(pair.children[0], axes).dots(data, DATA, 1.3, 0.55);
  plotOf(pair.children[1], axes).dots(model, MODEL, 1.3, 0.55);
});
