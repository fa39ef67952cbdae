// Weights by function and by line, for a tree that the browser holds whole. Which frames are one
// function, and which are the program's own, is what the server said.

import {
  childrenOf,
  functionOf,
  indexChildren,
  isCode,
  type Frame,
  type FunctionRef,
  type Tree,
} from './tree';

export interface FunctionRow extends FunctionRef {
  category: string;
  module?: string;
  file?: string;
  line?: number;
  self: number;
  total: number;
  /** The weight whose innermost frame of the program's own code is this function. */
  own: number;
  /** In a diff: the baseline's, scaled. */
  base_total?: number;
}

/** For each node, its innermost own frame, or 0. A script keeps the native code that it calls. */
function owners({ size, frames, frame, parent }: Tree): Int32Array {
  const owner = new Int32Array(size);
  for (let node = 1; node < size; node++) {
    const { own, language } = frames[frame[node]];
    const outer = owner[parent[node]];
    const underScript = language === 'c' && outer > 0 && frames[outer].language !== 'c';
    owner[node] = own && !underScript ? frame[node] : outer;
  }
  return owner;
}

function emptyRow(frame: Frame) {
  const { id, name } = functionOf(frame);
  const { category, module, file, line } = frame;
  // Not spread from another object, which is many times slower on a large profile.
  return {
    id,
    name,
    category,
    module,
    file,
    line,
    self: 0,
    total: 0,
    own: 0,
    base_total: 0,
    open: 0,
  };
}

function rowsBy(tree: Tree, keyOf: (frame: Frame) => unknown): FunctionRow[] {
  const known = new Map<unknown, ReturnType<typeof emptyRow>>();
  const rows = tree.frames.map((frame) => {
    const key = keyOf(frame);
    const row = known.get(key) ?? emptyRow(frame);
    known.set(key, row);
    return row;
  });

  const owner = owners(tree);
  const children = indexChildren(tree);
  // A negative entry marks the return from that node.
  const pending = [...childrenOf(children, 0)];
  for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
    const row = rows[tree.frame[Math.abs(node)]];
    if (node < 0) {
      row.open--;
      continue;
    }
    rows[owner[node]].own += tree.self[node];
    row.self += tree.self[node];
    if (row.open++ === 0) {
      row.total += tree.total[node];
      row.base_total += tree.base?.total[node] ?? 0;
    }
    pending.push(-node);
    for (const child of childrenOf(children, node)) pending.push(child);
  }
  const seen = rows.filter((row, at) => row.total + row.base_total > 0 && isCode(tree.frames[at]));
  return [...new Set(seen)].sort((a, b) => b.self - a.self || b.total - a.total);
}

/** A recursive function counts once in each stack. */
export function functionRows(tree: Tree): FunctionRow[] {
  return rowsBy(tree, (frame) => frame.function ?? frame);
}

export function lineRows(tree: Tree): FunctionRow[] {
  return rowsBy(tree, (frame) => [frame.function, frame.file, frame.line].join('\0'));
}
