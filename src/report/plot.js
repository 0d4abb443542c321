const style = getComputedStyle(document.documentElement);
const [DATA, MODEL, LINE] = ["--data", "--model", "--line"].map((name) => style.getPropertyValue(name));
const INK = "#1a202c";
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

// A canvas with axes. Positions run from 0 to 1 across and up. `up` is a range, or its own ticks.
class Plot {
  constructor(canvas, across, up, margin = 0) {
    const { width, height } = canvas.getBoundingClientRect();
    [canvas.width, canvas.height] = [2 * width, 2 * height];
    const pen = (this.pen = canvas.getContext("2d"));
    pen.scale(2, 2);
    pen.font = "10px system-ui, sans-serif";
    pen.fillStyle = DATA;
    const labels = typeof up?.[0] === "number" ? ticks(up, 5) : up ?? [];
    this.left = margin || 6 + Math.max(0, ...labels.map((tick) => pen.measureText(tick.label).width));
    [this.width, this.height] = [width - this.left - 8, height - 22];
    pen.textAlign = "right";
    for (const tick of labels) pen.fillText(tick.label, this.left - 4, this.y(tick.at) + 3);
    pen.textAlign = "center";
    const crowded = across && ticks(across, 5).some((tick) => tick.label.length > 7);
    for (const tick of across ? ticks(across, crowded ? 3 : 5) : []) pen.fillText(tick.label, this.x(tick.at), height - 4);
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

// The energies as a picture. `shade` takes one to a darkness from 0 to 1.
function shaded(energies, shade) {
  const [width, height] = [energies[0].length, energies.length];
  const image = Object.assign(document.createElement("canvas"), { width, height });
  const pen = image.getContext("2d");
  energies.forEach((row, y) => row.forEach((energy, x) => {
    const darkness = shade(energy ?? Infinity);
    pen.fillStyle = `hsl(${190 + 35 * darkness} 65% ${100 - 78 * darkness}%)`;
    pen.fillRect(x, height - 1 - y, 1, 1);
  }));
  return image;
}
