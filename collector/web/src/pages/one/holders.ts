// Root paths merged into one tree that starts at a type and leads outward to the roots.

export interface RootPath {
  /** Root first. */
  path: string[];
  count: number;
  bytes: number;
}

export interface Holder {
  name: string;
  /** Of the type's objects that are held this way. */
  count: number;
  bytes: number;
  holders: Holder[];
}

/** `paths` come largest first, so each level's first holder is on the largest path below it. */
export function mergePaths(paths: RootPath[]): Holder[] {
  const top: Holder[] = [];
  for (const { path, count, bytes } of paths) {
    let level = top;
    for (const name of path.slice(0, -1).reverse()) {
      let holder = level.find((known) => known.name === name);
      if (!holder) level.push((holder = { name, count: 0, bytes: 0, holders: [] }));
      holder.count += count;
      holder.bytes += bytes;
      level = holder.holders;
    }
  }
  return top;
}
