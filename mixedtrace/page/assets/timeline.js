// RSS and the heaps over time. A click picks a moment and a drag picks a range; both snap to the stops.

const LINES = {
  rss: { label: "RSS", stroke: "#9b6bdf" },
  managed: { label: "managed", stroke: "#2fa862", fill: "#2fa86218" },
  confirmed: { label: "confirmed", stroke: "#2fa862", dash: [3, 3], width: 1, paths: uPlot.paths.stepped({ align: 1 }) },
  native: { label: "native", stroke: "#ee9322", fill: "#ee932218" },
  mapped: { label: "mapped", stroke: "#3f97e0", show: false }, // Mostly reserved addresses, which dwarf the rest.
};
const TIMELINE_HEIGHT = 140;
const LEAST_DRAG = 4;

const faintColour = () => getComputedStyle(document.body).getPropertyValue("--faint");

// The position of the moment that is closest to a time.
function nearestMoment(moments, time) {
  const distance = (position) => Math.abs(moments[position].time - time);
  return moments.reduce((best, _, position) => (distance(position) <= distance(best) ? position : best), 0);
}

class Timeline {
  constructor(container, { time, series }, stops, onPick) {
    this.container = container;
    this.stops = stops;
    const names = Object.keys(LINES).filter((name) => series[name].some(Boolean));
    const axis = { stroke: faintColour, font: "11px system-ui", grid: { stroke: "#808a9b22", width: 1 }, ticks: { show: false } };
    const legend = (format, values) => (_, value) => format(value ?? values[this.picked ?? 0]);
    const options = {
      width: container.clientWidth,
      height: TIMELINE_HEIGHT,
      padding: [14, 16, 0, 0],
      scales: { x: { time: false }, y: { range: (_, least, most) => [Math.min(least, 0), most * 1.05 || 1] } },
      axes: [
        { ...axis, size: 22, space: 80, values: (_, ticks) => ticks.map(duration) },
        { ...axis, size: 58, space: 26, values: (_, ticks) => ticks.map(size) },
      ],
      series: [
        { label: "time", value: legend(duration, time) },
        ...names.map((name) => ({ width: 1.5, points: { show: false }, value: legend(size, series[name]), ...LINES[name] })),
      ],
      legend: { markers: { width: 0, fill: (plot, number) => plot.series[number].stroke() } },
      cursor: { y: false, drag: { setScale: false, x: false } },
      hooks: { draw: [(plot) => this.drawMarks(plot)] },
    };
    this.plot = new uPlot(options, [time, ...names.map((name) => series[name])], container);
    this.follow(onPick);
  }

  follow(onPick) {
    const over = this.plot.over;
    const stopAt = (x) => nearestMoment(this.stops, this.plot.posToVal(x - over.getBoundingClientRect().left, "x"));
    // Nothing is picked until the pointer moves sideways or lifts, since a finger may only be scrolling.
    let press = null;
    const isDrag = (event) => Math.abs(event.clientX - press.clientX) >= LEAST_DRAG;
    const pick = (event) => onPick(isDrag(event) ? stopAt(press.clientX) : null, stopAt(event.clientX), press);
    over.onpointerdown = (event) => {
      press = event;
      over.setPointerCapture(event.pointerId);
    };
    over.onpointermove = (event) => press && isDrag(event) && pick(event);
    over.onpointerup = (event) => press && pick(event);
    over.onlostpointercapture = () => (press = null);
  }

  // `picked` is the position of `at` among the plotted moments, whose values the legend rests on.
  show(since, at, picked) {
    Object.assign(this, { since, at, picked });
    this.plot.setSize({ width: this.container.clientWidth, height: TIMELINE_HEIGHT });
    this.plot.setLegend({ idx: null });
  }

  drawMarks({ ctx, bbox, valToPos }) {
    if (this.at === undefined) return;
    const x = (stop) => valToPos(stop.time, "x", true);
    ctx.save();
    ctx.font = `${10 * devicePixelRatio}px system-ui`;
    ctx.fillStyle = faintColour();
    ctx.textAlign = "right";
    ctx.textBaseline = "bottom";
    let taken = 0;
    for (const stop of this.stops.filter(({ kind }) => kind === "snapshot" || kind === "reset")) {
      ctx.fillRect(x(stop), bbox.top, 1, bbox.height);
      if (x(stop) - ctx.measureText(stop.name).width < taken) continue;
      ctx.fillText(stop.name, x(stop), bbox.top);
      taken = x(stop) + 6;
    }
    const [start, end] = [this.since ?? this.at, this.at].map((stop) => x(this.stops[stop]));
    ctx.fillStyle = "#3b82f626";
    ctx.fillRect(start, bbox.top, end - start, bbox.height);
    ctx.fillStyle = "#3b82f6";
    for (const edge of [start, end]) ctx.fillRect(edge - devicePixelRatio, bbox.top, 2 * devicePixelRatio, bbox.height);
    ctx.restore();
  }
}
