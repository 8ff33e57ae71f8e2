// One episode's data, and what the views share.

const INK = "#222", MUTED = "#6b6b6b", RULE = "#e8e8e8", FONT = "12px system-ui, Arial, sans-serif";
const TURN = 2 * Math.PI;
const ARRAYS = { Float32Array, Int32Array, Uint8Array };

function unpack(_key, value) {
  if (typeof value?.base64 !== "string") return value;
  const text = atob(value.base64), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new ARRAYS[value.array](bytes.buffer);
}

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** The largest of 1, 2 and 5 times a power of ten that is no more than `most`. */
function roundBelow(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([5, 2, 1].find((digit) => digit * power <= most) ?? 1);
}

const written = (value) => value.toLocaleString("en", { maximumSignificantDigits: 6 });

class Film {
  constructor(data) {
    Object.assign(this, data);
    this.drones = this.names.length;
    this.duration = this.times[this.times.length - 1];
  }

  /** The frames on either side of a time, and how far it lies between them. */
  moment(time) {
    let before = 0, after = this.times.length - 1;
    while (after - before > 1) {
      const middle = (before + after) >> 1;
      if (this.times[middle] <= time) before = middle; else after = middle;
    }
    const share = clamp((time - this.times[before]) / (this.times[after] - this.times[before] || 1), 0, 1);
    return { time, before, after, share, nearest: share < 0.5 ? before : after };
  }

  /** One drone's values in an array of frames, at a frame. */
  stored(array, width, frame, drone) {
    const first = (frame * this.drones + drone) * width;
    return array.subarray(first, first + width);
  }

  between(array, width, { before, after, share }, drone) {
    const next = this.stored(array, width, after, drone);
    return Array.from(this.stored(array, width, before, drone), (value, n) => value + share * (next[n] - value));
  }

  places(moment) {
    return this.names.map((_, drone) => this.between(this.positions, 3, moment, drone));
  }

  isAirborne(frame, drone) {
    return !this.airborne || this.stored(this.airborne, 1, frame, drone)[0] === 1;
  }

  /** The places of the drones that are in the air at a frame, or of all if none is. */
  flying(places, frame) {
    const kept = places.filter((_, drone) => this.isAirborne(frame, drone));
    return kept.length ? kept : places;
  }

  /** Stroke where each drone has been in the last seconds. `project` takes a place to the canvas. */
  drawTrails(pen, moment, seconds, project) {
    const first = this.moment(moment.time - seconds).before;
    const stride = Math.ceil(((moment.before - first) * this.drones) / 6000) || 1;
    pen.lineJoin = "round";
    this.places(moment).forEach((place, drone) => {
      pen.beginPath();
      for (let frame = first - (first % stride); frame <= moment.before; frame += stride) {
        const [x, y] = project(this.stored(this.positions, 3, frame, drone));
        pen.lineTo(x, y);
      }
      const [x, y] = project(place);
      pen.lineTo(x, y);
      pen.strokeStyle = this.colours[drone];
      pen.stroke();
    });
  }
}

/** A cleared canvas as sharp as the screen, drawn on in CSS pixels. */
function surface(canvas) {
  const width = canvas.clientWidth, height = canvas.clientHeight, density = window.devicePixelRatio || 1;
  const across = Math.round(width * density), down = Math.round(height * density);
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d");
  pen.setTransform(density, 0, 0, density, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.font = FONT;
  return { pen, width, height };
}

function disc(pen, x, y, radius, fill) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, TURN);
  pen.fillStyle = fill;
  pen.fill();
}

function line(pen, x0, y0, x1, y1) {
  pen.beginPath();
  pen.moveTo(x0, y0);
  pen.lineTo(x1, y1);
  pen.stroke();
}

function drawScale(pen, height, pixelsPerMetre) {
  const metres = roundBelow(110 / pixelsPerMetre);
  Object.assign(pen, { strokeStyle: INK, fillStyle: INK, lineWidth: 2, textAlign: "left", textBaseline: "bottom" });
  line(pen, 12, height - 12, 12 + metres * pixelsPerMetre, height - 12);
  pen.fillText(`${written(metres)} m`, 12, height - 16);
}
