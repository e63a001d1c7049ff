// Holds the user's choices, and redraws everything from them.

async function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

class Page {
  constructor(data) {
    this.data = data;
    this.symbols = data.symbols.map(([name, category, module, brief, isUsers]) => ({ name, category, module, brief, isUsers }));
    this.graphs = new Map();
    this.start = {
      heaps: data.heaps,
      metric: data.about.metric,
      since: data.since,
      at: data.home,
      inverted: false,
      differential: data.comparison !== null || data.since !== null,
      search: "",
      zoom: 0,
    };
    this.state = this.start;
    this.describe();
    this.flame = new Flame(byId("flame"), (zoom) => this.zoomTo(zoom));
    this.timeline = new Timeline(byId("timeline"), data.timeline, data.stops, (since, at) => this.pick(since, at));
    this.connect();
    this.draw();
  }

  describe() {
    const { about, findings, home, runtime, metrics, stops, resident, timeline } = this.data;
    document.title = `${about.process} · mixedtrace`;
    byId("process").textContent = about.process;
    byId("origin").textContent = (runtime ? `.NET ${runtime} · ` : "") + about.trace;
    const estimates = about.sampled ? ["This trace is sampled, so its figures are estimates."] : [];
    byId("warnings").append(...[...about.warnings, ...estimates].map((text) => element("li", {}, text)));
    byId("findings-moment").textContent = `${findings.length ? "" : "nothing found "}at ${momentText(stops[home])}`;
    for (const { heading, site, explanation, command } of findings) {
      const details = element("p", {}, explanation, element("code", {}, command));
      byId("findings-list").append(element("li", {}, element("b", {}, heading), site, details));
    }
    byId("over-time").hidden = timeline.time.length <= 2; // One moment, as in a merged trace, is no history.
    byId("resident").hidden = !resident.readings.length;
    for (const heap of HEAPS.filter((heap) => heap !== "mapped" || timeline.series.mapped.some(Boolean))) {
      byId("heap").append(element("button", { value: heap, onclick: () => this.toggleHeap(heap) }, heap));
    }
    byId("metric").append(...Object.keys(metrics).map((metric) => new Option(metric)));
    byId("since").append(new Option("since…", ""), ...stops.map((stop, n) => new Option(`since ${momentText(stop)}`, n)));
    byId("at").append(...stops.map((stop, n) => new Option(`at ${momentText(stop)}`, n)));
  }

  connect() {
    const number = (id) => (byId(id).value === "" ? null : Number(byId(id).value));
    byId("metric").onchange = ({ target }) => this.set({ metric: target.value });
    byId("since").onchange = byId("at").onchange = () => this.pick(number("since"), number("at"));
    byId("inverted").onclick = () => this.set({ inverted: !this.state.inverted });
    byId("differential").onclick = () => this.toggleDifferential();
    byId("search").oninput = ({ target }) => this.set({ search: target.value });
    byId("reset").onclick = () => this.set(this.start);
    addEventListener("resize", () => this.set({}));
    addEventListener("keydown", (event) => {
      const keys = { "/": () => byId("search").select(), i: () => byId("inverted").click(), d: () => byId("differential").click() };
      const isTyping = event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey;
      if (event.key === "Escape") this.stepBack();
      else if (!isTyping && event.key in keys) keys[event.key]();
      else return;
      event.preventDefault();
    });
  }

  stepBack() {
    byId("search").blur();
    this.set(this.state.search ? { search: "" } : this.state.zoom ? { zoom: 0 } : this.start);
  }

  set(changes) {
    this.state = { ...this.state, ...changes };
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => this.draw());
  }

  zoomTo(zoom) {
    this.set({ zoom });
    if (byId("stacks").getBoundingClientRect().top < 0) byId("stacks").scrollIntoView();
  }

  toggleHeap(heap) {
    const heaps = HEAPS.filter((name) => this.state.heaps.includes(name) !== (name === heap));
    this.set({ heaps: heaps.length ? heaps : this.start.heaps });
  }

  pick(since, at) {
    if (!this.isTimed) return;
    if (since > at) [since, at] = [at, since];
    if (since === at) since = null;
    if (since === this.state.since && at === this.state.at && !this.comparesTraces) return;
    this.set({ since, at, differential: since !== null });
  }

  // With nothing else to compare with, it shows what the second half of the run changed.
  toggleDifferential() {
    const { since, at } = this.state;
    if (this.isDifferential) this.set({ since: null, differential: false });
    else if (this.data.comparison) this.set({ since: null, at: this.data.home, differential: true });
    else this.set({ since: since ?? Math.floor(at / 2), differential: true });
  }

  get isTimed() {
    return this.state.metric in this.data.graphs.upright.changes;
  }

  get range() {
    return this.isTimed ? this.state : { since: null, at: this.data.home };
  }

  get comparesTraces() {
    return this.state.differential && this.range.since === null && this.data.comparison !== null;
  }

  // Only what is live can shrink; of other metrics, a range simply shows a part.
  get canShrink() {
    return this.state.metric.startsWith("live");
  }

  get isDifferential() {
    return this.comparesTraces || (this.range.since !== null && this.canShrink);
  }

  measure() {
    const { metric, heaps, inverted } = this.state;
    const { since, at } = this.range;
    const graph = (this.comparesTraces ? this.data.comparison : this.data).graphs[inverted ? "inverted" : "upright"];
    if (!this.graphs.has(graph)) this.graphs.set(graph, new Stacks(graph, this.symbols, this.data.stops.length));
    const stacks = this.graphs.get(graph);
    const values = (stop) => (stop === this.data.home || this.comparesTraces ? graph.columns[metric] : stacks.at(metric, stop));
    const before = since === null ? graph.baseline?.[metric] : values(since);
    const ofMetric = since === null && at === this.data.home ? graph.linesOf?.[metric] : null;
    const lines = (row) => ofMetric?.[row] ?? graph.lines[row];
    return { stacks, lines, ...stacks.measure(heaps, values(at), before) };
  }

  draw() {
    const { metric, search, inverted } = this.state;
    const { since, at } = this.range;
    const figures = this.measure();
    let zoom = figures.stacks === this.shown?.stacks ? this.state.zoom : 0;
    while (zoom && !figures.width[zoom]) zoom = figures.stacks.parent[zoom];
    this.state = { ...this.state, zoom };
    const found = search ? figures.stacks.search(search) : null;
    this.shown = { ...figures, zoom, found, inverted, unit: this.data.metrics[metric], isDifferential: this.isDifferential };

    this.showControls();
    this.showStatus();
    this.timeline.show(since, at, this.data.timeline.stops[at]);
    showResident(this.data.resident, this.data.stops[at].time);
    byId("empty").hidden = figures.width[0] > 0;
    this.flame.draw(this.shown);
  }

  showControls() {
    const { heaps, metric, inverted, search } = this.state;
    for (const button of byId("heap").children) button.ariaPressed = heaps.includes(button.value);
    byId("metric").value = metric;
    byId("since").value = this.range.since ?? "";
    byId("at").value = this.range.at;
    byId("since").disabled = byId("at").disabled = !this.isTimed;
    byId("inverted").ariaPressed = inverted;
    byId("differential").ariaPressed = this.isDifferential;
    byId("differential").disabled = !this.data.comparison && !(this.canShrink && this.state.at);
    if (byId("search").value !== search) byId("search").value = search;
    byId("timeline-hint").textContent = this.isTimed ? "click for a moment, drag for a range" : `${metric} has no time to pick`;
  }

  showStatus() {
    const { stacks, total, width, unit, found, isDifferential } = this.shown;
    const format = (value) => (isDifferential ? change : amount)(value, unit);
    const unconfirmed = this.unconfirmed();
    const doubt = unconfirmed ? ` (${format(unconfirmed)} unconfirmed)` : "";
    byId("summary").textContent = `${format(total[0])} ${this.state.metric}${doubt}, ${this.scope()}`;

    const sum = (values) => d3.sum(found.outermost, (row) => values[row]);
    const bound = stacks.data.isCut ? ", not counting the smallest stacks" : "";
    byId("matches").textContent = !found ? "" : sum(width) ? `${format(sum(total))} matches (${share(sum(width), width[0])})${bound}` : `no match${bound}`;

    const colours = isDifferential ? { grew: growthColour(1), mixed: growthColour(0), shrank: growthColour(-1) } : KINDS;
    byId("legend").replaceChildren(...Object.entries(colours).map(([name, colour]) => element("span", {}, swatch(colour), name)));
  }

  // Of the live bytes shown, what no full collection has seen, and so may be garbage.
  unconfirmed() {
    if (this.state.metric !== "live" || !this.state.heaps.includes("managed") || this.comparesTraces) return 0;
    const { stops, series } = this.data.timeline;
    const at = (stop) => (stop === null ? 0 : series.managed[stops[stop]] - series.confirmed[stops[stop]]);
    return at(this.range.at) - at(this.range.since);
  }

  scope() {
    const { about, stops, comparison } = this.data;
    const { since, at } = this.range;
    const parts = [since === null ? `at ${momentText(stops[at])}` : `from ${momentText(stops[since])} to ${momentText(stops[at])}`];
    if (this.comparesTraces) parts.push(`against ${comparison.name}`);
    if (about.since) parts.push(`allocated since ${momentText(about.since)}`);
    return [...parts, ...Object.entries(about.filters).map(([name, patterns]) => `${name} ${patterns.join(", ")}`)].join(", ");
  }
}

unpack(byId("data").textContent).then((data) => new Page(data));
