// The table of sites or of types, as `top --by site` and `top --by type` rank them.

const METRIC_TITLES = {
  live: "Live",
  "live-count": "Live count",
  allocated: "Allocated",
  allocations: "Allocations",
  peak: "At peak",
  temporary: "Temporary",
};

function heaviest(weights) {
  return Array.from(weights).reduce((best, entry) => (entry[1] > best[1] ? entry : best), [0, 0]);
}

// `columns` maps metrics to their Figures, `by` is "site" or "type", and `isWanted` tests a cell.
function rankingTable({ columns, metric, by, isWanted, picked, onPick }) {
  const main = columns.get(metric);
  const { stacks } = main;
  const all = Array.from(columns.values());
  const groups = new Map();
  for (let cell = 0; cell < stacks.kind.length; cell++) {
    if (!isWanted(cell) || !all.some((figures) => figures.value[cell] || figures.before?.[cell])) continue;
    const name = stacks.kinds[stacks.kind[cell]][by];
    const group = groups.get(name) ?? groups.set(name, { name, members: [], sums: all.map(() => 0), before: 0, variance: 0 }).get(name);
    group.members.push(cell);
    for (let column = 0; column < all.length; column++) group.sums[column] += all[column].value[cell];
    group.before += main.before?.[cell] ?? 0;
    group.variance += main.variance(cell);
  }

  const position = all.indexOf(main);
  const whole = Array.from(groups.values()).reduce((sum, { sums }) => sum + Math.abs(sums[position]), 0) || 1;
  const format = (figures) => (row, value) => figures.text(value, figures === main ? row.variance : 0);
  const titles = Array.from(columns, ([name, figures]) => [METRIC_TITLES[name] ?? name, format(figures)]);
  const sides = main.isDifferential ? [["Before", main.unit], ["After", main.unit]] : [];
  const first = 2 + sides.length; // The column of the first metric.
  const allocated = ({ sums }) => sums[all.indexOf(columns.get("allocated"))] ?? 0; // It orders the rows that tie.
  const rows = Array.from(groups.values()).sort((a, b) => allocated(b) - allocated(a)).map(({ name, members, sums, before, variance }) => ({
    cells: [
      bareName(stacks.names[name]),
      Math.abs(sums[position]) / whole,
      ...(main.isDifferential ? [before, before + sums[position]] : []),
      ...sums,
    ],
    variance,
    label: (column) => (by === "site" ? siteLabel(name, members, [all[column - first] ?? main, ...all]) : [bareName(stacks.names[name])]),
    isPicked: name === picked,
    onPick: () => onPick(name === picked ? null : name),
  }));
  return { columns: [[by === "site" ? "Site" : "Type", "name"], [`% of ${metric}`, "share"], ...sides, ...titles], rows, sorted: first + position };
}

const bareName = ({ name, category }) => (category === "type" ? name.slice(1, -1) : name);

// A site with its lines, its package and what it mostly allocates, by the first figures that it has.
function siteLabel(site, cells, candidates) {
  const { stacks, value } = candidates.find((figures) => cells.some((cell) => figures.value[cell])) ?? candidates[0];
  const [lines, types, packages] = [new Map(), new Map(), new Map()];
  let whole = 0;
  for (const cell of cells.filter((cell) => value[cell])) {
    const [kind, weight] = [stacks.kinds[stacks.kind[cell]], Math.abs(value[cell])];
    let [node, line] = [stacks.node[cell], kind.line];
    while (node && stacks.name[node] !== site) [node, line] = [stacks.parent[node], stacks.line[node]];
    addTo(lines, node ? line : 0, weight);
    addTo(types, kind.type, weight);
    addTo(packages, kind.via, weight);
    whole += weight;
  }
  const [[type, part], [via]] = [heaviest(types), heaviest(packages)];
  const what = part ? `${part < whole * 0.95 ? `${Math.round((100 * part) / whole)}% ` : ""}${stacks.names[type].brief}` : "";
  const { name, isUsers } = stacks.names[site];
  return [
    element("span", { className: isUsers ? "user" : "" }, name),
    " ",
    element("span", { className: "line" }, linesText(lines, stacks.texts)),
    faint(`${via ? ` via ${stacks.texts[via]}` : ""} ${what}`),
  ];
}
