// Finds names and lines. It sees every stack, so its totals are exact.

const MOST_FOLLOWED = 2000; // Of the matching stacks, the largest, by which the next match is found.

const escapeExpression = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

function caseFlag(pattern) {
  const letters = pattern.replace(/\\./g, ""); // The capital in `\W` is not a letter to find.
  return letters === letters.toLowerCase() ? "i" : "";
}

// The rule of query/patterns.py: plain text or a regular expression, in either case if it has no capital.
function matcher(typed) {
  const pattern = typed.trim() || typed;
  const parts = pattern.split(/(?<=[[<( ])(?=[\p{L}\p{N}_])/u).map(escapeExpression);
  const expressions = [new RegExp(parts.join("(?:[^ .,<>()[\\]]+\\.)*"), caseFlag(pattern))];
  try {
    // Read as an expression, a type such as [Order] would be a set of characters, which matches nearly any name.
    if (!/^\[([^[\]]|\[[,*]*\])*\]$/.test(pattern)) expressions.push(new RegExp(pattern, caseFlag(pattern)));
  } catch {
    // It is only text, then.
  }
  return (name) => expressions.some((expression) => expression.test(name));
}

class Search {
  // A file's whole name, as in `Cart.cs` or `Cart.cs:12`, finds the stacks that pass through it.
  constructor(stacks, pattern) {
    const matches = matcher(pattern);
    const place = new RegExp(`^(?=.*:\\d)${escapeExpression(pattern.trim())}(?=[:, ]|$)`, caseFlag(pattern));
    this.stacks = stacks;
    this.isName = stacks.names.map(({ name }, number) => number > 0 && matches(name));
    this.isLine = stacks.texts.map((text) => place.test(text));
    const { name, line, parent, node, kind, kinds } = stacks;
    const covered = new Uint8Array(name.length);
    for (let n = 1; n < name.length; n++) covered[n] = covered[parent[n]] || this.isName[name[n]] || this.isLine[line[n]];
    const isKind = kinds.map(({ type, line }) => this.isName[type] || this.isLine[line]);
    this.isCell = Uint8Array.from(node, (last, cell) => covered[last] || isKind[kind[cell]]);
  }

  matches(frame) {
    return this.isName[frame.name] || Array.from(frame.lines).some(([line, weight]) => weight && this.isLine[line]);
  }

  // The paths of names from a graph's root to the nearest matches, largest first.
  paths(width, inverted) {
    const cells = Array.from(width.keys()).filter((cell) => width[cell] && this.isCell[cell]);
    const weights = new Map();
    for (const cell of cells.sort((a, b) => width[b] - width[a]).slice(0, MOST_FOLLOWED)) {
      const frames = inverted ? this.stacks.framesOf(cell) : this.stacks.framesOf(cell).reverse();
      const last = frames.findIndex(({ name, line }) => this.isName[name] || this.isLine[line]);
      const path = frames.slice(0, last < 0 ? undefined : last + 1).map(({ name }) => name).join(".");
      weights.set(path, (weights.get(path) ?? 0) + width[cell]);
    }
    return Array.from(weights).sort((a, b) => b[1] - a[1]).map(([path]) => path);
  }
}
