// The parts of RSS, from the reading that is nearest to the chosen moment.

const PART_COLOURS = {
  gc_live: "#2fa862",
  gc_finalizing: "#7a9a3b",
  gc_unseen: "#1c6b3e",
  gc_held: "#a9dfb8",
  malloc_live: "#ee9322",
  malloc_unseen: "#a35f0c",
  malloc_held: "#fbd7a3",
  runtime: "#8792a5",
  handles: "#56607a",
  stacks: "#e2739b",
  files: "#9cc9f7",
  other_mapped: "#3f97e0",
  tracer: "#b69af0",
  unexplained: "#d5d9e0",
};

function showResident({ meanings, readings }, time) {
  if (!readings.length) return;
  const reading = readings[nearestMoment(readings, time)];
  const parts = Object.entries(reading.parts).filter(([, bytes]) => bytes);
  const rss = parts.reduce((sum, [, bytes]) => sum + bytes, 0);
  const colour = (name) => PART_COLOURS[name] ?? "#b0a58f";
  const title = (name, bytes) => `${meanings[name]}: ${share(bytes, rss)}; mixedtrace rss calls it ${name}`;
  byId("resident-total").textContent = `${size(rss)} at ${momentText(reading)}`;
  byId("resident-bar").replaceChildren(
    ...parts.map(([name, bytes]) => element("span", { title: title(name, bytes), style: `flex: ${bytes}; background: ${colour(name)}` })),
  );
  byId("resident-parts").replaceChildren(
    ...parts.map(([name, bytes]) =>
      element("div", { title: title(name, bytes) }, swatch(colour(name)), `${meanings[name]} `, element("b", {}, size(bytes))),
    ),
  );
}
