// Every stack of the trace, as stacks.py describes them, and their figures at each stop.

const HEAPS = ["managed", "native", "mapped"];
const MOST_CACHED = 16;

class Stacks {
  static async load(data) {
    const unpackBatch = async ({ rises, calls, nodeSteps, kinds }) => ({
      rises: await unpack(rises),
      calls: await unpack(calls),
      nodes: await unpackSteps(nodeSteps),
      kinds: await unpack(kinds),
    });
    return new Stacks(data, await Promise.all(data.batches.map(unpackBatch)));
  }

  constructor({ names, texts, calls, kinds }, batches) {
    this.names = names.map(([name, category, module, brief, isUsers]) => ({ name, category, module, brief, isUsers }));
    this.texts = texts;
    this.kinds = kinds.map(([heap, site, type, line, via, bytes, count]) => ({ heap, site, type, line, via, variance: { bytes, count } }));
    const nodes = batches.reduce((sum, batch) => sum + batch.calls.length, 1);
    const cells = batches.reduce((sum, batch) => sum + batch.nodes.length, 0);
    // By node. Its descendants are the nodes from it up to `end`.
    for (const key of ["parent", "name", "line", "end"]) this[key] = new Int32Array(nodes);
    // By cell.
    for (const key of ["node", "kind"]) this[key] = new Int32Array(cells);

    let [node, cell] = [0, 0];
    for (const batch of batches) {
      this.node.set(batch.nodes.map((position) => position + node), cell);
      this.kind.set(batch.kinds, cell);
      cell += batch.nodes.length;
      for (let i = 0, parent = 0; i < batch.calls.length; i++, parent = node) {
        for (let rise = batch.rises[i]; rise; rise--) parent = this.parent[parent];
        const call = calls[this.name[parent]][batch.calls[i]];
        this.parent[++node] = parent;
        this.line[node] = call[0];
        this.name[node] = call[1];
      }
    }
    // Cells are in the order of their nodes, so those of a node and its descendants lie together too.
    this.firstCell = new Int32Array(nodes + 1).fill(cells);
    for (node = nodes - 1; node >= 0; node--) {
      this.end[node] ||= node + 1;
      this.end[this.parent[node]] ||= this.end[node];
      while (cell && this.node[cell - 1] >= node) cell--;
      this.firstCell[node] = cell;
    }
  }

  // Innermost first.
  framesOf(cell) {
    const frames = [];
    let line = this.kinds[this.kind[cell]].line;
    for (let node = this.node[cell]; node; line = this.line[node], node = this.parent[node]) frames.push({ name: this.name[node], line });
    return frames;
  }

  // For each node, a number that it shares with the nodes that have the same names from the root on.
  get merged() {
    if (!this.numbers) {
      const known = new Map();
      this.numbers = new Int32Array(this.name.length);
      for (let node = 1; node < this.name.length; node++) {
        const key = this.numbers[this.parent[node]] * this.names.length + this.name[node];
        if (!known.has(key)) known.set(key, node);
        this.numbers[node] = known.get(key);
      }
    }
    return this.numbers;
  }
}

// Each cell's figure in a metric: at a stop, or in the baseline.
class Ledger {
  static async load({ stops, untimed, baseline }, cells) {
    const read = async ({ cellSteps, amounts, metrics }) => ({ cells: await unpackSteps(cellSteps), amounts: await unpack(amounts), metrics });
    return Object.assign(new Ledger(), {
      cells,
      stops: await Promise.all(stops.map(({ changes }) => read(changes))),
      untimed: await read(untimed),
      old: baseline && (await read(baseline.figures)),
      cache: new Map(),
    });
  }

  isTimed(metric) {
    return !this.untimed.metrics.includes(metric);
  }

  at(metric, stop) {
    return this.sum(`${metric} ${stop}`, metric, this.isTimed(metric) ? this.stops.slice(0, stop + 1) : [this.untimed]);
  }

  // At each stop, the sum of the cells that pass a test.
  series(metric, isWanted) {
    let sum = 0;
    return this.stops.map(({ cells, amounts, metrics }) => {
      const column = metrics.indexOf(metric);
      cells.forEach((cell, i) => (sum += isWanted(cell) ? amounts[i * metrics.length + column] : 0));
      return sum;
    });
  }

  baseline(metric) {
    return this.sum(metric, metric, [this.old]);
  }

  sum(key, metric, changes) {
    if (!this.cache.has(key)) {
      const values = new Float64Array(this.cells);
      for (const { cells, amounts, metrics } of changes) {
        const column = metrics.indexOf(metric);
        for (let i = 0; i < cells.length; i++) values[cells[i]] += amounts[i * metrics.length + column];
      }
      if (this.cache.size >= MOST_CACHED) this.cache.delete(this.cache.keys().next().value);
      this.cache.set(key, values);
    }
    return this.cache.get(key);
  }
}
