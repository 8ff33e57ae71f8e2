// Quantities against time, with a cursor at the moment shown.

const PLOT = { left: 44, right: 12, top: 20, bottom: 20 };

class CurvesView {
  constructor(curves, duration) {
    Object.assign(this, curves, { duration });
    const values = [0, ...Object.values(curves.levels), ...curves.series.flatMap(({ y }) => [...y.filter(Number.isFinite)])];
    this.low = Math.min(...values);
    this.high = 1.05 * Math.max(...values) || 1;
    this.canvas = document.createElement("canvas");
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", `${curves.label} against time`);
    this.still = document.createElement("canvas");
  }

  timeAt(x) {
    return (this.duration * (x - PLOT.left)) / (this.canvas.clientWidth - PLOT.left - PLOT.right);
  }

  draw(time) {
    const { pen, width, height } = surface(this.canvas), floor = height - PLOT.bottom;
    const across = (t) => PLOT.left + ((width - PLOT.left - PLOT.right) * t) / (this.duration || 1);
    const down = (value) => floor - ((floor - PLOT.top) * (value - this.low)) / (this.high - this.low);
    if (this.drawnWidth === this.canvas.width) {
      pen.drawImage(this.still, 0, 0, width, height);
    } else {
      this.drawStill(pen, width, floor, across, down);
      Object.assign(this.still, { width: this.canvas.width, height: this.canvas.height });
      this.still.getContext("2d").drawImage(this.canvas, 0, 0);
      this.drawnWidth = this.canvas.width;
    }
    Object.assign(pen, { strokeStyle: INK, lineWidth: 1.5 });
    line(pen, across(time), PLOT.top - 2, across(time), floor);
  }

  drawStill(pen, width, floor, across, down) {
    const right = width - PLOT.right, rise = roundBelow((this.high - this.low) / 2);
    Object.assign(pen, { fillStyle: MUTED, strokeStyle: RULE, lineWidth: 1, textAlign: "right", textBaseline: "middle" });
    for (let n = Math.ceil(this.low / rise); n * rise <= this.high; n++) {
      line(pen, PLOT.left, down(n * rise), right, down(n * rise));
      pen.fillText(written(n * rise), PLOT.left - 6, down(n * rise));
    }
    const run = roundBelow(((this.duration || 1) * 150) / width);
    for (let n = 0; n * run <= this.duration; n++) {
      pen.textAlign = across(n * run) > right - 20 ? "right" : "center";
      pen.fillText(`${written(n * run)} s`, across(n * run), floor + 12);
    }
    pen.lineWidth = 1.3;
    for (const { x, y, colour } of this.series) {
      pen.beginPath();
      x.forEach((t, n) => pen[Number.isFinite(y[n - 1]) ? "lineTo" : "moveTo"](across(t), down(y[n])));
      pen.strokeStyle = colour;
      pen.stroke();
    }
    Object.assign(pen, { strokeStyle: MUTED, lineWidth: 1, textAlign: "right" });
    pen.setLineDash([4, 3]);
    let nameHeight = Infinity;
    for (const [name, level] of Object.entries(this.levels).sort((a, b) => a[1] - b[1])) {
      line(pen, PLOT.left, down(level), right, down(level));
      nameHeight = Math.min(down(level) - 7, nameHeight - 12);
      pen.fillText(name, right, nameHeight);
    }
    pen.setLineDash([]);
    pen.textAlign = "left";
    let left = PLOT.left;
    for (const { label, colour } of [{ label: this.label, colour: INK }, ...this.series.filter(({ label }) => label)]) {
      const text = left > PLOT.left ? `— ${label}` : label;
      pen.fillStyle = colour;
      pen.fillText(text, left, 8);
      left += pen.measureText(text).width + 14;
    }
  }
}
