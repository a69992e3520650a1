// The flame graph on a canvas, for the console and for the page that `flame` writes. That page
// holds this file up to its last statement, inside a CDATA section and a script element, so it must
// spell the end of neither, and import nothing.

/**
 * What `flame --format json` gives.
 * @typedef {object} FlameData
 * @property {string[]} names
 * @property {number[]} hues by name; -1 for grey
 * @property {number[]} nodes name, depth, total and self of each node, depth first
 * @property {number[]} [changes] with a baseline, each node's percent in base and test, and heat
 * @property {number} other the name of the nodes that stand for pruned ones; -1 without any
 * @property {string} unit
 */

/** @typedef {{ total: number, base?: number, test?: number }} Cost */
/** @typedef {{ names: boolean[], nodes: number[] }} Matches */

const ROW_HEIGHT = 20;
const FONT_SIZE = 11.5;
const MIN_BOX_WIDTH = 0.5;
const MIN_LABEL_WIDTH = 36;
const MIN_ROOM_FOR_CLASS = 120;
const NUMBERS_PER_NODE = 4;
const NUMBERS_PER_CHANGE = 3;

/** @type {(numbers: ArrayLike<number>, index: number) => number} */
const at = (numbers, index) => numbers[index] ?? 0;

/**
 * The first index of `nodes` for which `isPast` holds; it must hold for all later ones.
 * @param {number[]} nodes
 * @param {(node: number) => boolean} isPast
 */
function firstIndex(nodes, isPast) {
  let low = 0;
  let high = nodes.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(at(nodes, middle))) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Nodes are numbered depth first, so a subtree is a range of numbers and a row is sorted. */
class FlameTree {
  /** @param {FlameData} data */
  constructor(data) {
    /** @type {FlameData} */
    this.data = data;
    this.count = data.nodes.length / NUMBERS_PER_NODE;
    this.starts = new Float64Array(this.count);
    this.parents = new Int32Array(this.count);
    this.ends = new Int32Array(this.count);
    this.rows = [[0]];
    const nextStarts = [0, 0];
    for (let node = 1; node < this.count; node++) {
      const depth = this.depth(node);
      this.parents[node] = this.rows[depth - 1]?.at(-1) ?? 0;
      this.starts[node] = nextStarts[depth + 1] = at(nextStarts, depth);
      nextStarts[depth] = this.start(node) + this.total(node);
      (this.rows[depth] ??= []).push(node);
    }
    for (let node = this.count - 1; node >= 0; node--) {
      this.ends[node] ||= node + 1;
      this.ends[this.parent(node)] ||= this.end(node);
    }
  }

  /** @param {number} node */
  nameId = (node) => at(this.data.nodes, node * NUMBERS_PER_NODE);
  /** @param {number} node */
  name = (node) => this.data.names[this.nameId(node)] ?? "";
  /** @param {number} node */
  depth = (node) => at(this.data.nodes, node * NUMBERS_PER_NODE + 1);
  /** @param {number} node */
  total = (node) => at(this.data.nodes, node * NUMBERS_PER_NODE + 2);
  /** @param {number} node */
  self = (node) => at(this.data.nodes, node * NUMBERS_PER_NODE + 3);
  /** @param {number} node */
  base = (node) => this.data.changes?.[node * NUMBERS_PER_CHANGE] ?? 0;
  /** @param {number} node */
  test = (node) => this.data.changes?.[node * NUMBERS_PER_CHANGE + 1] ?? 0;
  /** @param {number} node */
  heat = (node) => this.data.changes?.[node * NUMBERS_PER_CHANGE + 2] ?? 0;
  /** @param {number} node */
  start = (node) => at(this.starts, node);
  /** @param {number} node */
  parent = (node) => at(this.parents, node);
  /** The first node past the subtree. @param {number} node */
  end = (node) => at(this.ends, node);
  /** @param {number} node */
  isOther = (node) => this.nameId(node) === this.data.other;
  /** @type {(outer: number, node: number) => boolean} */
  contains = (outer, node) => outer <= node && node < this.end(outer);

  /** @param {number} node */
  children(node) {
    const children = [];
    for (let child = node + 1; child < this.end(node); child = this.end(child)) {
      children.push(child);
    }
    return children;
  }

  /** @type {(nodes: number[]) => Cost} */
  cost = (nodes) => {
    /** @param {(node: number) => number} of */
    const sum = (of) => nodes.reduce((total, node) => total + of(node), 0);
    const sides = this.data.changes ? { base: sum(this.base), test: sum(this.test) } : {};
    return { total: sum(this.total), ...sides };
  };

  /**
   * Finds the outermost matches, so that nested ones count once.
   * @param {RegExp} pattern
   * @returns {Matches}
   */
  search(pattern) {
    const names = this.data.names.map((name, id) => id !== this.data.other && pattern.test(name));
    names[this.nameId(0)] = false;
    const nodes = [];
    for (let node = 1; node < this.count; ) {
      const matches = names[this.nameId(node)];
      if (matches) nodes.push(node);
      node = matches ? this.end(node) : node + 1;
    }
    return { names, nodes };
  }
}

/** @param {string} text */
const escapePattern = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** Text, or a /regex/, in any case. Throws for a bad expression. @param {string} text */
const searchPattern = (text) => new RegExp(/^\/(.+)\/$/.exec(text)?.[1] ?? escapePattern(text), "i");

/** @type {(base: number, test: number) => string} */
function describeChange(base, test) {
  const points = Number((test - base).toFixed(2));
  const signed = `${points < 0 ? "" : "+"}${points.toFixed(2)} points`;
  const fate = base === test ? "" : base === 0 ? ", new" : test === 0 ? ", vanished" : "";
  return `${base.toFixed(2)}% in base, ${test.toFixed(2)}% in test: ${signed}${fate}`;
}

/** @type {(heat: number, dark: boolean) => string} */
function colourOfHeat(heat, dark) {
  const hue = heat > 0 ? 28 : 212;
  const strength = Math.abs(heat);
  return dark
    ? `hsl(${hue} ${80 * strength}% ${29 + 9 * strength}%)`
    : `hsl(${hue} ${95 * strength}% ${84 - 19 * strength}%)`;
}

/** @type {(hue: number, shade: number, dark: boolean) => string} */
function colourOfHue(hue, shade, dark) {
  if (hue < 0) return dark ? "hsl(220 8% 34%)" : "hsl(220 10% 82%)";
  const saturation = hue < 90 ? 88 : 52;
  return dark
    ? `hsl(${hue} ${saturation * 0.7}% ${29 + shade}%)`
    : `hsl(${hue} ${saturation}% ${72 + shade}%)`;
}

/**
 * The name, then without its module, without arguments too, and with ever fewer qualifiers.
 * @param {string} name
 * @param {number} room
 */
function* formsOf(name, room) {
  yield name;
  const withoutModule = name.replace(/^[^(<!]+!(?=[^?])/, "");
  yield withoutModule;
  const withoutArguments = withoutModule.replace(/(?<=\w|>)\([^()]*\)/g, "");
  yield withoutArguments;
  if (withoutArguments.includes("!")) return; // what has no name is known by its module
  // Type arguments with dots in them go; a simple one often says which async method this is.
  const parts = withoutArguments.replace(/(?<=\w)<[^<>.]*\.[^<>]*>/g, "").split(/(?<=[\w>])\.(?=[A-Z<.])/);
  if (parts.length > 2) yield parts.slice(-2).join(".");
  if (parts.length > 1 && room < MIN_ROOM_FOR_CLASS) yield parts.at(-1) ?? "";
}

/** Shortens names to fit, measuring each character once. */
class Labeller {
  /** @type {Map<string, number>} */
  #widths = new Map();

  /** @param {CanvasRenderingContext2D} pen */
  constructor(pen) {
    this.pen = pen;
  }

  /** @param {string} character */
  #widthOf(character) {
    let width = this.#widths.get(character);
    if (width === undefined) {
      width = this.pen.measureText(character).width;
      this.#widths.set(character, width);
    }
    return width;
  }

  /**
   * @param {string[]} characters
   * @param {number} room
   */
  #fitting(characters, room) {
    const index = characters.findIndex((character) => (room -= this.#widthOf(character)) < 0);
    return index < 0 ? characters.length : index;
  }

  /**
   * The first of the name's shorter forms that fits, else the last one cut in the middle.
   * @param {string} name
   * @param {number} room
   */
  label(name, room) {
    /** @type {string[]} */
    let characters = [];
    for (const label of formsOf(name, room)) {
      characters = Array.from(label);
      if (this.#fitting(characters, room) === characters.length) return label;
    }
    room -= this.#widthOf("…");
    const head = characters.slice(0, this.#fitting(characters, room * 0.5));
    const tail = this.#fitting([...characters].reverse(), room * 0.5);
    return `${head.join("")}…${characters.slice(characters.length - tail).join("")}`;
  }
}

/**
 * Draws a tree, and finds nodes by position and by key. The canvas sticks to the top of an element
 * that is as tall as the graph, inside one that scrolls. Its owner sets the fields, then draws.
 */
class FlameCanvas {
  zoom = 0;
  selected = 0;
  /** @type {number | null} */
  hovered = null;
  /** @type {Matches | null} */
  matches = null;
  dark = false;
  /** The depth of the first row. */
  firstDepth = 0;

  /**
   * @param {HTMLElement} scroller
   * @param {HTMLCanvasElement} canvas
   * @param {FlameTree} tree
   */
  constructor(scroller, canvas, tree) {
    this.scroller = scroller;
    this.canvas = canvas;
    this.tree = tree;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.labeller = new Labeller(this.pen);
  }

  /** The nodes of a row that the zoom shows: one ancestor, or descendants. @param {number} depth */
  #shown(depth) {
    const { tree, zoom } = this;
    const row = tree.rows[depth] ?? [];
    const first = firstIndex(row, (node) => tree.end(node) > zoom);
    const end = firstIndex(row, (node) => node >= tree.end(zoom));
    return row.slice(first, end);
  }

  /**
   * @param {number} node
   * @param {number} width
   */
  #boxOf(node, width) {
    const { tree, zoom } = this;
    if (tree.contains(node, zoom)) return { x: 0, width };
    const scale = width / tree.total(zoom);
    return { x: (tree.start(node) - tree.start(zoom)) * scale, width: tree.total(node) * scale };
  }

  /** @param {number} node */
  #topOf(node) {
    return (this.tree.depth(node) - this.firstDepth) * ROW_HEIGHT;
  }

  /** Just under the node, in the window's coordinates. @param {number} node */
  placeOf(node) {
    const { left, top, width } = this.canvas.getBoundingClientRect();
    const y = top + this.#topOf(node) + ROW_HEIGHT - this.scroller.scrollTop;
    return { x: left + this.#boxOf(node, width).x, y };
  }

  /** @param {MouseEvent} event */
  nodeAt({ offsetX, offsetY }) {
    const row = Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT);
    const shown = this.#shown(this.firstDepth + row);
    const width = this.canvas.clientWidth;
    const node = shown[firstIndex(shown, (other) => this.#boxOf(other, width).x > offsetX) - 1];
    if (node === undefined) return null;
    const box = this.#boxOf(node, width);
    return offsetX < box.x + box.width ? node : null;
  }

  /** @param {number} node */
  #colourOf(node) {
    const { tree, dark, matches } = this;
    const id = tree.nameId(node);
    const hue = at(tree.data.hues, id);
    if (matches && !matches.names[id]) return dark ? "hsl(220 8% 23%)" : "hsl(220 10% 91%)";
    if (tree.data.changes) return colourOfHeat(tree.heat(node), dark);
    if (matches && hue < 0) return dark ? "hsl(320 45% 40%)" : "hsl(320 80% 80%)";
    return colourOfHue(hue, (tree.name(node).length % 3) * 2, dark);
  }

  /**
   * @param {number} node
   * @param {{ x: number, width: number }} box
   * @param {number} y
   * @param {string} ink
   */
  #drawBox(node, { x, width }, y, ink) {
    const { pen, tree, zoom } = this;
    pen.globalAlpha = node !== zoom && tree.contains(node, zoom) ? 0.5 : 1;
    pen.fillStyle = this.#colourOf(node);
    pen.fillRect(x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1);
    if (width >= MIN_LABEL_WIDTH) {
      pen.fillStyle = ink;
      pen.fillText(this.labeller.label(tree.name(node), width - 8), x + 4, y + ROW_HEIGHT / 2);
    }
    if (node === (this.hovered ?? this.selected) && node !== zoom) {
      pen.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 1), ROW_HEIGHT - 2);
    }
  }

  /** Draws the rows in sight, at the screen's resolution. */
  draw() {
    const { canvas, pen } = this;
    const { clientWidth: width, clientHeight: height, scrollTop } = this.scroller;
    const { color: ink, fontFamily } = getComputedStyle(this.scroller);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    // Setting a size allocates the pixels anew, even if it is the same.
    const across = Math.round(width * devicePixelRatio);
    const down = Math.round(height * devicePixelRatio);
    if (canvas.width !== across || canvas.height !== down) {
      canvas.width = across;
      canvas.height = down;
    }
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width + 1, height + 1);
    pen.font = `${FONT_SIZE}px ${fontFamily}`;
    pen.textBaseline = "middle";
    pen.strokeStyle = ink;

    const lastRow = (scrollTop + height) / ROW_HEIGHT;
    for (let row = Math.floor(scrollTop / ROW_HEIGHT); row <= lastRow; row++) {
      for (const node of this.#shown(this.firstDepth + row)) {
        const box = this.#boxOf(node, width);
        if (box.width >= MIN_BOX_WIDTH) this.#drawBox(node, box, row * ROW_HEIGHT - scrollTop, ink);
      }
    }
  }

  /** Zooms, and makes room for all that is below. @param {number} node */
  setZoom(node) {
    this.zoom = node;
    let deepest = node;
    for (let inner = node; inner < this.tree.end(node); inner++) {
      if (this.tree.depth(inner) > this.tree.depth(deepest)) deepest = inner;
    }
    this.canvas.parentElement?.style.setProperty(
      "height",
      `${this.#topOf(deepest) + 2 * ROW_HEIGHT}px`,
    );
    this.select(node);
  }

  /** Also scrolls to the node. @param {number} node */
  select(node) {
    this.selected = node;
    this.hovered = null;
    const y = this.#topOf(node);
    const lowest = y + ROW_HEIGHT - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(y, Math.max(lowest, this.scroller.scrollTop));
  }

  /** @param {number} node */
  isInZoom(node) {
    return this.tree.contains(this.zoom, node) || this.tree.contains(node, this.zoom);
  }

  /** Where an arrow, `n` or `N` leads from the selected node, if anywhere. @param {string} key */
  nodeForKey(key) {
    const { tree, selected } = this;
    const depth = tree.depth(selected);
    const row = this.#shown(depth);
    const matches = this.matches?.nodes ?? [];
    switch (key) {
      case "ArrowUp":
        return depth > this.firstDepth ? tree.parent(selected) : undefined;
      case "ArrowDown":
        return this.#shown(depth + 1).find((node) => tree.contains(selected, node));
      case "ArrowLeft":
        return row[row.indexOf(selected) - 1];
      case "ArrowRight":
        return row[row.indexOf(selected) + 1];
      case "n":
        return matches[firstIndex(matches, (node) => node > selected)] ?? matches[0];
      case "N":
        return matches.at(firstIndex(matches, (node) => node >= selected) - 1);
      default:
        return undefined;
    }
  }
}

export {
  FlameCanvas,
  FlameTree,
  ROW_HEIGHT,
  colourOfHeat,
  colourOfHue,
  describeChange,
  escapePattern,
  searchPattern,
};
