// Where each node lies, in units of weight. Drawing and hit tests visit only what is wide enough
// to see, so their cost follows the screen and not the tree.

import { childrenOf, indexChildren, type Children, type Tree } from './tree';

export type Order = 'name' | 'weight';

export interface Layout {
  tree: Tree;
  children: Children;
  left: Float64Array;
  /** In a diff, both sides together, so that what vanished still has a box. */
  width: Float64Array;
  depth: Int32Array;
}

/** The stretch of the layout that fills the canvas. */
export interface Span {
  left: number;
  width: number;
}

const MIN_BOX_PX = 1;

function nameRanks({ frames }: Tree): Int32Array {
  const byName = [...frames.keys()].sort((a, b) => (frames[a].name < frames[b].name ? -1 : 1));
  const ranks = new Int32Array(frames.length);
  byName.forEach((frame, rank) => (ranks[frame] = rank));
  return ranks;
}

export function layOut(tree: Tree, order: Order): Layout {
  const width = tree.total.map((total, node) => total + (tree.base?.total[node] ?? 0));
  const ranks = nameRanks(tree);
  const byName = (a: number, b: number) => ranks[tree.frame[a]] - ranks[tree.frame[b]];
  const byWeight = (a: number, b: number) => width[b] - width[a] || byName(a, b);
  const children = indexChildren(tree);
  const left = new Float64Array(tree.size);
  const depth = new Int32Array(tree.size);
  for (let node = 0; node < tree.size; node++) {
    const own = childrenOf(children, node);
    if (own.length > 1) own.sort(order === 'name' ? byName : byWeight);
    let next = left[node];
    for (const child of own) {
      left[child] = next;
      depth[child] = depth[node] + 1;
      next += width[child];
    }
  }
  return { tree, children, left, width, depth };
}

export const spanOf = (layout: Layout, node: number): Span => ({
  left: layout.left[node],
  width: layout.width[node],
});

/** Calls `visit` for each node in `span` down to `maxDepth`. Below a sliver nothing is visited. */
export function visitVisible(
  layout: Layout,
  span: Span,
  { widthPx, maxDepth }: { widthPx: number; maxDepth: number },
  visit: (node: number, sliver: boolean) => void,
): void {
  const { left, width, depth, children } = layout;
  const minimum = (span.width * MIN_BOX_PX) / widthPx;
  // Rounding must not let a neighbour that only touches the span into it.
  const margin = minimum / 1000;
  const pending = [0];
  for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
    visit(node, false);
    if (depth[node] >= maxDepth) continue;
    for (let index = children.start[node]; index < children.start[node + 1]; index++) {
      const child = children.nodes[index];
      if (left[child] >= span.left + span.width - margin) break;
      if (left[child] + width[child] <= span.left + margin) continue;
      if (width[child] < minimum) visit(child, true);
      else pending.push(child);
    }
  }
}

export function visibleRows(layout: Layout, span: Span, widthPx: number): number {
  let deepest = 0;
  visitVisible(layout, span, { widthPx, maxDepth: Infinity }, (node) => {
    deepest = Math.max(deepest, layout.depth[node]);
  });
  return deepest + 1;
}

export function nodeAt(layout: Layout, position: number, depth: number): number | undefined {
  const holds = (node: number) =>
    layout.left[node] <= position && position < layout.left[node] + layout.width[node];
  let node: number | undefined = depth < 0 ? undefined : 0;
  while (node !== undefined && layout.depth[node] < depth) {
    node = childrenOf(layout.children, node).find(holds);
  }
  return node;
}

export type Step = 'caller' | 'callee' | 'previous' | 'next';

/** The node that an arrow key leads to, or the same one at an edge. */
export function neighbour(layout: Layout, node: number, step: Step): number {
  if (step === 'callee') {
    const callees = childrenOf(layout.children, node);
    const wider = (a: number, b: number) => (layout.width[b] > layout.width[a] ? b : a);
    return callees.length > 0 ? callees.reduce(wider) : node;
  }
  if (node === 0) return 0;
  const parent = layout.tree.parent[node];
  if (step === 'caller') return parent;
  const siblings = childrenOf(layout.children, parent);
  const index = siblings.indexOf(node) + (step === 'next' ? 1 : -1);
  return index >= 0 && index < siblings.length ? siblings[index] : node;
}
