"use strict";

// Text from the data only ever enters the page as text nodes.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const whole = (number) => number.toLocaleString("en-US");
const formats = {
  count: whole,
  fixed: (number) => number.toFixed(3),
  signed: (number) => (number > 0 ? "+" : "") + number.toFixed(3),
  short: (number) => number.toFixed(1),
  percent: (number) => `${(100 * number).toFixed(1)}%`,
  chance: (number) => (number >= 0.001 ? number.toPrecision(2) : number ? number.toExponential(1) : "0"),
};
const collator = new Intl.Collator("en", { numeric: true });

// A column has a `title`, the `value` of a row that sorts it, and a `format` or a way to `show` a row.
function showCell(column, row) {
  const value = column.value(row);
  if (value === null || Number.isNaN(value)) return "–";
  return column.show ? column.show(row) : column.format ? formats[column.format](value) : value;
}

function compare(a, b, direction) {
  const [aMissing, bMissing] = [a, b].map((value) => value === null || Number.isNaN(value));
  if (aMissing || bMissing) return aMissing - bMissing;
  return direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
}

// Fills `host` with a table that has a search box, sorting headers and pages.
function dataTable(host, { columns, rows, pageSize, placeholder, matcher, decorate }) {
  let [shown, page, sorted, direction] = [rows, 0, null, 1];
  const search = make("input", { type: "search", placeholder, ariaLabel: placeholder, oninput: select });
  const [status, body] = [make("output"), make("tbody")];
  const turner = (text, step) => make("button", { onclick: () => draw(page + step) }, text);
  const [previous, next] = [turner("Previous", -1), turner("Next", 1)];
  const headers = columns.map((column) => {
    const onclick = () => {
      [direction, sorted] = [sorted === column ? -direction : 1, column];
      select();
    };
    const button = make("button", { onclick, title: column.hint ?? "" }, column.title);
    return make("th", { className: column.format ? "number" : "" }, button);
  });

  function select() {
    const query = search.value.trim().toLowerCase();
    const texts = columns.filter((column) => !column.format);
    const holds = (row) => texts.some((column) => showCell(column, row).toLowerCase().includes(query));
    shown = query ? rows.filter(matcher?.(query) ?? holds) : [...rows];
    if (sorted) shown.sort((a, b) => compare(sorted.value(a), sorted.value(b), direction));
    const order = direction > 0 ? "ascending" : "descending";
    headers.forEach((header, index) => (header.ariaSort = columns[index] === sorted ? order : null));
    draw(0);
  }

  function draw(wanted) {
    page = wanted;
    const [first, end] = [page * pageSize, Math.min((page + 1) * pageSize, shown.length)];
    const line = (row) => {
      const cell = (column) => make("td", { className: column.format ? "number" : "" }, showCell(column, row));
      const element = make("tr", {}, ...columns.map(cell));
      decorate?.(element, row);
      return element;
    };
    body.replaceChildren(...shown.slice(first, end).map(line));
    status.value = shown.length ? `${whole(first + 1)}–${whole(end)} of ${whole(shown.length)}` : "No match";
    [previous.disabled, next.disabled] = [first === 0, end === shown.length];
  }

  const table = make("table", {}, make("thead", {}, make("tr", {}, ...headers)), body);
  host.append(make("div", { className: "bar" }, search, status, previous, next));
  host.append(make("div", { className: "scroll" }, table));
  draw(0);
}

function sampleTable(host, { columns, rows }) {
  columns.forEach((column, index) => (column.value = (row) => row[index]));
  dataTable(host, { columns, rows, pageSize: 12, placeholder: "Search samples" });
}

function regionTable(host, { header, cells, level, folder }) {
  const rows = cells.map((own, index) => {
    return { rank: index + 1, ...Object.fromEntries(header.map((name, column) => [name, own[column]])) };
  });
  const number = (name, title, format, hint) => {
    return { name, title, format, hint, value: (row) => (row[name] === null ? null : Number(row[name])) };
  };
  const text = (name, title) => ({ name, title, value: (row) => row[name] });
  const place = (row) => `${row.chrom}:${whole(Number(row.start) + 1)}-${whole(Number(row.end))}`;
  const interval = (row) => [row.diff_low, row.diff_high].map((end) => formats.fixed(Number(end))).join(" to ");
  const means = header.filter((name) => name.startsWith("mean_"));
  const columns = [
    number("rank", "#", "count", "The row of regions.tsv"),
    { ...text("chrom", "Region"), value: (row) => `${row.chrom}:${row.start}`, show: place },
    text("name", "Name"),
    number("n_loci", "Loci", "count"),
    number("diff", "Difference", "signed", "The mean over the region's loci"),
    { ...number("diff_low", "Credible interval", "fixed"), show: interval },
    number("q", "q", "chance", "The least false discovery rate of a list that holds the region"),
    ...(means.length > 3 ? [] : means.map((name) => number(name, name.slice(5), "fixed", "The group's mean"))),
    text("gene", "Gene"),
    number("tss_distance", "To start", "count", "Bases from the gene's start; negative is upstream"),
    text("gene_relation", "Part"),
    text("island_relation", "Island"),
  ].filter((column) => column.name === "rank" || header.includes(column.name));

  // A query such as chr1:1,000-5,000 finds the regions that overlap it.
  function matcher(query) {
    const parts = /^(.+):([\d,]*)(?:-([\d,]*))?$/.exec(query);
    if (!parts) return null;
    const [first, last] = [parts[2], parts[3] ?? parts[2]].map((digits) => Number(digits.replaceAll(",", "")));
    const bare = (chrom) => chrom.toLowerCase().replace(/^chr/, "");
    return (row) => bare(row.chrom) === bare(parts[1]) && row.end >= first && row.start < (last || Infinity);
  }

  let chosen = rows[0];
  function choose(row) {
    chosen = row;
    const figure = document.getElementById(`figure-${row.rank}`)?.content.cloneNode(true);
    const absent = make("p", {}, `Region ${whole(row.rank)}, ${place(row)}, is not among those drawn here.`);
    document.getElementById("drawing").replaceChildren(figure ?? absent);
    document.querySelector("#view figcaption").hidden = !figure;
    const flank = Math.max(500, (row.end - row.start) >> 1);
    const region = `${row.chrom}:${Math.max(1, row.start - flank + 1)}-${Number(row.end) + flank}`;
    const quoted = /^[\w.][\w.:-]*$/.test(region) ? ` ${region}` : `='${region.replaceAll("'", "'\\''")}'`;
    const command = `methwave plot ${folder} --region${quoted} --out region-${row.rank}.svg`;
    document.getElementById("command").textContent = command;
  }

  function decorate(element, row) {
    element.classList.toggle("weak", Number(row.q) > level);
    element.classList.toggle("chosen", row === chosen);
    element.tabIndex = 0;
    element.onclick = () => {
      host.querySelector(".chosen")?.classList.remove("chosen");
      element.classList.add("chosen");
      choose(row);
    };
    element.onkeydown = (event) => event.key === "Enter" && element.click();
  }

  const placeholder = "Search: a name, or chr1:1000-5000";
  dataTable(host, { columns, rows, pageSize: 10, placeholder, matcher, decorate });
  choose(chosen);
}

for (const host of document.querySelectorAll(".data")) {
  const build = host.id === "region-table" ? regionTable : sampleTable;
  build(host, JSON.parse(host.firstElementChild.textContent));
}

for (const figure of document.querySelectorAll(".choice")) {
  const [menu, drawings] = [figure.querySelector("select"), figure.querySelectorAll(":scope > svg")];
  menu.onchange = () => drawings.forEach((own, index) => own.classList.toggle("off", index !== menu.selectedIndex));
  menu.onchange();
  menu.hidden = drawings.length < 2;
}
