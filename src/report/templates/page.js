// The page's tables and menus.

const column = (name, title, format, hint) => ({ name, title, format, hint });

function sampleTable(host, data) {
  const columns = [
    column("sample", "Sample"),
    column("group", "Group"),
    column("covered", "Loci with a value", "percent"),
    column("depth", "Mean reads", "short"),
    column("mean", "Mean value", "fixed"),
    column("distance", "Distance", "fixed"),
    column("sex_in_sheet", "Sex in the sheet"),
    column("sex_inferred", "Sex from X and Y"),
    column("flags", "Flags"),
  ];
  const header = data.groups ? ["group", ...data.header] : data.header;
  const cells = data.cells.map((own, sample) => (data.groups ? [data.groups[sample], ...own] : own));
  // The flagged samples come first.
  cells.sort((a, b) => (a.at(-1) === null) - (b.at(-1) === null));
  dataTable(host, { header, cells }, { name: "samples", columns, pageSize: 12, placeholder: "Search samples" });
}

function enrichmentTable(host, data) {
  const columns = [
    column("set", "Set"),
    column("direction", "Regions"),
    column("size", "Size", "count", "Its genes or features that have tested loci"),
    column("observed", "Observed", "count"),
    column("expected", "Expected", "short"),
    column("p", "p", "chance"),
    column("q", "q", "chance"),
    ...["Description", "Genes"].map((title) => column(title.toLowerCase(), title)),
  ].filter(({ name }) => data.cells.some((row) => row[data.header.indexOf(name)] !== null));
  const [isWeak, placeholder] = [(row) => row.q > data.level, "Search sets and genes"];
  dataTable(host, data, { name: "enrichment", columns, pageSize: 10, placeholder, isWeak });
}

// The regions at a rank, a position or a place, as people write them; null if the query is none of those.
function findPlace(rows, query) {
  const DIGITS = String.raw`(\d{1,3}(?:[,_.' \u00a0\u202f]\d{3})+|\d+)`;
  const number = (digits) => Number(digits.replace(/\D/g, ""));
  const overlaps = (row, first, last = first) => row.end >= number(first) && row.start < number(last);
  const bare = (chrom) => chrom.toLowerCase().replace(/^chr/, "");
  const span = String.raw`${DIGITS}?(?:\s*(?:[-‐-―−]|\.\.)\s*${DIGITS}?)?`;
  // A row of a BED file has blanks between its three cells.
  const forms = [/^(\S+)\s+([\d,]+)\s+([\d,]+)$/, new RegExp(String.raw`^(.+?)\s*[:\s]\s*${span}$`)];
  for (const [, chrom, first = "0", last] of forms.map((form) => form.exec(query)).filter(Boolean)) {
    const own = rows.filter((row) => bare(row.chrom) === bare(chrom));
    const end = last ?? (/\d$/.test(query) ? first : "9999999999");
    if (own.length) return own.filter((row) => overlaps(row, first, end));
  }
  const [, rank] = /^(?:#|rank)\s*([\d,]+)$/.exec(query) ?? [];
  if (rank) return rows.filter((row) => row.rank === number(rank));
  const [, first, last] = new RegExp(`^${span}$`).exec(query) ?? [];
  if (!first) return null;
  const found = rows.filter((row) => (!last && row.rank === number(first)) || overlaps(row, first, last));
  return found.length ? found : null;
}

function regionTable(host, data) {
  const { test, figures, header } = data;
  const [view, drawing] = ["view", "drawing"].map((id) => document.getElementById(id));
  const place = (row) => `${row.chrom}:${whole(row.start + 1)}-${whole(row.end)}`;
  const interval = (row) => [row.diff_low, row.diff_high].map(formats.fixed).join(" to ");
  const means = header.filter((name) => /^(mean|spread)_/.test(name));
  const columns = [
    column("rank", "#", "count", "The row of regions.tsv"),
    { ...column("chrom", "Region"), key: (row) => `${row.chrom}:${row.start}`, show: place },
    column("kind", "Kind"),
    column("name", "Name"),
    column("n_loci", "Loci", "count"),
    column("diff", "Difference", "signed", "The mean over the region's loci"),
    { ...column("diff_low", `${rounded(100 * (1 - test.level), 3)}% interval`, "fixed", "Credible"), show: interval },
    column("q", "q", "chance", "The least false discovery rate of a list that holds the region"),
    ...(means.length > 3 ? [] : means.map((name) => column(name, name.replace(/^mean_/, ""), "fixed", `The group's ${name.split("_")[0]}`))),
    column("gene", "Gene"),
    column("tss_distance", "To start", "count", "Bases from the gene's start; negative is upstream"),
    column("gene_relation", "Part"),
    column("island_relation", "Island"),
    column("genes", "All genes"),
  ];

  let [chosen, rows] = [null, []];
  function show() {
    const packed = figures.views[chosen?.rank - 1];
    view.hidden = !chosen;
    view.classList.toggle("undrawn", !packed);
    if (!chosen) return drawing.replaceChildren();
    const { rank, gene, gene_relation, diff, q, chrom, start, end } = chosen;
    view.dataset.name = `region-${rank}`;
    document.getElementById("command").textContent = `methwave plot ${test.folder} --rank ${rank} --out region-${rank}.pdf`;
    const named = gene && gene_relation !== "intergenic" ? ` (${gene})` : "";
    const difference = diff === null ? "–" : formats.signed(diff);
    const title = `${rank}. ${place(chosen)}${named}: difference ${difference}, q = ${formats.chance(q)}`;
    if (!packed) return drawing.replaceChildren(make("p", {}, `${title}. The page has no room for its figure.`));
    const verdict = rank > test.called ? `Not a finding at level ${test.level} · ` : "";
    const shaded = ([first, last]) => {
      const inView = rows.slice(0, test.called).filter((own) => own.chrom === chrom && own.start < last && first < own.end);
      return [inView.map((own) => [own.start, own.end]), verdict ? [] : [[start, end]]];
    };
    const layout = { width: Math.max(300, Math.min(960, drawing.clientWidth)), marked: [start, end], shaded };
    drawing.replaceChildren(drawRegion(packed, figures, test.level, { title, verdict, chrom }, layout));
  }

  dataTable(host, data, {
    name: "regions",
    columns,
    pageSize: 10,
    placeholder: "Search: a gene, chr1:1000-5000 or #12",
    complete: (row, index) => rows.push(Object.assign(row, { rank: index + 1 })),
    find: findPlace,
    isWeak: (row) => row.rank > test.called,
    choose: (row) => {
      chosen = row;
      show();
    },
    // The figure follows the search. A candidate that does not pass opens only when it is asked for.
    searched: ([first], isAsked, open) => open(first && (isAsked || first.rank <= test.called) ? first : null),
  });
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && show());
}

for (const host of document.querySelectorAll(".data")) {
  const build = { "region-table": regionTable, "sample-table": sampleTable, "enrichment-table": enrichmentTable };
  build[host.id](host, JSON.parse(host.firstElementChild.textContent));
}

document.querySelectorAll("figure").forEach(equip);

for (const choice of document.querySelectorAll(".choice")) {
  const [menu, options] = [choice.querySelector("select"), choice.querySelectorAll(":scope > .row")];
  menu.addEventListener("change", () => options.forEach((own, index) => (own.hidden = index !== menu.selectedIndex)));
}
