// One graph of the page's data, which graphs.py describes, and its figures under the user's choices.

const HEAPS = ["managed", "native", "mapped"];

class Stacks {
  constructor(data, symbols, stops) {
    this.data = data;
    this.stops = stops;
    this.parent = d3.cumsum(data.parentSteps);
    this.cells = d3.cumsum(data.cellSteps);
    this.symbols = data.symbol.map((number) => symbols[number]);
    this.children = this.symbols.map(() => []);
    for (let row = 1; row < this.parent.length; row++) this.children[this.parent[row]].push(row);
  }

  // Each cell's value at one of the timeline's stops.
  at(metric, stop) {
    const { placeSteps, amounts } = this.data.changes[metric];
    const values = new Float64Array(this.cells.length);
    for (let i = 0, place = 0; i < amounts.length; i++) {
      place += placeSteps[i];
      if (place % this.stops <= stop) values[Math.floor(place / this.stops)] += amounts[i];
    }
    return values;
  }

  // A row's width counts gains and losses alike, so that neither hides the other.
  measure(heaps, after, before) {
    const own = this.byRow(heaps, (cell) => after[cell] - (before?.[cell] ?? 0));
    return {
      own,
      total: this.accumulate(own),
      width: this.accumulate(own.map(Math.abs)),
      before: before && this.accumulate(this.byRow(heaps, (cell) => before[cell])),
    };
  }

  byRow(heaps, value) {
    const wanted = HEAPS.map((heap) => heaps.includes(heap));
    const sums = new Float64Array(this.parent.length);
    this.cells.forEach((key, cell) => {
      if (wanted[key % HEAPS.length]) sums[Math.floor(key / HEAPS.length)] += value(cell);
    });
    return sums;
  }

  accumulate(own) {
    const total = own.slice();
    for (let row = total.length - 1; row > 0; row--) total[this.parent[row]] += total[row];
    return total;
  }

  // The rows that match, and those of them with no match above: adding only these counts recursion once.
  search(pattern) {
    const matches = matcher(pattern);
    const found = new Set(Array.from(new Set(this.symbols.slice(1))).filter(({ name }) => matches(name)));
    const isMatch = this.symbols.map((symbol) => found.has(symbol));
    const covered = [false];
    for (let row = 1; row < isMatch.length; row++) covered[row] = isMatch[row] || covered[this.parent[row]];
    return { isMatch, outermost: d3.range(isMatch.length).filter((row) => isMatch[row] && !covered[this.parent[row]]) };
  }
}
