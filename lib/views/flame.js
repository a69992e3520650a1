// The page of flame.html, around flame_canvas.js. Names only ever reach it as text. This file is
// put inside a CDATA section and a script element, so it must spell the end of neither.
/* global FlameCanvas, FlameTree, describeChange, searchPattern */

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const scroller = element("scroller");
const canvas = element("graph");
const darkMode = matchMedia("(prefers-color-scheme: dark)");
const tree = new FlameTree(data);
const view = new FlameCanvas(scroller, canvas, tree);

function draw() {
  view.dark = darkMode.matches;
  view.draw();
}

function describe(cost) {
  const amount = cost.toLocaleString("en", { maximumFractionDigits: cost < 1 ? 3 : 1 });
  return `${amount} ${data.unit} (${((100 * cost) / tree.total(0) || 0).toFixed(2)}%)`;
}

function refresh() {
  const node = view.hovered ?? view.selected;
  element("name").textContent = tree.name(node);
  element("costs").textContent = data.changes
    ? describeChange(tree.base(node), tree.test(node))
    : `Total ${describe(tree.total(node))}, self ${describe(tree.self(node))}`;
  element("reset").disabled = view.zoom === 0;
  canvas.style.cursor = view.hovered === null ? "" : "pointer";
  draw();
}

function walk(key) {
  const node = view.nodeForKey(key);
  if (node === undefined) return;
  if (!view.isInZoom(node)) zoomTo(0);
  view.select(node);
  refresh();
}

function setZoom(node) {
  view.setZoom(node);
  refresh();
}

/** The address holds the view, so that Back undoes a zoom and a link keeps it. */
function address() {
  return `#${new URLSearchParams({ v: 1, zoom: view.zoom, search: element("search").value })}`;
}

function zoomTo(node) {
  if (node === null || node === view.zoom || tree.total(node) === 0) return;
  setZoom(node);
  location.hash = address();
}

function search() {
  const text = element("search").value;
  const status = element("matched");
  view.matches = null;
  status.textContent = status.className = "";
  if (!text) return;
  try {
    view.matches = tree.search(searchPattern(text));
  } catch (error) {
    status.textContent = error.message;
    status.className = "bad";
    return;
  }
  const { total, base, test } = tree.cost(view.matches.nodes);
  const matched = data.changes ? describeChange(base, test) : describe(total);
  status.textContent = view.matches.nodes.length ? `Matched ${matched}` : "No match";
}

function readAddress() {
  if (location.hash === address()) return;
  const saved = new URLSearchParams(location.hash.slice(1));
  const zoom = Number(saved.get("zoom"));
  element("search").value = saved.get("search") ?? "";
  search();
  setZoom(Number.isInteger(zoom) && tree.total(zoom) > 0 ? zoom : 0);
}

function setSearch(text) {
  element("search").value = text;
  search();
  location.replace(address());
  refresh();
}

function toggleHelp() {
  element("help").hidden = !element("help").hidden;
}

const graphKeys = {
  ArrowUp: walk,
  ArrowDown: walk,
  ArrowLeft: walk,
  ArrowRight: walk,
  n: walk,
  N: walk,
  Enter: () => zoomTo(view.selected),
  Escape: () => (view.zoom ? zoomTo(0) : setSearch("")),
  "/": () => element("search").focus(),
  "?": toggleHelp,
};

const searchKeys = {
  Enter() {
    scroller.focus();
    walk("n");
  },
  Escape() {
    scroller.focus();
    setSearch("");
  },
};

function onKey(event) {
  const pressesButton = event.key === "Enter" && event.target.localName === "button";
  const action = (event.target === element("search") ? searchKeys : graphKeys)[event.key];
  if (!action || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(event.key);
}

function hover(node) {
  if (node === view.hovered) return;
  view.hovered = node;
  refresh();
}

/** In an SVG file, the page takes the place of the still picture. */
function replaceStillPicture() {
  element("still").remove();
  element("live").removeAttribute("display");
  document.documentElement.setAttribute("width", "100%");
  document.documentElement.setAttribute("height", "100%");
}

function start() {
  if (element("still")) replaceStillPicture();
  element("title").textContent = data.title;
  element("summary").textContent = data.summary;
  element("legend").hidden = !data.changes;
  element("palette").hidden = Boolean(data.changes);
  element("empty").hidden = tree.total(0) > 0;
  element("extent").hidden = tree.total(0) === 0;
  element("warnings").hidden = data.warnings.length === 0;
  for (const warning of data.warnings) {
    const item = document.createElementNS(scroller.namespaceURI, "li");
    item.textContent = `Warning: ${warning}`;
    element("warnings").append(item);
  }
  setZoom(0);
  readAddress();

  canvas.addEventListener("click", (event) => zoomTo(view.nodeAt(event)));
  canvas.addEventListener("mousemove", (event) => hover(view.nodeAt(event)));
  canvas.addEventListener("mouseleave", () => hover(null));
  scroller.addEventListener("scroll", draw);
  darkMode.addEventListener("change", draw);
  new ResizeObserver(draw).observe(scroller);
  element("search").addEventListener("input", (event) => setSearch(event.target.value));
  element("reset").addEventListener("click", () => zoomTo(0));
  element("keys").addEventListener("click", toggleHelp);
  addEventListener("keydown", onKey);
  addEventListener("hashchange", readAddress);
}

start();
