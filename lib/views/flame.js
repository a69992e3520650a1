// Draws the flame graph of flame.html. Names only ever reach the page as text. This file is put
// inside a CDATA section and a script element, so it must spell the end of neither.
"use strict";

const ROW_HEIGHT = 20;
const FONT = "12px system-ui, sans-serif";
const MIN_BOX_WIDTH = 0.5;
const MIN_LABEL_WIDTH = 28;
const NUMBERS_PER_NODE = 4;
const NUMBERS_PER_CHANGE = 3;

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const scroller = element("scroller");
const canvas = element("graph");
const pen = canvas.getContext("2d");
const darkMode = matchMedia("(prefers-color-scheme: dark)");

// Nodes are numbered depth first, so a subtree is a range of numbers and a row is sorted by start.
const count = data.nodes.length / NUMBERS_PER_NODE;
const nameId = (node) => data.nodes[node * NUMBERS_PER_NODE];
const depthOf = (node) => data.nodes[node * NUMBERS_PER_NODE + 1];
const totalOf = (node) => data.nodes[node * NUMBERS_PER_NODE + 2];
const selfOf = (node) => data.nodes[node * NUMBERS_PER_NODE + 3];
const nameOf = (node) => data.names[nameId(node)];
// Only with a baseline: each side's percentage, and a heat from -1 to 1.
const baseOf = (node) => data.changes[node * NUMBERS_PER_CHANGE];
const testOf = (node) => data.changes[node * NUMBERS_PER_CHANGE + 1];
const heatOf = (node) => data.changes[node * NUMBERS_PER_CHANGE + 2];
const { starts, parents, subtreeEnds, rows } = layOut();

const view = { zoom: 0, selected: 0, hovered: null, matchingNames: null, matches: [] };

function layOut() {
  const layout = {
    starts: new Float64Array(count),
    parents: new Int32Array(count),
    subtreeEnds: new Int32Array(count),
    rows: [[0]],
  };
  const nextStarts = [0, 0];
  for (let node = 1; node < count; node++) {
    const depth = depthOf(node);
    layout.parents[node] = layout.rows[depth - 1].at(-1);
    layout.starts[node] = nextStarts[depth + 1] = nextStarts[depth];
    nextStarts[depth] += totalOf(node);
    (layout.rows[depth] ??= []).push(node);
  }
  for (let node = count - 1; node >= 0; node--) {
    const parent = layout.parents[node];
    layout.subtreeEnds[node] ||= node + 1;
    layout.subtreeEnds[parent] ||= layout.subtreeEnds[node];
  }
  return layout;
}

/** The first index of `nodes` for which `isPast` holds; it must hold for all later ones. */
function firstIndex(nodes, isPast) {
  let low = 0;
  let high = nodes.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(nodes[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

const contains = (outer, node) => outer <= node && node < subtreeEnds[outer];

/** The range of a row's indices that the zoom shows: one ancestor, or descendants. */
function shownRange(depth) {
  const row = rows[depth] ?? [];
  const first = firstIndex(row, (node) => subtreeEnds[node] > view.zoom);
  return [first, firstIndex(row, (node) => node >= subtreeEnds[view.zoom])];
}

function boxOf(node, width) {
  if (contains(node, view.zoom)) return { x: 0, width };
  const scale = width / totalOf(view.zoom);
  return { x: (starts[node] - starts[view.zoom]) * scale, width: totalOf(node) * scale };
}

function nodeAt(event) {
  const depth = Math.floor((event.offsetY + scroller.scrollTop) / ROW_HEIGHT);
  const shown = rows[depth]?.slice(...shownRange(depth)) ?? [];
  const box = (node) => boxOf(node, canvas.clientWidth);
  const node = shown[firstIndex(shown, (other) => box(other).x > event.offsetX) - 1];
  return node !== undefined && event.offsetX < box(node).x + box(node).width ? node : null;
}

const characterWidths = new Map();

function widthOf(character) {
  if (!characterWidths.has(character)) {
    characterWidths.set(character, pen.measureText(character).width);
  }
  return characterWidths.get(character);
}

/** How many of `characters` fit into `room`. */
function fitting(characters, room) {
  const index = characters.findIndex((character) => (room -= widthOf(character)) < 0);
  return index < 0 ? characters.length : index;
}

/** The name, else without its module, else without arguments too, else cut in the middle. */
function labelFor(name, room) {
  const withoutModule = name.replace(/^[^(<!]+!(?=[^?])/, "");
  let characters;
  for (const label of [name, withoutModule, withoutModule.replace(/(?<=\w|>)\([^()]*\)/g, "")]) {
    characters = Array.from(label);
    if (fitting(characters, room) === characters.length) return label;
  }
  room -= widthOf("…");
  const head = fitting(characters, room * 0.3);
  const tail = fitting([...characters].reverse(), room * 0.7);
  return `${characters.slice(0, head).join("")}…${characters.slice(characters.length - tail).join("")}`;
}

function colourOfHeat(heat) {
  const hue = heat > 0 ? 28 : 212;
  const strength = Math.abs(heat);
  return darkMode.matches
    ? `hsl(${hue} ${80 * strength}% ${29 + 9 * strength}%)`
    : `hsl(${hue} ${95 * strength}% ${84 - 19 * strength}%)`;
}

function colourOf(node) {
  const id = nameId(node);
  const greyed = view.matchingNames && !view.matchingNames[id];
  const hue = data.hues[id];
  const shade = (data.names[id].length % 3) * 2;
  if (greyed) return darkMode.matches ? "hsl(220 8% 23%)" : "hsl(220 10% 91%)";
  if (data.changes) return colourOfHeat(heatOf(node));
  if (hue < 0) {
    if (view.matchingNames) return darkMode.matches ? "hsl(320 45% 40%)" : "hsl(320 80% 80%)";
    return darkMode.matches ? "hsl(220 8% 34%)" : "hsl(220 10% 82%)";
  }
  const saturation = hue < 90 ? 88 : 52;
  return darkMode.matches
    ? `hsl(${hue} ${saturation * 0.7}% ${29 + shade}%)`
    : `hsl(${hue} ${saturation}% ${72 + shade}%)`;
}

function drawBox(node, box, y, ink) {
  pen.globalAlpha = node !== view.zoom && contains(node, view.zoom) ? 0.5 : 1;
  pen.fillStyle = colourOf(node);
  pen.fillRect(box.x, y, box.width > 2 ? box.width - 1 : box.width, ROW_HEIGHT - 1);
  pen.fillStyle = pen.strokeStyle = ink;
  if (box.width >= MIN_LABEL_WIDTH) {
    pen.fillText(labelFor(nameOf(node), box.width - 10), box.x + 5, y + ROW_HEIGHT / 2);
  }
  if (node === (view.hovered ?? view.selected) && node !== view.zoom) {
    pen.strokeRect(box.x + 0.5, y + 0.5, Math.max(box.width - 2, 1), ROW_HEIGHT - 2);
  }
}

/** Draws the rows in sight, at the screen's resolution. */
function draw() {
  const { clientWidth: width, clientHeight: height, scrollTop } = scroller;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = FONT;
  pen.textBaseline = "middle";
  const ink = getComputedStyle(scroller).color;

  const lastDepth = Math.min((scrollTop + height) / ROW_HEIGHT, rows.length - 1);
  for (let depth = Math.floor(scrollTop / ROW_HEIGHT); depth <= lastDepth; depth++) {
    const [first, end] = shownRange(depth);
    for (let index = first; index < end; index++) {
      const node = rows[depth][index];
      const box = boxOf(node, width);
      if (box.width >= MIN_BOX_WIDTH) drawBox(node, box, depth * ROW_HEIGHT - scrollTop, ink);
    }
  }
}

function describe(cost) {
  const amount = cost.toLocaleString("en", { maximumFractionDigits: cost < 1 ? 3 : 1 });
  return `${amount} ${data.unit} (${((100 * cost) / totalOf(0) || 0).toFixed(2)}%)`;
}

function describeChange(nodes) {
  const [base, test] = [baseOf, testOf].map((of) => nodes.reduce((sum, node) => sum + of(node), 0));
  const points = Number((test - base).toFixed(2));
  const signed = `${points < 0 ? "" : "+"}${points.toFixed(2)} points`;
  const fate = base === 0 ? ", new" : test === 0 ? ", vanished" : "";
  return `${base.toFixed(2)}% in base, ${test.toFixed(2)}% in test: ${signed}${fate}`;
}

function refresh() {
  const node = view.hovered ?? view.selected;
  element("name").textContent = nameOf(node);
  element("costs").textContent = data.changes
    ? describeChange([node])
    : `Total ${describe(totalOf(node))}, self ${describe(selfOf(node))}`;
  element("reset").disabled = view.zoom === 0;
  canvas.style.cursor = view.hovered === null ? "" : "pointer";
  draw();
}

function select(node) {
  if (node === undefined) return;
  if (!contains(view.zoom, node) && !contains(node, view.zoom)) zoomTo(0);
  view.selected = node;
  view.hovered = null;
  const y = depthOf(node) * ROW_HEIGHT;
  const lowest = y + ROW_HEIGHT - scroller.clientHeight;
  scroller.scrollTop = Math.min(y, Math.max(lowest, scroller.scrollTop));
  refresh();
}

function setZoom(node) {
  view.zoom = node;
  let deepest = 0;
  for (let inner = node; inner < subtreeEnds[node]; inner++) {
    deepest = Math.max(deepest, depthOf(inner));
  }
  element("extent").style.height = `${(deepest + 2) * ROW_HEIGHT}px`;
  select(node);
}

/** The address holds the view, so that Back undoes a zoom and a link keeps it. */
function address() {
  return `#${new URLSearchParams({ v: 1, zoom: view.zoom, search: element("search").value })}`;
}

function zoomTo(node) {
  if (node === null || node === view.zoom || totalOf(node) === 0) return;
  setZoom(node);
  location.hash = address();
}

function matcherFor(text) {
  const expression = /^\/(.+)\/$/.exec(text);
  if (!expression) return (name) => name.toLowerCase().includes(text.toLowerCase());
  const pattern = new RegExp(expression[1], "i");
  return (name) => pattern.test(name);
}

/** Finds the outermost matches, so that nested ones count once. */
function search() {
  const text = element("search").value;
  const status = element("matched");
  view.matchingNames = null;
  view.matches = [];
  status.textContent = status.className = "";
  if (!text) return;
  try {
    view.matchingNames = data.names.map(matcherFor(text));
  } catch (error) {
    status.textContent = error.message;
    status.className = "bad";
    return;
  }
  view.matchingNames[nameId(0)] = false;
  for (let node = 1; node < count; ) {
    const matches = view.matchingNames[nameId(node)];
    if (matches) view.matches.push(node);
    node = matches ? subtreeEnds[node] : node + 1;
  }
  const cost = view.matches.reduce((sum, node) => sum + totalOf(node), 0);
  const matched = data.changes ? describeChange(view.matches) : describe(cost);
  status.textContent = view.matches.length ? `Matched ${matched}` : "No match";
}

function stepThroughMatches(forward) {
  const { matches, selected } = view;
  const later = firstIndex(matches, (node) => (forward ? node > selected : node >= selected));
  select(forward ? (matches[later] ?? matches[0]) : matches.at(later - 1));
}

function stepSideways(step) {
  const depth = depthOf(view.selected);
  const [first, end] = shownRange(depth);
  const index = firstIndex(rows[depth], (node) => node >= view.selected) + step;
  if (first <= index && index < end) select(rows[depth][index]);
}

function stepDown() {
  const depth = depthOf(view.selected) + 1;
  const child = depth <= depthOf(view.zoom) ? rows[depth][shownRange(depth)[0]] : view.selected + 1;
  if (contains(view.selected, child)) select(child);
}

function readAddress() {
  if (location.hash === address()) return;
  const saved = new URLSearchParams(location.hash.slice(1));
  const zoom = Number(saved.get("zoom"));
  element("search").value = saved.get("search") ?? "";
  search();
  setZoom(Number.isInteger(zoom) && totalOf(zoom) > 0 ? zoom : 0);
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
  ArrowUp: () => select(parents[view.selected]),
  ArrowDown: stepDown,
  ArrowLeft: () => stepSideways(-1),
  ArrowRight: () => stepSideways(1),
  Enter: () => zoomTo(view.selected),
  Escape: () => (view.zoom ? zoomTo(0) : setSearch("")),
  "/": () => element("search").focus(),
  n: () => stepThroughMatches(true),
  N: () => stepThroughMatches(false),
  "?": toggleHelp,
};

const searchKeys = {
  Enter() {
    scroller.focus();
    stepThroughMatches(true);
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
  action();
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
  element("empty").hidden = totalOf(0) > 0;
  element("extent").hidden = totalOf(0) === 0;
  element("warnings").hidden = data.warnings.length === 0;
  for (const warning of data.warnings) {
    const item = document.createElementNS(scroller.namespaceURI, "li");
    item.textContent = `Warning: ${warning}`;
    element("warnings").append(item);
  }
  setZoom(0);
  readAddress();

  canvas.addEventListener("click", (event) => zoomTo(nodeAt(event)));
  canvas.addEventListener("mousemove", (event) => hover(nodeAt(event)));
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
