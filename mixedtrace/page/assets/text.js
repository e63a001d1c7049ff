// Figures as the terminal reports print them, and elements whose content is always text.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const swatch = (colour) => element("i", { className: "swatch", style: `background: ${colour}` });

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

const momentText = ({ name, time }) => (name ? `${name} (${duration(time)})` : duration(time));

// The rule of query/patterns.py: plain text or a regular expression, in either case if it has no capital.
function matcher(pattern) {
  const letters = pattern.replace(/\\./g, "");
  const anyCase = letters === letters.toLowerCase();
  let expression = null;
  try {
    // Read as an expression, a type such as [Order] would be a set of characters, which matches nearly any name.
    if (!/^\[([^[\]]|\[[,*]*\])*\]$/.test(pattern)) expression = new RegExp(pattern, anyCase ? "i" : "");
  } catch {
    // It is only text, then.
  }
  const fold = (text) => (anyCase ? text.toLowerCase() : text);
  return (name) => fold(name).includes(fold(pattern)) || Boolean(expression?.test(name));
}
