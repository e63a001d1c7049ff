// A `Table` of data.py. Its order and its open rows are kept in the address.

const FIRST_ROWS = 8;
const MOST_ROWS = 1000; // Under one parent, once the reader asks for more.
const DEEPEST_INDENT = 30;

const FORMATS = {
  bytes: size,
  count: (value) => amount(value, "count"),
  share: (value) => share(value, 1),
  pause,
  seconds: duration,
  rate: (value) => `${change(value, "bytes")}/s`,
  curve: sparkline,
};
const isText = (format) => format === "name" || format === "text";

function sparkline(values) {
  const most = Math.max(...values, 1);
  const points = values.map((value, i) => `${(100 * i) / Math.max(values.length - 1, 1)}% ${100 - (100 * Math.max(value, 0)) / most}%`);
  return element("i", { className: "curve", style: `clip-path: polygon(0 100%, ${points}, 100% 100%)` });
}

class Table {
  // `id` is its name in the address, and `section` is where a link to it opens.
  constructor(address, id, section) {
    Object.assign(this, { address, id, section, element: element("div", { className: "table" }) });
  }

  // Beyond what data.py lists, a column's format can be a function of a row and its value, a row can have
  // `onPick`, `isPicked` and a `label` that depends on the sorted column, and `sorted` is the column by which the rows come.
  draw({ columns, rows, sorted = null }) {
    const [title, direction] = this.address.list(`${this.id}-sort`);
    const chosen = columns.findIndex((column) => column[0] === title);
    const sort = chosen < 0 ? { column: sorted, isRising: false } : { column: chosen, isRising: direction === "up" };
    Object.assign(this, { columns, rows, sort, toggled: this.address.list(`${this.id}-open`), children: new Map() });
    rows.forEach(({ parent = -1 }, number) => (this.children.get(parent) ?? this.children.set(parent, []).get(parent)).push(number));
    this.shown = Array.from(columns.keys()).filter((column) => column === sorted || rows.some(({ cells }) => cells[column]));
    const head = element("thead", {}, element("tr", {}, ...this.shown.map((column) => this.heading(column))));
    const body = element("tbody", {});
    // A stack, and not recursion, since a dominator tree can be thousands deep.
    const waiting = this.level(-1, 0).reverse();
    while (waiting.length) body.append(...waiting.pop()(waiting));
    refill(this.element, rows.length ? [element("table", {}, head, body)] : []);
  }

  heading(column) {
    const [title, format] = this.columns[column];
    const isSorted = column === this.sort.column;
    const rises = isSorted ? !this.sort.isRising : isText(format);
    const onclick = () => this.choose("sort", `${title}.${rises ? "up" : "down"}`);
    const ariaSort = isSorted ? (this.sort.isRising ? "ascending" : "descending") : null;
    return element("th", { className: this.alignment(column), ariaSort }, format === "curve" ? title : element("button", { onclick, key: title }, title));
  }

  alignment(column) {
    return column === 0 ? "first" : isText(this.columns[column][1]) ? "text" : "number";
  }

  choose(what, value) {
    this.address.set({ [`${this.id}-${what}`]: value || null, section: this.section });
  }

  toggle(key) {
    this.choose("open", (this.toggled.includes(key) ? this.toggled.filter((other) => other !== key) : [...this.toggled, key]).join("."));
  }

  // Functions that each make one of a parent's rows, and may add more of these to those that wait.
  level(parent, depth) {
    const numbers = this.children.get(parent) ?? [];
    const { column, isRising } = this.sort;
    if (column !== null) {
      const value = (number) => this.rows[number].cells[column];
      const rising = isText(this.columns[column][1]) ? (a, b) => value(a).localeCompare(value(b)) : (a, b) => Math.abs(value(a)) - Math.abs(value(b));
      numbers.sort(isRising ? rising : (a, b) => rising(b, a));
    }
    const key = `more${parent + 1}`;
    const isLong = numbers.length > FIRST_ROWS + 1;
    const isWhole = !isLong || this.toggled.includes(key);
    const makers = numbers.slice(0, isWhole ? MOST_ROWS : FIRST_ROWS).map((number) => (waiting) => this.row(number, depth, waiting));
    const cut = numbers.length > MOST_ROWS ? `These are the first ${MOST_ROWS} of ${amount(numbers.length)}. ` : "";
    const text = isWhole ? `${cut}Show fewer` : `Show ${amount(Math.min(numbers.length, MOST_ROWS) - FIRST_ROWS)} more`;
    const more = () => [this.wide(depth, element("button", { className: "link", key, onclick: () => this.toggle(key) }, text))];
    return isLong ? [...makers, more] : makers;
  }

  row(number, depth, waiting) {
    const row = this.rows[number];
    const key = String(number);
    const opens = Boolean(row.details?.length) || this.children.has(number);
    const isOpen = opens && Boolean(row.isOpen) !== this.toggled.includes(key);
    const name = row.label?.(this.sort.column) ?? [row.cells[0]];
    const button = opens
      ? element("button", { key, ariaExpanded: isOpen, onclick: () => this.toggle(key) }, ...name)
      : row.onPick && element("button", { key: row.cells[0], ariaPressed: row.isPicked, onclick: row.onPick }, ...name);
    const first = element("td", { className: "first", style: this.indent(depth) }, ...(button ? [button] : name));
    first.classList.toggle("leaf", !opens && depth > 0);
    const cells = this.shown.slice(1).map((column) => {
      const [value, format] = [row.cells[column], this.columns[column][1]];
      const content = !value ? "" : typeof format === "function" ? format(row, value) : (FORMATS[format]?.(value) ?? value);
      return element("td", { className: this.alignment(column), style: format === "share" ? `--share: ${100 * value}%` : "" }, content);
    });
    if (isOpen) waiting.push(...this.level(number, depth + 1).reverse());
    const made = element("tr", { className: row.isPicked ? "picked" : "" }, first, ...cells);
    return isOpen && row.details?.length ? [made, this.details(row.details)] : [made];
  }

  details(lines) {
    const line = ([lead, name, style, remark]) => element("div", {}, faint(lead), element("span", { className: style }, name), " ", faint(remark));
    return this.wide(0, element("div", { className: "details" }, ...lines.map(line)));
  }

  wide(depth, content) {
    return element("tr", { className: "wide" }, element("td", { colSpan: this.shown.length, style: this.indent(depth) }, content));
  }

  indent(depth) {
    return `--depth: ${Math.min(depth, DEEPEST_INDENT)}`;
  }
}
