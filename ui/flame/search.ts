// Which nodes a search or a highlight marks, and how much of the profile lies under them.

import { isCode, type Frame, type Tree } from './tree';

export interface Matches {
  /** Indexed by frame. */
  frames: Uint8Array;
  /** Indexed by node: it or a descendant matches, so even a sliver can show that. */
  within: Uint8Array;
  /** Nested matches count once. */
  weight: number;
}

/** Without the `_[j]` that a name has in text output. */
export const pastedName = (search: string): string => search.trim().replace(/_\[[kji]\]$/, '');

function isPattern(text: string): boolean {
  try {
    return Boolean(new RegExp(text));
  } catch {
    return false;
  }
}

/** The text matches as it is, and as a regular expression. Lower case matches either case. */
export function nameMatcher(search: string): (name: string) => boolean {
  const literal = (pastedName(search) || search).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const source = literal === search || !isPattern(search) ? literal : `${search}|${literal}`;
  // One expression, since it is tried on every function at each key.
  const pattern = new RegExp(source, search === search.toLowerCase() ? 'i' : '');
  return (name) => pattern.test(name);
}

export function findMatches(tree: Tree, test: (frame: Frame) => boolean): Matches {
  const { size, frame, parent, total } = tree;
  const frames = new Uint8Array(tree.frames.length);
  for (let index = 0; index < frames.length; index++) {
    if (test(tree.frames[index]) && isCode(tree.frames[index])) frames[index] = 1;
  }
  const under = new Uint8Array(tree.size);
  const within = new Uint8Array(tree.size);
  let weight = 0;
  for (let node = 1; node < size; node++) {
    within[node] = frames[frame[node]];
    under[node] = under[parent[node]] | within[node];
    if (within[node] && !under[parent[node]]) weight += total[node];
  }
  for (let node = size - 1; node > 0; node--) within[parent[node]] |= within[node];
  return { frames, within, weight };
}
