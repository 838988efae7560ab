// Tables that can be searched, sorted, paged, saved and printed.

// Text from the data only ever enters the page as text nodes.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function save(name, blob) {
  const link = make("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// As text::words::rounded, so that a number reads alike everywhere.
function rounded(number, digits) {
  const short = Number((number * (1 + 1e-12)).toPrecision(digits));
  return short === 0 || Math.abs(short) >= 1e-4 ? String(short) : short.toExponential(digits - 1);
}

const whole = (number) => number.toLocaleString("en-US");
const formats = {
  count: whole,
  fixed: (number) => (Math.abs(number) < 0.0005 ? 0 : number).toFixed(3),
  signed: (number) => (number >= 0.0005 ? "+" : "") + formats.fixed(number),
  short: (number) => number.toFixed(1),
  percent: (number) => `${(100 * number).toFixed(1)}%`,
  chance: (number) => rounded(number, 2),
};
const collator = new Intl.Collator("en", { numeric: true });

// A column has a `name`, a `title`, and perhaps a `format`, a way to `show` a row, a `key` to sort by and a `hint`.
function showCell(column, row) {
  const value = row[column.name];
  if (value === null) return "–";
  return column.show ? column.show(row) : column.format ? formats[column.format](value) : value;
}

function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
}

// As text::cells::Cell: a spreadsheet will not run the text, and it will not break the row.
function textCell(value) {
  if (typeof value !== "string") return value ?? "NA";
  const text = value.replace(/^(?=\s*[=+\-@"])/, "'").replace(/\p{Cc}/gu, " ");
  return text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text;
}

// The rows that have a query among the items of their texts, or else those that contain it, with a remark.
// Quotes ask for the whole item, and a last * for its start.
function findText(rows, query) {
  const texts = (row) => Object.values(row).filter((value) => typeof value === "string");
  const having = (test) => rows.filter((row) => texts(row).some((text) => test(text.toLowerCase())));
  const quoted = /^["“](.*)["”]$/.exec(query)?.[1];
  if (query.endsWith("*")) return [having((text) => `;${text}`.includes(`;${query.slice(0, -1)}`)), ""];
  const exact = having((text) => `;${text};`.includes(`;${quoted ?? query};`));
  if (exact.length || quoted !== undefined) return [exact, ""];
  return [having((text) => text.includes(query)), "No whole name matches; these contain it. "];
}

// Fills `host` from a `header` and rows of `cells`. `find` may answer a query before the texts are searched,
// `choose` makes rows choosable, and `searched` hears of each search's rows.
function dataTable(host, { header, cells }, options) {
  const { name, placeholder, pageSize, complete, find, isWeak, choose, searched } = options;
  const rows = cells.map((own) => Object.fromEntries(header.map((name, column) => [name, own[column]])));
  rows.forEach((row, index) => complete?.(row, index));
  const columns = options.columns.filter((column) => rows.length && column.name in rows[0]);
  let [shown, remark, page, sorted, direction, chosen] = [rows, "", 0, null, 1, null];
  const search = make("input", { type: "search", autocomplete: "off", placeholder, ariaLabel: placeholder });
  const [status, body] = [make("output"), make("tbody")];
  const button = (text, onclick, title = "") => make("button", { onclick, title }, text);
  const [previous, next] = [button("Previous", () => draw(page - 1)), button("Next", () => draw(page + 1))];
  const alignment = (column) => ({ className: column.format ? "number" : "" });
  const headers = columns.map((column) => {
    const sort = () => {
      [direction, sorted] = [sorted === column ? -direction : 1, column];
      select();
    };
    return make("th", alignment(column), button(column.title, sort, column.hint));
  });

  function select() {
    const query = search.value.trim().toLowerCase();
    const found = query ? find?.(rows, query) : [...rows];
    [shown, remark] = found ? [found, ""] : findText(rows, query);
    const key = (row) => (sorted.key ? sorted.key(row) : row[sorted.name]);
    if (sorted) shown.sort((a, b) => compare(key(a), key(b), direction));
    const order = direction > 0 ? "ascending" : "descending";
    headers.forEach((header, index) => (header.ariaSort = columns[index] === sorted ? order : null));
    draw(0);
  }

  function open(row) {
    chosen = row;
    [...body.rows].forEach((line, index) => line.classList.toggle("chosen", shown[page * pageSize + index] === row));
    choose(row);
  }

  // Only the keys that act here are kept from the browser.
  function onKey(event, row) {
    const step = { Enter: 0, " ": 0, ArrowDown: 1, ArrowUp: -1 }[event.key];
    const index = shown.indexOf(row) + step;
    if (!shown[index] || event.ctrlKey || event.metaKey || event.altKey || event.shiftKey) return;
    event.preventDefault();
    if (Math.floor(index / pageSize) !== page) draw(Math.floor(index / pageSize));
    body.rows[index % pageSize].focus();
    open(shown[index]);
  }

  function line(row) {
    const cell = (column, text = showCell(column, row)) => {
      return make("td", { ...alignment(column), title: text.length > 30 ? text.slice(0, 2000) : "" }, text);
    };
    const element = make("tr", {}, ...columns.map((column) => cell(column)));
    element.classList.toggle("weak", Boolean(isWeak?.(row)));
    element.classList.toggle("chosen", row === chosen);
    if (choose) {
      element.tabIndex = 0;
      element.addEventListener("click", () => open(row));
      element.addEventListener("keydown", (event) => onKey(event, row));
    }
    return element;
  }

  function draw(wanted, size = pageSize) {
    page = wanted;
    const [first, end] = [page * size, Math.min((page + 1) * size, shown.length)];
    body.replaceChildren();
    shown.slice(first, end).forEach((row) => body.append(line(row)));
    status.value = shown.length ? `${remark}${whole(first + 1)}–${whole(end)} of ${whole(shown.length)}` : "No match";
    [previous.disabled, next.disabled] = [first === 0, end === shown.length];
  }

  function download() {
    const lines = [header, ...shown.map((row) => header.map((name) => row[name]))];
    const text = lines.map((cells) => `${cells.map(textCell).join("\t")}\n`);
    save(`${name}.tsv`, new Blob(text, { type: "text/tab-separated-values" }));
  }

  search.addEventListener("input", () => {
    select();
    searched?.(shown, search.value.trim() !== "", open);
  });
  let pageOnScreen = 0;
  addEventListener("beforeprint", () => {
    pageOnScreen = page;
    draw(0, shown.length);
  });
  addEventListener("afterprint", () => draw(pageOnScreen));

  const table = make("table", {}, make("thead", {}, make("tr", {}, ...headers)), body);
  const saver = button("Download", download, "Every row that the search finds, with all columns, as TSV");
  host.append(make("div", { className: "bar" }, search, status, previous, next, saver));
  host.append(make("div", { className: "scroll" }, table));
  draw(0);
  searched?.(shown, false, open);
  return rows;
}
