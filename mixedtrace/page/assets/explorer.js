// The controls, the table of sites and types, the flame graph and the timeline, all drawn from the address.

const HEAP_CHOICES = { "": ["managed", "native"], managed: ["managed"], native: ["native"], mapped: ["mapped"], all: HEAPS };
const PICKS = { site: null, type: null, zoom: null, callers: null };
const EXPLORER_KEYS = { ...PICKS, heap: null, metric: null, at: null, since: null, compare: null, inverted: null, search: null, by: null };

class Explorer {
  constructor(data, stacks, ledger, address) {
    Object.assign(this, { data, stacks, ledger, address, remembered: new Map() });
    this.flame = new Flame(byId("flame"), (frame) => this.zoomTo(frame.path));
    this.ranking = new Table(address, "ranking", "sites");
    byId("ranking").append(this.ranking.element);
    this.timeline = new Timeline(byId("timeline"), data.timeline, data.stops, (...range) => this.pickRange(...range));
    this.fillControls();
    this.connect();
  }

  fillControls() {
    const { metrics, stops, start, baseline, isSnapshot } = this.data;
    const present = HEAPS.filter((heap, number) => this.stacks.kinds.some((kind) => kind.heap === number));
    const has = (heap) => present.includes(heap);
    const offered = { "": has("managed") && has("native"), all: has("mapped") && present.length > 1 };
    for (const heap of Object.keys(HEAP_CHOICES).filter((heap) => heap === start.heap || (offered[heap] ?? has(heap)))) {
      byId("heap").append(element("button", { value: heap, onclick: () => this.choose({ heap }) }, heap || "managed + native"));
    }
    byId("heap").hidden = present.length < 2 && present.every((heap) => HEAP_CHOICES[start.heap].includes(heap));
    byId("metric").append(...Object.keys(metrics).map((metric) => new Option(metric)));
    byId("since").append(new Option("since…", ""), ...stops.map((stop, n) => new Option(`since ${momentText(stop)}`, n)));
    byId("at").append(...stops.map((stop, n) => new Option(`at ${momentText(stop)}`, n)));
    byId("since").hidden = byId("at").hidden = isSnapshot;
    byId("differential").hidden = isSnapshot && !baseline;
  }

  connect() {
    const number = (id) => (byId(id).value === "" ? null : Number(byId(id).value));
    byId("metric").onchange = ({ target }) => this.choose({ metric: target.value });
    byId("since").onchange = byId("at").onchange = () => this.pickRange(number("since"), number("at"));
    byId("inverted").onclick = () => this.choose({ inverted: this.choices.inverted ? null : 1 }, "flame-graph");
    byId("differential").onclick = () => this.toggleDifferential();
    byId("reset").onclick = () => this.choose({ ...EXPLORER_KEYS, "ranking-sort": null, "ranking-open": null });
    for (const button of byId("by").children) button.onclick = () => this.choose({ by: button.value, "ranking-sort": null });
    byId("search").oninput = ({ target }) => this.choose({ search: target.value || null }, "sites", "typing");
    byId("search").addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && this.goToMatch(shiftKey ? -1 : 1));
    byId("next").onclick = () => this.goToMatch(1);
    const keys = {
      "/": () => {
        byId("search").focus({ preventScroll: true });
        byId("search").select();
      },
      n: () => this.goToMatch(1),
      N: () => this.goToMatch(-1),
      i: () => byId("inverted").click(),
      d: () => byId("differential").click(),
    };
    addEventListener("keydown", (event) => {
      const isTyping = event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey;
      if (event.key === "Escape") this.stepBack();
      else if (!isTyping && event.key in keys) keys[event.key]();
      else return;
      event.preventDefault();
    });
  }

  // Choices

  // What the address says. Anything in it that this page does not have is as at the start.
  get choices() {
    const { address, data } = this;
    const { start } = data;
    const oneOf = (key, known) => (Object.hasOwn(known, address.get(key)) ? address.get(key) : start[key]);
    const position = (key, list, otherwise) => (/^\d+$/.test(address.get(key)) && address.get(key) < list.length ? Number(address.get(key)) : otherwise);
    const [heap, metric] = [oneOf("heap", HEAP_CHOICES), oneOf("metric", data.metrics)];
    const isTimed = this.ledger.isTimed(metric);
    const at = isTimed ? position("at", data.stops, start.at) : data.home;
    const since = address.get("since") === "none" ? null : position("since", data.stops, start.since);
    return {
      heap,
      heaps: HEAP_CHOICES[heap],
      metric,
      isTimed,
      at,
      since: isTimed && since !== null && since <= at ? since : null,
      compare: Boolean(data.baseline) && address.get("compare") !== "0",
      inverted: address.get("inverted") === "1",
      search: address.get("search")?.trim() ?? "",
      by: data.isSnapshot || address.get("by") === "type" ? "type" : "site",
      site: position("site", this.stacks.names, null),
      type: position("type", this.stacks.names, null),
    };
  }

  choose(changes, section = "sites", gesture = null) {
    this.address.set({ ...changes, section }, gesture);
  }

  zoomTo(path) {
    this.choose({ [this.choices.inverted ? "callers" : "zoom"]: path || null }, "flame-graph");
  }

  // Shows a finding's stacks. If they are mostly gone by its moment, as at an exit, it shows them at their largest.
  showSite({ name, heap, metric, bytes }) {
    const { home, baseline } = this.data;
    const site = this.stacks.kinds.find(({ site }) => this.stacks.names[site].name === name)?.site ?? null;
    const sums = this.ledger.isTimed(metric) ? this.ledger.series(metric, this.picked({ site, type: null })).slice(0, home + 1) : [];
    const at = sums[home] < bytes / 2 ? sums.lastIndexOf(Math.max(...sums)) : home;
    this.choose({ ...EXPLORER_KEYS, site, heap, metric, at, compare: baseline && 0 });
    byId("sites").scrollIntoView();
  }

  // Esc takes back the search, the zoom and the picked rows, one at a time. It leaves the rest alone.
  stepBack() {
    byId("search").blur();
    const zooms = this.choices.inverted ? ["callers", "zoom"] : ["zoom", "callers"];
    const key = ["search", ...zooms, "type", "site"].find((key) => this.address.get(key) !== null);
    if (key) this.address.set({ [key]: null });
  }

  pickRange(since, at, gesture = null) {
    if (!this.choices.isTimed) return;
    if (since > at) [since, at] = [at, since];
    if (since === at) since = null;
    const compare = since !== null && this.data.baseline ? 0 : this.address.get("compare");
    this.choose({ at, since: since ?? (this.data.start.since === null ? null : "none"), compare }, "overview", gesture);
  }

  // With nothing else to compare with, it shows what the second half of the run changed.
  toggleDifferential() {
    const { since, at, compare } = this.choices;
    if (this.data.baseline) this.choose(compare ? { compare: 0 } : { compare: null, since: null, at: null });
    else this.choose({ since: since === null ? Math.floor(at / 2) : "none" });
  }

  goToMatch(step) {
    const { search, graph, zoom } = this.measure();
    const paths = search?.paths(graph.width, this.choices.inverted) ?? [];
    if (!paths.length) return;
    const position = paths.indexOf(zoom.path);
    this.zoomTo(paths.at(position < 0 ? 0 : (position + step) % paths.length));
    byId("flame-graph").scrollIntoView({ block: "nearest" });
  }

  // Figures

  // Makes a thing again only when what it depends on has changed.
  remember(name, causes, make) {
    const last = this.remembered.get(name);
    if (!last || causes.some((cause, i) => cause !== last.causes[i])) this.remembered.set(name, { causes, made: make() });
    return this.remembered.get(name).made;
  }

  figures(metric) {
    const { choices } = this;
    const make = () => new Figures(this.stacks, this.ledger, choices, metric, this.data.metrics[metric]);
    return this.remember(`figures ${metric}`, [choices.heap, choices.since, choices.at, choices.compare], make);
  }

  // A test for the cells of the picked site and type.
  picked({ site, type }) {
    const isKind = this.stacks.kinds.map((kind) => (site ?? kind.site) === kind.site && (type ?? kind.type) === kind.type);
    return (cell) => isKind[this.stacks.kind[cell]];
  }

  // A zoom made in the other direction still limits the stacks, so inverting shows the same ones.
  measure() {
    const { choices, address } = this;
    const figures = this.figures(choices.metric);
    const [Shown, key] = choices.inverted ? [Inverted, "callers"] : [Upright, "zoom"];
    const [Other, otherKey] = choices.inverted ? [Upright, "zoom"] : [Inverted, "callers"];
    const causes = [figures, Shown, choices.site, choices.type, address.get(otherKey)];
    const { graph, limit } = this.remember("graph", causes, () => {
      const isPicked = this.picked(choices);
      const limit = address.get(otherKey) ? new Other(figures, isPicked).root.descend(address.list(otherKey)) : null;
      return { graph: new Shown(figures, limit ? limit.holds : isPicked), limit: limit && { key: otherKey, name: limit.name } };
    });
    const search = this.remember("search", [choices.search], () => (choices.search ? new Search(this.stacks, choices.search) : null));
    return { figures, graph, limit, search, zoom: graph.root.descend(address.list(key)) };
  }

  // Drawing

  draw() {
    const { choices, data } = this;
    const { figures, limit, search, zoom } = this.measure();
    this.showControls(figures);
    this.remember("status", [figures, search], () => this.showStatus(figures, search));
    this.showRanking(figures, search);
    this.showLimits(limit);
    this.timeline.show(choices.since, choices.at, data.timeline.stops[choices.at]);
    showResident(data.resident, data.stops[choices.at].time);
    byId("empty").hidden = zoom.width > 0;
    this.remember("flame", [zoom, search, byId("flame").clientWidth], () => this.flame.draw(figures, zoom, search));
  }

  showControls({ isDifferential }) {
    const { heap, metric, isTimed, since, at, inverted, by, compare } = this.choices;
    const { start, baseline } = this.data;
    for (const button of byId("heap").children) button.ariaPressed = button.value === heap;
    for (const button of byId("by").children) button.ariaPressed = button.value === by;
    byId("metric").value = metric;
    byId("since").value = since ?? "";
    byId("at").value = at;
    byId("since").disabled = byId("at").disabled = !isTimed;
    byId("inverted").ariaPressed = inverted;
    byId("differential").ariaPressed = baseline ? compare : since !== null;
    byId("differential").disabled = !baseline && !(isTimed && at);
    const typed = this.address.get("search") ?? "";
    if (byId("search").value !== typed) byId("search").value = typed;
    byId("timeline-hint").textContent = isTimed ? "click for a moment, drag for a range" : `${metric} has no time to pick`;
    byId("note").textContent = heap === start.heap && metric === start.metric && at === start.at ? start.note : "";
    const present = new Set(this.stacks.names.slice(1).map(kindOf));
    const kinds = Object.entries(KINDS).filter(([kind]) => present.has(kind));
    const colours = isDifferential ? [["grew", growthColour(1)], ["mixed", growthColour(0)], ["shrank", growthColour(-1)]] : kinds;
    byId("legend").replaceChildren(...colours.map(([name, colour]) => element("span", {}, swatch(colour), name)));
  }

  showStatus(figures, search) {
    const all = figures.sum();
    const unconfirmed = this.unconfirmed();
    const doubt = unconfirmed ? ` (${figures.text(unconfirmed)} unconfirmed)` : "";
    byId("summary").textContent = `${figures.text(all.value, all.variance)} ${this.choices.metric}${doubt}, ${this.scope()}`;
    const found = search && figures.sum((cell) => search.isCell[cell]);
    const text = found?.width ? `${figures.text(found.value, found.variance)} matches (${share(found.width, all.width)})` : "no match";
    byId("matches").textContent = search ? text : "";
    byId("next").hidden = !found?.width;
  }

  // Of the live bytes shown, what no gen2 GC has seen, and so may be garbage.
  unconfirmed() {
    const { metric, heaps, compare, since, at } = this.choices;
    if (metric !== "live" || !heaps.includes("managed") || compare) return 0;
    const { stops, series } = this.data.timeline;
    const atStop = (stop) => (stop === null ? 0 : series.managed[stops[stop]] - series.confirmed[stops[stop]]);
    return atStop(at) - atStop(since);
  }

  scope() {
    const { about, stops, baseline } = this.data;
    const { since, at, compare } = this.choices;
    const parts = [since === null ? `at ${momentText(stops[at])}` : `from ${momentText(stops[since])} to ${momentText(stops[at])}`];
    if (compare) parts.push(`against ${baseline.name}`);
    if (about.since) parts.push(`allocated since ${momentText(about.since)}`);
    return [...parts, ...Object.entries(about.filters).map(([name, patterns]) => `${name} ${patterns.join(", ")}`)].join(", ");
  }

  // A picked site limits the table of types, and the other way round.
  showRanking(figures, search) {
    const { choices, address, data } = this;
    const { by, metric, site, type } = choices;
    const table = this.remember("ranking", [figures, search, by, site, type], () => {
      const isNow = choices.at === data.home && choices.since === null;
      const others = Object.keys(data.metrics).filter((name) => name in METRIC_TITLES && (isNow || this.ledger.isTimed(name)));
      const columns = new Map([metric, ...others].map((name) => [name, this.figures(name)]));
      const isPicked = this.picked({ ...choices, [by]: null });
      const isWanted = (cell) => isPicked(cell) && (!search || search.isCell[cell]);
      const onPick = (name) => this.choose({ [by]: name, zoom: null, callers: null });
      return rankingTable({ columns, metric, by, isWanted, picked: choices[by], onPick });
    });
    this.remember("table", [table, address.get("ranking-sort"), address.get("ranking-open")], () => {
      keepHeight(byId("ranking"));
      this.ranking.draw(table);
    });
  }

  showLimits(limit) {
    const { site, type } = this.choices;
    const limits = [{ key: "site", name: site }, { key: "type", name: type }, limit].filter((one) => one && one.name !== null);
    const words = { site: "site", type: "type", zoom: "under", callers: "through" };
    const chip = ({ key, name }) =>
      element("button", { key, title: "Show all stacks again", onclick: () => this.choose({ [key]: null }) }, `${words[key]} ${this.stacks.names[name].brief} ✕`);
    refill(byId("limits"), limits.map(chip));
  }
}
