// The figure of a region, at the reader's width, from a view that report::packed made.

const palette = {
  ink: "#20262e", grey: "#707882", shade: "#e69f00", simbas: "#d55e00", lis: "#cc79a7", island: "#009e73",
};

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Text without the characters that XML forbids, since the figure can be saved.
const printable = (text) => text.replace(/\p{Cc}/gu, " ").replace(/[\ufffe\uffff]/g, "\ufffd");
const ruler = make("canvas").getContext("2d");
const FONT = "Helvetica, Arial, 'DejaVu Sans', sans-serif";

function textWidth(text, font = "12px") {
  ruler.font = `${font} ${FONT}`;
  return ruler.measureText(text).width;
}

// About `count` round numbers between two ends.
function ticks([low, high], count, least = 0) {
  const rough = Math.max((high - low) / count, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

// Planes hold shares of their axis, or null.
function unpack([span, [loci, binLoci, quota], steps, [values, effects, differences], packed, genes, islands], figures) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  let [read, position] = [0, span[0]];
  const raw = () => [...bytes.subarray(read, (read += steps.length))];
  const plane = () => raw().map((byte) => (byte === 255 ? null : byte / 254));
  const [effect, low, bandLow, simbas, high, bandHigh, lis] = Array.from({ length: 7 }, plane);
  const flags = raw();
  const [diff, smooth, smoothLow, smoothHigh] = Array.from({ length: 4 }, plane);
  const series = figures.groups.map((group) => {
    const [means, count] = [plane(), Math.min(quota, group.samples.length)];
    const dots = Array.from({ length: count }, (_, index) => {
      const name = group.samples[Math.floor((index * group.samples.length) / count)];
      return { name, values: plane(), reads: figures.mostReads && raw() };
    });
    return { ...group, means, dots };
  });
  const positions = steps.map((step) => (position += step));
  const bands = [[bandLow, bandHigh, 0.22], [low, high, 0.42]];
  const curves = { effects, effect, bands, differences, diff, smooth, smoothBand: [smoothLow, smoothHigh, 0.42] };
  return { span, loci, binLoci, positions, values, ...curves, simbas, lis, flags, series, genes, islands };
}

// Lines of text, legends and panels, from the top down, on one axis of positions.
class Drawing {
  constructor(width, [start, end], marked, shaded) {
    [this.width, this.left, this.right, this.top] = [width, 58, width - 12, 4];
    [this.marked, this.shaded, this.range] = [marked, shaded, [start + 0.5, end + 0.5]];
    this.svg = shape("svg", { "font-family": FONT, "font-size": 12, fill: palette.ink, "stroke-linejoin": "round" });
    this.svg.append(shape("rect", { width: "100%", height: "100%", fill: "#fff" }));
  }

  add(tag, attributes, ...children) {
    this.svg.append(shape(tag, attributes, ...children));
  }

  x(position) {
    const share = (position - this.range[0]) / (this.range[1] - this.range[0]);
    return +(this.left + 4 + (this.right - this.left - 8) * Math.min(1, Math.max(0, share))).toFixed(1);
  }

  text(x, y, text, attributes = {}) {
    this.add("text", { x, y, ...attributes }, printable(text));
  }

  paragraph(text, attributes, font) {
    const lines = [];
    for (const word of text.split(" ")) {
      const fits = lines.length && textWidth(`${lines.at(-1)} ${word}`, font) < this.width - 8;
      lines.push(fits ? `${lines.pop()} ${word}` : word);
    }
    lines.forEach((line) => this.text(4, (this.top += 18), line, attributes));
  }

  // A key is a name, a colour, and the length and width of its stroke.
  legend(keys) {
    let left = Infinity;
    for (const [name, stroke, length, size, opacity = 1] of keys) {
      if (left + 19 + textWidth(name) > this.width) [left, this.top] = [this.width < 600 ? 4 : this.left, this.top + 18];
      const d = `M${left + 7 - length / 2} ${this.top}h${length}`;
      this.add("path", { d, stroke, opacity, "stroke-width": size, "stroke-linecap": "round" });
      this.text(left + 19, this.top + 4, name);
      left += textWidth(name) + 32;
    }
    this.top += 6;
  }

  // A box over an interval, given as in BED.
  box([start, end], top, height, attributes, least = 1) {
    const [left, right] = [this.x(start + 0.5), this.x(end + 0.5)];
    const width = Math.max(least, right - left);
    const rectangle = shape("rect", { x: (left + right - width) / 2, y: top, width, height, ...attributes });
    return this.svg.appendChild(rectangle);
  }

  guide(d) {
    this.add("path", { d, stroke: palette.grey, "stroke-dasharray": "4 4" });
  }

  // Returns the pixel of a share of the new panel's height. `labels` are pairs of a share and a text.
  panel(height, title, labels) {
    const [top, bottom] = [this.top + 6, (this.top += height + 6)];
    const y = (share) => +(bottom - share * height).toFixed(1);
    // Regions that crowd together get one shade, and each layer adds to it.
    for (const layer of this.shaded.filter((spans) => spans.length)) {
      const boxes = layer.map((span) => this.box(span, top, height, {}, 6));
      this.add("g", { fill: palette.shade, opacity: 0.08, class: "shaded" }, ...boxes);
    }
    this.marked.forEach((edge) => this.guide(`M${this.x(edge + 0.5)} ${top}V${bottom}`));
    const marks = labels.map(([share]) => `M${this.left} ${y(share)}h-4`).join("");
    this.add("path", { d: `M${this.left} ${top}V${bottom}H${this.right}${marks}`, stroke: palette.grey, fill: "none" });
    labels.forEach(([share, text]) => this.text(this.left - 6, y(share) + 4, text, { "text-anchor": "end", "font-size": 11 }));
    this.text(0, 0, title, { transform: `translate(12 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" });
    return y;
  }

  finish(title) {
    const room = textWidth(whole(Math.round(this.range[1]))) + 24;
    for (const tick of ticks(this.range, (this.right - this.left) / room, 1)) {
      const [x, half] = [this.x(tick), textWidth(whole(tick)) / 2];
      this.add("path", { d: `M${x} ${this.top}v4`, stroke: palette.grey });
      this.text(Math.min(x, this.width - half), this.top + 17, whole(tick), { "text-anchor": "middle", "font-size": 11 });
    }
    this.text((this.left + this.right) / 2, this.top + 35, title, { "text-anchor": "middle" });
    const size = { width: this.width, height: this.top + 42, viewBox: `0 0 ${this.width} ${this.top + 42}` };
    Object.entries(size).forEach(([name, value]) => this.svg.setAttribute(name, value));
    return this.svg;
  }
}

// `heading` has the `title`, a `verdict` and the `chrom`. `marked` is a span as in BED, and `shaded` gives layers of them.
function drawRegion(packed, figures, level, heading, { width, marked, shaded }) {
  const view = unpack(packed, figures);
  const drawing = new Drawing(width, view.span, marked, shaded(view.span));
  const xs = view.positions.map((position) => drawing.x(position));
  const share = ([low, high], value) => (value - low) / (high - low);
  const axis = (range) => ticks(range, 6).map((tick) => [share(range, tick), rounded(tick, 6)]);
  const points = (plane, y) => plane.flatMap((own, bin) => (own === null ? [] : [`${xs[bin]} ${y(own)}`]));
  const line = (plane, y, stroke, size) => {
    const attributes = { stroke, fill: "none", "stroke-linecap": "round", "stroke-width": xs.length > 1 ? size : 4 * size };
    if (points(plane, y).length) drawing.add("path", { d: `M${points(plane, y).join("L")}h.1`, ...attributes });
  };
  const band = ([low, high, opacity], y) => {
    // A band that has no width would not show.
    const thick = xs.at(-1) - xs[0] < 8 ? { stroke: palette.grey, "stroke-width": 8, "stroke-linejoin": "bevel" } : {};
    const d = `M${[...points(low, y), ...points(high, y).reverse()].join("L")}`;
    drawing.add("path", { d, fill: palette.grey, opacity, ...thick });
  };
  const zero = (range, y) => drawing.guide(`M${drawing.left} ${y(share(range, 0))}H${drawing.right}`);
  const flagged = (plane, y, bit, fill) => {
    plane.forEach((own, bin) => view.flags[bin] & bit && drawing.add("circle", { cx: xs[bin], cy: y(own), r: 2.75, fill }));
  };

  drawing.paragraph(heading.title, { "font-size": 14, "font-weight": "bold" }, "bold 14px");
  const [drawn, all] = ["dots", "samples"].map((list) => view.series.reduce((sum, own) => sum + own[list].length, 0));
  const remark = [
    `${heading.verdict}${whole(view.loci)} ${view.loci === 1 ? "locus" : "loci"} in view`,
    view.binLoci > 1 ? `, averaged in runs of ${whole(view.binLoci)}, with the least SimBaS and LIS of each` : "",
    drawn < all ? `; dots for ${drawn} of ${whole(all)} samples, means of all` : "",
  ];
  drawing.paragraph(remark.join(""), { fill: palette.grey });

  const most = figures.mostReads;
  const diameter = (reads) => Math.max(1.5, 7.5 * Math.sqrt(Math.min(reads, most) / most));
  const sizes = (most ? [2, 10, most] : []).map((reads) => {
    return [`${reads}${reads < most ? "" : "+"} reads`, palette.grey, 0.1, diameter(reads)];
  });
  drawing.legend([...view.series.map((own) => [own.name, own.colour, 12, 2.5]), ...sizes]);
  let y = drawing.panel(190, figures.titles[0], axis(view.values));
  // A smaller group lies on top.
  const order = [...view.series].sort((a, b) => b.samples.length - a.samples.length);
  for (const { colour, dots } of order) {
    for (const { name, values, reads } of dots) {
      const radius = (bin) => (reads ? diameter(reads[bin]) / 2 : drawn * xs.length > 600 ? 1.5 : 2.25).toFixed(1);
      const dot = (own, bin) => (own === null ? [] : shape("circle", { cx: xs[bin], cy: y(own), r: radius(bin) }));
      drawing.add("g", { fill: colour, "fill-opacity": 0.45 }, shape("title", {}, printable(name)), ...values.flatMap(dot));
    }
  }
  order.forEach((own) => line(own.means, y, own.colour, 2));

  const cover = `${rounded(100 * (1 - level), 3)}%`;
  if (figures.smoothed) {
    drawing.legend([
      ["smoothed", palette.ink, 12, 2.5],
      [`${cover} pointwise`, palette.grey, 4, 11, 0.42],
      ["each locus alone", palette.grey, 0.1, 5],
    ]);
    y = drawing.panel(130, figures.titles[2], axis(view.differences));
    zero(view.differences, y);
    const dot = (own, bin) => (own === null ? [] : shape("circle", { cx: xs[bin], cy: y(own), r: 1.75 }));
    drawing.add("g", { fill: palette.grey }, ...view.diff.flatMap(dot));
    band(view.smoothBand, y);
    line(view.smooth, y, palette.ink, 2);
  }
  drawing.legend([
    ["effect", palette.ink, 12, 2.5],
    [`${cover} pointwise`, palette.grey, 4, 11, 0.55],
    [`${cover} simultaneous over the genome`, palette.grey, 4, 11, 0.22],
    ["flagged by SimBaS", palette.simbas, 0.1, 8],
  ]);
  y = drawing.panel(130, figures.titles[1], axis(view.effects));
  view.bands.forEach((own) => band(own, y));
  zero(view.effects, y);
  line(view.effect, y, palette.ink, 1.5);
  flagged(view.effect, y, 1, palette.simbas);

  drawing.legend([["SimBaS", palette.simbas, 12, 2.5], ["LIS", palette.lis, 12, 2.5], ["flagged by LIS", palette.lis, 0.1, 8]]);
  const inset = (share) => 0.04 + 0.92 * share;
  const depths = [[0, "1"], [0.5, rounded(10 ** (-figures.deepest / 2), 1)], [1, `≤1e-${figures.deepest}`]];
  const pixel = drawing.panel(90, "Chance", depths.map(([share, text]) => [inset(share), text]));
  y = (share) => pixel(inset(share));
  drawing.guide(`M${drawing.left} ${y(-Math.log10(level) / figures.deepest)}H${drawing.right}`);
  line(view.lis, y, palette.lis, 1.5);
  line(view.simbas, y, palette.simbas, 1.5);
  flagged(view.lis, y, 2, palette.lis);

  if (figures.features.some(Boolean)) drawFeatures(drawing, view, figures.features);
  return drawing.finish(`Position on ${heading.chrom}`);
}

// Gives each gene, with room for its name, the first of four lanes that is free.
function drawFeatures(drawing, { genes, islands }, [hasGenes, hasIslands]) {
  const [ends, placed] = [Array(4).fill(-Infinity), []];
  for (const [name, start, end, forward, exons] of [...(genes ?? [])].sort((a, b) => a[1] - b[1])) {
    const [label, from, to] = [forward ? `${name} →` : `← ${name}`, drawing.x(start), drawing.x(end)];
    const half = textWidth(label) / 2 + 4;
    const middle = Math.min(Math.max((from + to) / 2, drawing.left + half), drawing.width - half);
    const lane = ends.findIndex((taken) => taken < Math.min(from, middle - half));
    if (lane < 0) continue;
    ends[lane] = Math.max(to, middle + half);
    placed.push({ lane, label, middle, exons, span: [start, end] });
  }
  const key = (all, drawn, name) => {
    if (!all || !all.length) return `${all ? "no" : "too many"} ${name} in view`;
    return drawn < all.length ? `${name} (${all.length - drawn} more have no room)` : name;
  };
  const keys = [
    hasGenes && [key(genes, placed.length, "genes"), palette.ink, 12, 2.5],
    hasIslands && [key(islands, Infinity, "CpG islands"), palette.island, 4, 11],
  ];
  drawing.legend(keys.filter(Boolean));
  const y = drawing.panel(16 + 28 * ends.filter(Number.isFinite).length, "", []);
  islands?.forEach((span) => drawing.box(span, y(0) - 12, 8, { fill: palette.island }));
  for (const { lane, label, middle, exons, span } of placed) {
    const level = y(1) + 28 * lane + 21;
    drawing.box(span, level - 0.6, 1.2, {});
    exons.forEach((exon) => drawing.box(exon, level - 4, 8, {}));
    drawing.text(middle, level - 8, label, { "text-anchor": "middle" });
  }
}
