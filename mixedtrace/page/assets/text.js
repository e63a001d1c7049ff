// Figures as the terminal reports print them, and elements whose content is always text.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const faint = (text) => element("span", { className: "faint" }, text);
const swatch = (colour) => element("i", { className: "swatch", style: `background: ${colour}` });

// Replaces a container's content. An element with the same `key` as the focused one gets the focus.
function refill(container, children) {
  const key = container.contains(document.activeElement) ? document.activeElement.key : undefined;
  container.replaceChildren(...children);
  if (key === undefined) return;
  const again = Array.from(container.querySelectorAll("*")).find((child) => child.key === key);
  again?.focus({ preventScroll: true });
}

// If it shrank while the reader types or zooms, the page would jump.
const keepHeight = (container) => (container.style.minHeight = `min(${container.offsetHeight}px, var(--tallest))`);

function size(value) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  const decimals = unit === 0 || Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

const amount = (value, unit) => (unit === "bytes" ? size(value) : value.toLocaleString("en"));
const change = (value, unit) => (value > 0 ? "+" : "") + amount(value, unit);
const share = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

function duration(seconds) {
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function pause(seconds) {
  return seconds >= 1 ? duration(seconds) : `${(seconds * 1000).toFixed(seconds < 0.01 ? 2 : seconds < 0.1 ? 1 : 0)} ms`;
}

const momentText = ({ name, time }) => (name ? `${name} (${duration(time)})` : duration(time));

const MOST_LINES = 4;
const LEAST_LINE_SHARE = 0.01;

// Such as `Cart.cs:12,40`, heaviest first. `weights` maps positions in `texts` to amounts.
function linesText(weights, texts) {
  const ranked = Array.from(weights).sort((a, b) => b[1] - a[1]);
  const least = ranked.reduce((sum, [, weight]) => sum + weight, 0) * LEAST_LINE_SHARE;
  const known = ranked.filter(([line, weight], rank) => line && weight && (weight >= least || !rank)).map(([line]) => texts[line]);
  const exact = known.filter((text) => /:\d+$/.test(text));
  if (!exact.length) return known[0] ?? "";
  const files = new Map();
  for (const text of exact.slice(0, MOST_LINES)) {
    const [, file, number] = text.match(/^(.*):(\d+)$/s);
    files.set(file, [...(files.get(file) ?? []), number]);
  }
  return Array.from(files, ([file, numbers]) => `${file}:${numbers}`).join(" ") + (exact.length > MOST_LINES ? ",…" : "");
}
