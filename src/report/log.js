const [SHADE, BAND] = ["#fbd9bd", "#a9cdf0"];
const MARGIN = 70; // As in page.css, so that the charts line up with each other and with the times.

// Draws `heights` from 0 to 1 over the rows that `isMarked` shades, and over any `bands`.
function drawTimeline(canvas, up, { culprits, restarts }, isMarked, heights, bands = []) {
  const plot = new Plot(canvas, null, up, MARGIN);
  const at = (i) => (i + 0.5) / heights.length;
  const upright = (i, [low, high], colour, width = plot.width / heights.length + 0.4, dashes = []) =>
    plot.line([[at(i), low], [at(i), high]], colour, width, dashes);
  culprits.forEach((culprit, i) => isMarked(culprit) && upright(i, [0, 1], SHADE));
  bands.forEach((band, i) => band.includes(null) || upright(i, band, BAND));
  const stretches = [[]];
  heights.forEach((height, i) => {
    if (restarts[i] && i > 0) {
      upright(i, [0, 1], DATA, 1, [1, 3]);
      stretches.push([]);
    }
    if (height !== null) stretches.at(-1).push([at(i), height]);
  });
  for (const points of stretches) plot.line(points, INK, 0.8);
  return plot;
}

// The scale is logarithmic past 1, since a gross fault scores in the thousands.
function drawScore(canvas, series) {
  const top = 1.05 * Math.asinh(Math.max(...series.anomalies, 2 * plots.threshold + 1));
  const place = (anomaly) => Math.asinh(anomaly) / top;
  const up = [];
  for (const value of [0, plots.threshold, 1e1, 1e2, 1e3, 1e4, 1e6, 1e8, 1e10, 1e12]) {
    if (place(value) <= 1 && place(value) > (up.at(-1)?.at ?? -1) + 0.1) up.push({ at: place(value), label: +value.toPrecision(4) });
  }
  const bar = place(plots.threshold);
  drawTimeline(canvas, up, series, (culprit) => culprit >= 0, series.anomalies.map(place)).line([[0, bar], [1, bar]], MODEL, 1, [6, 4]);
}

function drawCulprit(canvas, series, { column, cells }) {
  const known = (values) => values.filter((value) => value !== null);
  // The bands after a restart are too wide to set the scale.
  const ends = known(cells.flatMap((cell) => cell.slice(1))).sort((a, b) => a - b);
  const shown = [...known(cells.map(([value]) => value)), ...ends.slice(0.02 * ends.length, 0.98 * ends.length)];
  const margin = 0.06 * (Math.max(...shown) - Math.min(...shown)) + 1e-9 * Math.abs(shown[0]) + 1e-30;
  const [low, high] = [Math.min(...shown) - margin, Math.max(...shown) + margin];
  const placed = cells.map((cell) => cell.map((value) => (value === null ? null : (value - low) / (high - low))));
  drawTimeline(canvas, [low, high], series, (culprit) => culprit === column, placed.map(([value]) => value), placed.map((cell) => cell.slice(1)));
}

function drawTrade({ points, chosen, incidents }) {
  const [right, top] = [1.05 * Math.max(1, ...points.map(([x]) => x)), 1.05 * Math.max(1, incidents)];
  const plot = new Plot(byId("trade"), [-0.02 * right, right], [-0.02 * top, top]);
  const place = ([x, y]) => [(x / right + 0.02) / 1.02, (y / top + 0.02) / 1.02];
  plot.line(points.map(place), DATA);
  plot.dots(points.map(place), DATA, 3, 1);
  plot.dots([place(chosen)], MODEL, 5, 1);
}

if (plots.trade) drawTrade(plots.trade);
document.querySelectorAll(".series").forEach((section, i) => {
  const [score, ...others] = section.querySelectorAll("canvas");
  drawScore(score, plots.series[i]);
  others.forEach((canvas, j) => drawCulprit(canvas, plots.series[i], plots.series[i].columns[j]));
});
