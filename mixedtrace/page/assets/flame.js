// The flame graph. The library is given only the frames that are wide enough to see, which keeps it quick.

const KINDS = {
  "your .NET code": "#63c888",
  ".NET libraries": "#bfe6c6",
  native: "#fbb65c",
  runtime: "#c7ccd6",
  type: "#9cc9f7",
  other: "#ddd0f5",
};
const MATCH = "#f08df7";
const growthColour = d3.scaleLinear([-1, 0, 1], ["#6aa5f5", "#e6e6e9", "#f7806f"]);
const FRAME_HEIGHT = 20;
const NARROWEST = 2;
const MOST_FRAMES = 1100;
const SHALLOW = 10;
const MOST_CALLERS = 40; // Above the frame that is zoomed to.
const DEEPEST = 1000;
const LETTER_WIDTH = 6.8;

function kindColour({ category, isUsers }) {
  if (category === "managed") return KINDS[isUsers ? "your .NET code" : ".NET libraries"];
  return KINDS[category] ?? KINDS.other;
}

class Flame {
  constructor(container, onZoom) {
    this.container = container;
    const rowOf = (event) => event.target.closest("g") && d3.select(event.target.closest("g")).datum().data.row;
    container.addEventListener("mousemove", (event) => this.showTip(rowOf(event), event));
    container.addEventListener("mouseleave", () => this.showTip(null));
    const zoom = (event) => {
      event.stopPropagation(); // The library would zoom without the frames that were too narrow.
      if (rowOf(event) !== null) onZoom(rowOf(event));
    };
    container.addEventListener("click", zoom, { capture: true });
  }

  // `shown` has the stacks, their figures, the unit, and the user's zoom, search and mode.
  draw(shown) {
    this.shown = shown;
    this.showTip(null);
    this.container.replaceChildren();
    if (!shown.width[0]) return;
    const pixels = this.container.clientWidth;
    const { root, depth } = this.visibleFrames(pixels);
    const chart = flamegraph
      .default()
      .width(pixels)
      .height(depth * FRAME_HEIGHT)
      .cellHeight(FRAME_HEIGHT)
      .inverted(true)
      .transitionDuration(0)
      .tooltip(Object.assign(() => {}, { show() {}, hide() {} }))
      .setColorMapper(({ data }) => data.colour);
    d3.select(this.container).datum(root).call(chart);
    // The library grows new frames from nothing whatever the duration, which would flicker during a drag.
    const frames = d3.select(this.container).selectAll("g");
    frames.select("rect").interrupt().attr("width", ({ x0, x1 }) => (x1 - x0) * pixels);
    frames.select("div").interrupt().text(({ data }) => data.name);
  }

  visibleFrames(pixels) {
    const { stacks, width, zoom } = this.shown;
    const levels = [[zoom]];
    while (levels.length < DEEPEST && levels.at(-1).length) {
      levels.push(levels.at(-1).flatMap((row) => stacks.children[row].filter((child) => width[child] * pixels >= NARROWEST * width[zoom])));
    }
    // Deep, thin frames give way first. No frame ranks above its parent.
    const ranked = levels.flatMap((level, depth) => level.map((row) => [row, width[row] / (depth + SHALLOW)]));
    const rows = ranked.sort((a, b) => b[1] - a[1]).slice(0, MOST_FRAMES).map(([row]) => row);
    const frames = new Map(rows.map((row) => [row, this.frame(row, width[row], (pixels * width[row]) / width[zoom])]));
    for (const row of rows.slice(1)) frames.get(stacks.parent[row]).children.push(frames.get(row));

    const callers = [];
    for (let row = zoom; row; ) callers.push((row = stacks.parent[row]));
    callers.splice(MOST_CALLERS, Math.max(callers.length - MOST_CALLERS - 1, 0));
    let root = frames.get(zoom);
    for (const row of callers) {
      const frame = this.frame(row, width[zoom], pixels);
      root = { ...frame, colour: d3.interpolateRgb(frame.colour, "#eceef2")(0.6), children: [root] };
    }
    return { root, depth: callers.length + levels.filter((level) => level.some((row) => frames.has(row))).length };
  }

  frame(row, value, pixels) {
    const { stacks, lines, total, width, unit, isDifferential, found } = this.shown;
    const symbol = stacks.symbols[row];
    const line = lines(row) ? `  ${lines(row)}` : "";
    const figure = `  ·  ${(isDifferential ? change : amount)(total[row], unit)}`;
    const labels = [symbol.name + line + figure, symbol.brief + line + figure, symbol.brief + line];
    const name = labels.find((label) => label.length * LETTER_WIDTH < pixels) ?? symbol.brief;
    const colour = isDifferential ? growthColour(total[row] / width[row]) : kindColour(symbol);
    return { row, name, value, children: [], colour: found?.isMatch[row] ? MATCH : colour };
  }

  showTip(row, event) {
    const tip = byId("tip");
    tip.hidden = row === null;
    if (tip.hidden) return;
    const { stacks, lines, total, own, width, before, unit, isDifferential, inverted } = this.shown;
    const { name, category, module } = stacks.symbols[row];
    const figures = isDifferential
      ? `${change(total[row], unit)}, from ${amount(before[row], unit)} to ${amount(before[row] + total[row], unit)}`
      : `${amount(total[row], unit)}, ${share(width[row], width[0])} of all`;
    const itself = !inverted && own[row] && own[row] !== total[row] ? `; ${amount(own[row], unit)} itself` : "";
    const place = [lines(row), module, row && category].filter(Boolean).join(" · ");
    tip.replaceChildren(
      element("b", {}, name),
      element("div", { className: "faint" }, place),
      element("div", {}, figures + itself),
    );
    tip.style.left = "0";
    const below = event.clientY + 16;
    tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : event.clientY - 8 - tip.offsetHeight}px`;
    tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24), 0)}px`;
  }
}
