// Self and total weight by function, for a tree that the browser holds whole.

import { childrenOf, indexChildren, isCode, type Tree } from './tree';

export interface FunctionRow {
  name: string;
  category: string;
  module?: string;
  /** In a table of one function's lines: the file and line, which is all that differs. */
  place?: string;
  self: number;
  total: number;
}

/** A recursive function counts once in each stack. */
export function functionRows(tree: Tree): FunctionRow[] {
  const known = new Map<string, FunctionRow & { open: number }>();
  const rows = tree.frames.map(({ name, category, module }) => {
    const key = [category, name].join('\0');
    const row = known.get(key) ?? { name, category, module, self: 0, total: 0, open: 0 };
    known.set(key, row);
    return row;
  });

  const children = indexChildren(tree);
  // A negative entry marks the return from that node.
  const pending = [...childrenOf(children, 0)];
  for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
    const row = rows[tree.frame[Math.abs(node)]];
    if (node < 0) {
      row.open--;
      continue;
    }
    row.self += tree.self[node];
    if (row.open++ === 0) row.total += tree.total[node];
    pending.push(-node);
    for (const child of childrenOf(children, node)) pending.push(child);
  }
  return [...new Set(rows.filter((row, index) => row.total > 0 && isCode(tree.frames[index])))];
}
