// The frames of a flame graph: stacks merged by name. Only those that are asked for are ever made.

const addTo = (weights, key, weight) => weights.set(key, (weights.get(key) ?? 0) + weight);

class Frame {
  constructor(graph, parent, name) {
    Object.assign(this, { graph, parent, name, value: 0, width: 0, nodes: [], cells: [], lineWeights: new Map() });
    this.depth = parent ? parent.depth + 1 : 0;
  }

  // Widest first.
  get children() {
    if (!this.found) {
      const byName = new Map();
      const child = (name) => byName.get(name) ?? byName.set(name, new Frame(this.graph, this, name)).get(name);
      this.graph.split(this, child);
      this.found = Array.from(byName.values()).filter(({ width }) => width > 0).sort((a, b) => b.width - a.width);
    }
    return this.found;
  }

  get lines() {
    this.children; // Upright, a frame's lines are those that lead to its children.
    return this.lineWeights;
  }

  // From the root to here.
  get ancestry() {
    const frames = [];
    for (let frame = this; frame; frame = frame.parent) frames.push(frame);
    return frames.reverse();
  }

  // As the address has it.
  get path() {
    return this.ancestry.slice(1).map(({ name }) => name).join(".");
  }

  // As far along these names as there are frames.
  descend(names) {
    let frame = this;
    for (const name of names) {
      const child = frame.children.find((child) => child.name === Number(name));
      if (!child) break;
      frame = child;
    }
    return frame;
  }

  // A test for the cells that lie under this frame.
  get holds() {
    const isHeld = new Uint8Array(this.graph.width.length);
    this.graph.mark(this, isHeld);
    return (cell) => isHeld[cell] && this.graph.bulk[cell] > 0;
  }
}

class Graph {
  constructor(figures, isWanted) {
    this.stacks = figures.stacks;
    this.bulk = figures.value.map((_, cell) => (isWanted(cell) ? figures.bulk(cell) : 0));
    [this.value, this.width] = [figures.value, figures.width].map((all) => all.map((part, cell) => (this.bulk[cell] ? part : 0)));
    this.root = new Frame(this, null, 0);
    for (const key of ["value", "width"]) this.root[key] = this[key].reduce((sum, part) => sum + part, 0);
  }
}

// From the outermost caller. A frame is a list of nodes.
class Upright extends Graph {
  constructor(figures, isWanted) {
    super(figures, isWanted);
    this.sums = { value: runningSums(this.value), width: runningSums(this.width), bulk: runningSums(this.bulk) };
    this.root.nodes = [0];
  }

  split(frame, child) {
    const { name, line, end, firstCell, kind, kinds } = this.stacks;
    const under = (node, sums) => sums[firstCell[end[node]]] - sums[firstCell[node]];
    for (const node of frame.nodes) {
      for (let cell = firstCell[node]; cell < firstCell[node + 1]; cell++) addTo(frame.lineWeights, kinds[kind[cell]].line, this.width[cell]);
      for (let callee = node + 1; callee < end[node]; callee = end[callee]) {
        if (!under(callee, this.sums.bulk)) continue;
        const [below, width] = [child(name[callee]), under(callee, this.sums.width)];
        below.nodes.push(callee);
        below.value += under(callee, this.sums.value);
        below.width += width;
        addTo(frame.lineWeights, line[callee], width);
      }
    }
  }

  mark(frame, isHeld) {
    const { end, firstCell } = this.stacks;
    for (const node of frame.nodes) isHeld.fill(1, firstCell[node], firstCell[end[node]]);
  }
}

// From what was allocated. A frame is a list of cells, each with the node of its stack that it has reached.
class Inverted extends Graph {
  constructor(figures, isWanted) {
    super(figures, isWanted);
    this.root.cells = Array.from(this.bulk.keys()).filter((cell) => this.bulk[cell]);
  }

  split(frame, child) {
    const { name, line, parent, node, kind, kinds } = this.stacks;
    frame.cells.forEach((cell, i) => {
      const caller = frame.parent ? parent[frame.nodes[i]] : node[cell];
      if (!caller) return;
      const above = child(name[caller]);
      above.cells.push(cell);
      above.nodes.push(caller);
      above.value += this.value[cell];
      above.width += this.width[cell];
      addTo(above.lineWeights, frame.parent ? line[frame.nodes[i]] : kinds[kind[cell]].line, this.width[cell]);
    });
    frame.nodes = null;
  }

  mark(frame, isHeld) {
    for (const cell of frame.cells) isHeld[cell] = 1;
  }
}
