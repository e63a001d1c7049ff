// Draws the flame graph, and lets the mouse, a finger and the keyboard move in it.

const KINDS = {
  "your .NET code": "#63c888",
  ".NET libraries": "#bfe6c6",
  native: "#fbb65c",
  runtime: "#c7ccd6",
  type: "#9cc9f7",
  other: "#ddd0f5",
};
const MATCH = "#f08df7";
const FRAME_HEIGHT = matchMedia("(pointer: coarse)").matches ? 28 : 20;
const NARROWEST = 2; // Pixels.
const MOST_FRAMES = 1200;
const SHALLOW = 10;
const MOST_CALLERS = 40; // Above the frame that is zoomed to,
const CALLERS_IN_SIGHT = 3; // and how many of them zooming leaves in sight.
const LETTER_WIDTH = 6.8;

function kindOf({ category, isUsers }) {
  if (category === "managed") return isUsers ? "your .NET code" : ".NET libraries";
  return category in KINDS ? category : "other";
}

// From -1, all lost, to 1, all gained.
const growthColour = (growth) => `color-mix(in srgb, ${growth > 0 ? "#f7806f" : "#6aa5f5"} ${Math.round(Math.abs(growth) * 100)}%, #e6e6e9)`;

class Flame {
  constructor(container, onZoom) {
    this.container = container;
    this.onZoom = onZoom;
    container.onpointermove = (event) => this.showTip(event.pointerType === "touch" ? null : event.target.frame, event.clientX, event.clientY);
    container.onpointerleave = () => this.showTip(null);
    container.addEventListener("focusout", () => this.showTip(null));
    container.addEventListener("focusin", ({ target }) => this.showTipAt(target));
    container.onclick = ({ target }) => target.frame && onZoom(target.frame);
    container.onkeydown = (event) => this.navigate(event);
  }

  draw(figures, zoom, search) {
    const hasMoved = zoom.path !== this.zoom?.path || zoom.graph.constructor !== this.zoom.graph.constructor;
    const hadFocus = this.container.contains(document.activeElement);
    Object.assign(this, { figures, zoom, search, pixels: this.container.clientWidth });
    const callers = zoom.ancestry.slice(0, -1);
    callers.splice(1, Math.max(callers.length - MOST_CALLERS, 0));
    const boxes = callers.map((frame, level) => this.box({ frame, left: 0, width: 1 }, level, "caller"));
    for (const placed of zoom.width ? this.place() : []) boxes.push(this.box(placed, callers.length + placed.frame.depth - zoom.depth));
    this.boxes = boxes.sort((a, b) => a.level - b.level || a.left - b.left);

    keepHeight(this.container);
    const { scrollTop } = this.container;
    const height = (boxes.length ? boxes.at(-1).level + 1 : 0) * FRAME_HEIGHT;
    refill(this.container, [element("div", { style: `height: ${height}px; --row: ${FRAME_HEIGHT}px` }, ...boxes)]);
    this.container.scrollTop = hasMoved ? (callers.length - CALLERS_IN_SIGHT) * FRAME_HEIGHT : scrollTop;
    const zoomed = boxes.find(({ frame }) => frame === zoom);
    if (zoomed) zoomed.tabIndex = 0;
    if (hadFocus && (hasMoved || !this.container.contains(document.activeElement))) zoomed?.focus({ preventScroll: true });
    if (!hadFocus) this.showTip(null);
    byId("frame").replaceChildren(...(zoom.parent ? this.describe(zoom) : []));
  }

  // Deep, thin frames give way first. Left edges and widths are shares of the whole width.
  place() {
    const rank = ({ frame, width }) => width / (frame.depth - this.zoom.depth + SHALLOW);
    const [placed, waiting] = [[], [{ frame: this.zoom, left: 0, width: 1 }]];
    while (waiting.length && placed.length < MOST_FRAMES) {
      placed.push(waiting.sort((a, b) => rank(a) - rank(b)).pop());
      let { left } = placed.at(-1);
      for (const frame of placed.at(-1).frame.children) {
        const width = frame.width / this.zoom.width;
        if (width * this.pixels < NARROWEST) break;
        waiting.push({ frame, left, width });
        left += width;
      }
    }
    return placed;
  }

  box({ frame, left, width }, level, className = "") {
    const { stacks, isDifferential } = this.figures;
    const name = stacks.names[frame.name];
    const lines = linesText(frame.lines, stacks.texts);
    const [place, figure] = [lines && `  ${lines}`, `  ·  ${this.figures.text(frame.value)}`];
    const labels = [name.name + place + figure, name.brief + place + figure, name.brief + place];
    const pixels = width * this.pixels;
    const label = pixels < 3 * LETTER_WIDTH ? "" : (labels.find((label) => label.length * LETTER_WIDTH < pixels) ?? name.brief);
    const colour = isDifferential ? growthColour(frame.value / frame.width) : KINDS[kindOf(name)];
    const style = `left: ${100 * left}%; width: ${100 * width}%; top: ${level * FRAME_HEIGHT}px; --colour: ${this.search?.matches(frame) ? MATCH : colour}`;
    const key = `${level} ${left} ${frame.name}`;
    return element("div", { className: `frame ${className}`, style, role: "button", ariaLabel: labels[0], tabIndex: -1, key, frame, level, left }, label);
  }

  navigate(event) {
    const { frame, level } = event.target;
    if (!frame || event.altKey || event.ctrlKey || event.metaKey) return;
    const beside = (step) => [this.boxes[this.boxes.indexOf(event.target) + step]].find((box) => box?.level === level);
    const moves = {
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
      ArrowUp: () => this.boxes.find((box) => box.frame === frame.parent) ?? this.boxes[0],
      ArrowDown: () => this.boxes.find((box) => box.frame.parent === frame) ?? (frame.parent ? null : this.boxes[1]),
      Home: () => this.boxes[0],
    };
    if (event.key === "Enter" || event.key === " ") this.onZoom(frame);
    else if (event.key in moves) moves[event.key]()?.focus();
    else return;
    event.preventDefault();
  }

  describe(frame) {
    const { figures } = this;
    const name = figures.stacks.names[frame.name];
    const { value, before, variance, byHeap } = figures.sum(frame.holds);
    const whole = figures.isDifferential
      ? `from ${amount(before, figures.unit)} to ${amount(before + value, figures.unit)}`
      : `${share(frame.width, frame.graph.root.width)} of all`;
    const heaps = HEAPS.map((heap, number) => [heap, byHeap[number]]).filter(([, part]) => part);
    const parts = heaps.map(([heap, part]) => (heaps.length > 1 ? `${figures.text(part)} ${heap}` : `${heap} heap`));
    const place = [linesText(frame.lines, figures.stacks.texts), name.module].filter(Boolean).join(" · ");
    return [
      element("b", {}, name.name),
      element("div", { className: "faint" }, place),
      element("div", {}, [`${figures.text(value, variance)}, ${whole}`, parts.join(", ")].filter(Boolean).join(" · ")),
    ];
  }

  showTipAt(box) {
    if (!box.matches(":focus-visible")) return;
    requestAnimationFrame(() => {
      const { left, top } = box.getBoundingClientRect(); // The browser has scrolled to it by now.
      if (box === document.activeElement) this.showTip(box.frame, left, top + 8);
    });
  }

  showTip(frame, x, y) {
    const tip = byId("tip");
    if (frame && frame !== this.described) tip.replaceChildren(...this.describe(frame));
    this.described = frame;
    tip.hidden = !frame;
    if (tip.hidden) return;
    tip.style.left = "0";
    tip.style.top = `${y + 16 + tip.offsetHeight < innerHeight ? y + 16 : y - 12 - tip.offsetHeight}px`;
    tip.style.left = `${Math.max(Math.min(x + 12, innerWidth - tip.offsetWidth - 24), 0)}px`;
  }
}
