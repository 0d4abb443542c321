const UNIT = [0, 1];
const hue = (level, count) => `hsl(${20 + (360 * level) / count} 70% 42%)`;
const across = (values) => values.map((value, i) => [(i + 0.5) / values.length, value]);

function drawDensity(section, { up, density, lines, dots }) {
  const plot = new Plot(section.querySelector(".density"), plots.across, up);
  plot.picture(shaded(density, (share) => 0.8 * Math.sqrt(share)));
  if (dots) plot.dots(dots, INK, 1, 0.5);
  const [estimate, ...ends] = lines;
  plot.line(across(estimate), MODEL, 2);
  for (const end of ends) plot.line(across(end), INK, 1, [4, 4]);
}

function drawLevels(section, { levels }) {
  const plot = new Plot(section.querySelector(".density"), plots.across, UNIT);
  section.querySelectorAll(".level").forEach((name, i) => {
    name.style.color = hue(i, levels.length);
    plot.line(across(levels[i]), name.style.color, 2);
  });
}

function withDiagonal(canvas, ends) {
  const plot = new Plot(canvas, ends, ends);
  plot.line([[0, 0], [1, 1]], DATA, 1, [4, 4]);
  return plot;
}

document.querySelectorAll(".target").forEach((section, i) => {
  const target = plots.targets[i];
  (target.levels ? drawLevels : drawDensity)(section, target);
  const calibration = withDiagonal(section.querySelector(".calibration"), UNIT);
  calibration.line(target.calibration, MODEL);
  calibration.dots(target.calibration, MODEL, 3, 1);
  if (target.pairs) withDiagonal(section.querySelector(".pairs"), target.both).dots(target.pairs, DATA, 1.5, 0.5);
});
