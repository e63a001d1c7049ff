// One metric's figures under the reader's choice of heap, time and baseline. Arrays are by cell.

const MARGIN_95 = 1.96;

class Figures {
  constructor(stacks, ledger, { heaps, since, at, compare }, metric, unit) {
    Object.assign(this, { stacks, unit });
    // Of metrics that only grow, a range simply shows a part.
    this.isDifferential = compare || (since !== null && /live|confirmed|resident/.test(metric) && ledger.isTimed(metric));
    const isKind = stacks.kinds.map(({ heap }) => heaps.includes(HEAPS[heap]));
    const selected = (values) => values.map((value, cell) => (isKind[stacks.kind[cell]] ? value : 0));
    const less = (values, others) => values.map((value, cell) => value - others[cell]);
    const earlier = since !== null && ledger.isTimed(metric) ? ledger.at(metric, since) : null;
    this.value = selected(earlier ? less(ledger.at(metric, at), earlier) : ledger.at(metric, at));
    this.before = this.isDifferential ? selected(compare ? ledger.baseline(metric) : earlier) : null;
    if (compare) this.value = less(this.value, this.before);
  }

  // Above 0 for the cells that count in any figure, even if they did not change.
  bulk(cell) {
    const before = this.before ? this.before[cell] : 0;
    return Math.abs(before) + Math.abs(before + this.value[cell]);
  }

  variance(cell) {
    return (this.bulk(cell) * this.stacks.kinds[this.stacks.kind[cell]].variance[this.unit]) / 1000;
  }

  // Widths count the gains and the losses of different stacks alike, so that neither hides the other.
  get width() {
    return (this.widths ??= this.isDifferential ? this.netWidths() : this.value.map(Math.abs));
  }

  // A stack's net change is shared among its cells that changed in the same direction.
  netWidths() {
    const { merged, node } = this.stacks;
    const [gains, losses] = [new Float64Array(merged.length), new Float64Array(merged.length)];
    this.value.forEach((value, cell) => ((value > 0 ? gains : losses)[merged[node[cell]]] += Math.abs(value)));
    return this.value.map((value, cell) => {
      const [same, opposite] = (value > 0 ? [gains, losses] : [losses, gains]).map((sums) => sums[merged[node[cell]]]);
      return same > opposite ? (Math.abs(value) * (same - opposite)) / same : 0;
    });
  }

  // Adds up the cells that pass a test.
  sum(isWanted = () => true) {
    const sums = { value: 0, before: 0, width: 0, variance: 0, byHeap: HEAPS.map(() => 0) };
    const { value, before, width, stacks } = this;
    for (let cell = 0; cell < value.length; cell++) {
      if (!this.bulk(cell) || !isWanted(cell)) continue;
      sums.value += value[cell];
      sums.before += before ? before[cell] : 0;
      sums.width += width[cell];
      sums.variance += this.variance(cell);
      sums.byHeap[stacks.kinds[stacks.kind[cell]].heap] += value[cell];
    }
    return sums;
  }

  // A change can be near 0, so its margin is an amount and not a percentage.
  text(value, variance = 0) {
    const margin = Math.floor(MARGIN_95 * Math.sqrt(variance));
    if (this.isDifferential) return change(value, this.unit) + (margin ? ` ±${amount(margin, this.unit)}` : "");
    const percent = Math.abs((100 * margin) / value);
    return amount(value, this.unit) + (margin && value ? ` ±${percent < 0.5 ? "<1" : percent.toFixed(0)}%` : "");
  }
}
