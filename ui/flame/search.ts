// Which nodes a search or a highlight marks, and how much of the profile lies under them.

import { isCode, type Frame, type Tree } from './tree';

export interface Matches {
  /** Indexed by frame. */
  frames: boolean[];
  /** Indexed by node: it or a descendant matches, so even a sliver can show that. */
  within: Uint8Array;
  /** Nested matches count once. */
  weight: number;
}

/** Without the `_[j]` that a name has in text output. */
export const pastedName = (search: string): string => search.trim().replace(/_\[[kji]\]$/, '');

/** The text matches as it is, and as a regular expression. Lower case matches either case. */
export function nameMatcher(search: string): (name: string) => boolean {
  const literal = pastedName(search) || search;
  try {
    const pattern = new RegExp(search, search === search.toLowerCase() ? 'i' : '');
    return (name) => name.includes(literal) || pattern.test(name);
  } catch {
    return (name) => name.includes(literal);
  }
}

export function findMatches(tree: Tree, test: (frame: Frame) => boolean): Matches {
  const frames = tree.frames.map((frame) => isCode(frame) && test(frame));
  const under = new Uint8Array(tree.size);
  const within = new Uint8Array(tree.size);
  let weight = 0;
  for (let node = 1; node < tree.size; node++) {
    within[node] = Number(frames[tree.frame[node]]);
    under[node] = under[tree.parent[node]] | within[node];
    if (within[node] && !under[tree.parent[node]]) weight += tree.total[node];
  }
  for (let node = tree.size - 1; node > 0; node--) within[tree.parent[node]] |= within[node];
  return { frames, within, weight };
}
