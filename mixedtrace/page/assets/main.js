// The heading, the findings and the commands' sections, and what ties the page to its address.

function showHeading({ about, runtime, isSnapshot, timeline, resident }) {
  document.title = `${about.process} · mixedtrace`;
  byId("process").textContent = about.process;
  byId("origin").textContent = (runtime ? `.NET ${runtime} · ` : "") + about.trace;
  byId("warnings").append(...about.warnings.map((text) => element("li", {}, text)));
  byId("over-time").hidden = timeline.time.length <= 2; // One moment, as in a merged trace, is no history.
  byId("resident").hidden = !resident.readings.length;
  byId("overview").hidden = byId("over-time").hidden && byId("resident").hidden;
  byId("by").hidden = isSnapshot;
  if (isSnapshot) byId("sites").ariaLabel = byId("sites-title").textContent = "Types";
}

function showFindings({ findings, stops, home }, explorer) {
  byId("findings-moment").textContent = `${findings.length ? "" : "nothing found "}at ${momentText(stops[home])}`;
  for (const { heading, site, evidence, cure, command, stacks } of findings) {
    const link = stacks ? element("button", { className: "link", onclick: () => explorer.showSite(stacks) }, "Show its stacks") : "";
    const text = [element("h3", {}, site), element("p", {}, `${evidence} ${cure}`), element("p", {}, link, element("code", {}, command))];
    byId("findings-list").append(element("li", {}, element("b", {}, heading), element("div", {}, ...text)));
  }
}

// Returns a function that draws its tables.
function addSection({ id, title, remark, paragraphs, tables }, address, isFirst) {
  const heading = (tag, title, remark) => element(tag, {}, title, element("small", {}, remark));
  const section = element("section", { id, ariaLabel: title }, heading("h2", title, remark));
  section.append(...paragraphs.map((text) => element("p", {}, text)));
  document.querySelector("main").insertBefore(section, isFirst ? byId("stacks") : null);
  const shown = tables.map((data, number) => ({ data, table: new Table(address, `${id}${number}`, id) })).filter(({ data }) => data.rows.length);
  for (const { data, table } of shown) section.append(heading("h3", data.title, data.remark), table.element);
  let drawn;
  return () => {
    const choices = String(Array.from(address.choices).filter(([key]) => key.startsWith(id)));
    if (choices !== drawn) for (const { data, table } of shown) table.draw(data);
    drawn = choices;
  };
}

// Returns the sections that a link can open at.
function showNavigation(address) {
  const sections = Array.from(document.querySelectorAll("main [aria-label]:is(section, #overview):not([hidden])"));
  for (const section of sections) {
    const onclick = (event) => {
      event.preventDefault();
      address.set({ section: section.id });
      section.scrollIntoView();
    };
    byId("sections").append(element("a", { href: `#section=${section.id}`, onclick }, section.ariaLabel));
  }
  return sections;
}

async function main() {
  const data = await inflate(byId("data").textContent, "gzip").json();
  const stacks = await Stacks.load(data.stacks);
  const ledger = await Ledger.load(data, stacks.node.length);
  let pending;
  const drawSoon = () => {
    cancelAnimationFrame(pending);
    pending = requestAnimationFrame(draw);
  };
  const address = new Address(drawSoon);
  byId("loading").remove();
  document.querySelector("main").hidden = false;
  showHeading(data);
  const explorer = new Explorer(data, stacks, ledger, address);
  showFindings(data, explorer);
  // A snapshot has no allocation sites, so its holders are what tells most.
  const parts = [() => explorer.draw(), ...data.sections.map((section) => addSection(section, address, data.isSnapshot))];
  const draw = () => parts.forEach((drawPart) => drawPart());
  const sections = showNavigation(address);
  draw();
  addEventListener("resize", drawSoon);
  sections.find(({ id }) => id === address.get("section"))?.scrollIntoView();
}

main().catch((error) => {
  byId("loading")?.replaceChildren(`This browser cannot show the page: ${error}`);
  throw error;
});
