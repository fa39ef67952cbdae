// A call tree as columns. Parents come before their children, so every pass over it is a loop,
// however deep it is. Node 0 is the root.

import type { Measure } from '../base/weights';

export interface Frame {
  name: string;
  category: string;
  language: string;
  /** The server's id of its function. Lines, tiers, inlined copies and a diff's sides share it. */
  function?: string;
  /** The name without the line being executed, where the two differ. */
  function_name?: string;
  /** It is the program's own code. */
  own?: boolean;
  line?: number;
  module?: string;
  file?: string;
  tier?: string;
  inlined?: boolean;
  unnamed?: boolean;
}

export type Scale = 'time' | 'total' | 'none';

/** `format=flat`, as docs/formats.md describes it. */
export interface FlatProfile extends Measure {
  title?: string;
  total: number;
  samples?: number;
  pruned?: number;
  base_total?: number;
  scale?: Scale;
  /** What the baseline's weights are multiplied by. */
  base_scale?: number;
  min_sigmas?: number;
  from_ns?: number;
  frames: Frame[];
  nodes: {
    frame: number[];
    parent: number[];
    total: number[];
    self: number[];
    id?: number[];
    base_total?: number[];
    base_self?: number[];
    variance?: number[];
    self_variance?: number[];
  };
}

export interface Weights {
  /** More than `self` and the children together where light children were pruned. */
  total: Float64Array;
  self: Float64Array;
}

export interface Tree extends Weights {
  size: number;
  frames: Frame[];
  frame: Int32Array;
  parent: Int32Array;
  /** A hash of the node's path, which names it in the URL. */
  id: Uint32Array;
  /** In a diff: the baseline, scaled. */
  base?: Weights;
  /** In a diff: the square of the largest change that sampling noise explains. */
  noise?: Weights;
  pruned: boolean;
}

const ROOT: Frame = { name: 'all', category: 'root', language: 'none' };

export function hashText(text: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

/** Whether the frame is code, and not a row that names a process or a thread. */
export function isCode({ category }: Frame): boolean {
  return (
    category !== 'root' && category !== 'process' && category !== 'thread' && category !== 'label'
  );
}

/** A function, as the URL names it. A link that was typed may lack the id. */
export interface FunctionRef {
  id?: string;
  name: string;
}

export function functionOf(frame: Frame): FunctionRef {
  return { id: frame.function, name: frame.function_name ?? frame.name };
}

export function isFunction({ id, name }: FunctionRef, wanted: FunctionRef): boolean {
  return wanted.id ? id === wanted.id : name === wanted.name;
}

/** What `exclude` could hide among these frames. */
export function categoriesOf(frames: readonly Frame[]): string[] {
  const categories = new Set(frames.map((frame) => frame.category));
  return [...categories, ...(frames.some((frame) => frame.inlined) ? ['inlined'] : [])];
}

export function pathIds({ frames, frame, parent }: Pick<Tree, 'frames' | 'frame' | 'parent'>) {
  const hashes = frames.map((each) =>
    hashText((each.function ?? '') + each.name + (each.tier ?? '')),
  );
  const id = new Uint32Array(frame.length);
  for (let node = 1; node < id.length; node++) {
    const mixed = Math.imul(id[parent[node]] + 0x9e3779b9, 0x85ebca6b);
    id[node] = mixed ^ (mixed >>> 13) ^ hashes[frame[node]];
  }
  return id;
}

function column(root: number, values: number[], scale = 1): Float64Array {
  const result = new Float64Array(values.length + 1);
  result[0] = root * scale;
  values.forEach((value, index) => (result[index + 1] = value * scale));
  return result;
}

function baseline({ nodes, base_total = 0, base_scale = 1 }: FlatProfile): Weights | undefined {
  if (!nodes.base_total || !nodes.base_self) return undefined;
  return {
    total: column(base_total, nodes.base_total, base_scale),
    self: column(0, nodes.base_self, base_scale),
  };
}

function noise({ nodes, min_sigmas = 0 }: FlatProfile): Weights | undefined {
  const { variance, self_variance, parent } = nodes;
  if (!variance || !self_variance) return undefined;
  const root = variance.reduce((sum, each, node) => sum + (parent[node] < 0 ? each : 0), 0);
  return {
    total: column(root, variance, min_sigmas ** 2),
    self: column(0, self_variance, min_sigmas ** 2),
  };
}

export function treeFromFlat(flat: FlatProfile): Tree {
  const { nodes } = flat;
  const shape = {
    frames: [ROOT, ...flat.frames],
    frame: Int32Array.from([-1, ...nodes.frame], (index) => index + 1),
    parent: Int32Array.from([-2, ...nodes.parent], (index) => index + 1),
  };
  return {
    ...shape,
    size: shape.frame.length,
    id: nodes.id ? Uint32Array.from([0, ...nodes.id]) : pathIds(shape),
    total: column(flat.total, nodes.total),
    self: column(0, nodes.self),
    base: baseline(flat),
    noise: noise(flat),
    pruned: Boolean(flat.pruned),
  };
}

export const frameOf = (tree: Tree, node: number): Frame => tree.frames[tree.frame[node]];

/** The node's stack, outermost first, without the root. */
export function stackOf(tree: Tree, node: number): Frame[] {
  const stack: Frame[] = [];
  for (let at = node; at > 0; at = tree.parent[at]) stack.push(frameOf(tree, at));
  return stack.reverse();
}

/** Each node's children are `nodes[start[node]]` up to `nodes[start[node + 1]]`. */
export interface Children {
  start: Int32Array;
  nodes: Int32Array;
}

export function indexChildren({ size, parent }: Tree): Children {
  const start = new Int32Array(size + 1);
  for (let node = 1; node < size; node++) start[parent[node] + 1]++;
  for (let node = 0; node < size; node++) start[node + 1] += start[node];
  const next = start.slice();
  const nodes = new Int32Array(size - 1);
  for (let node = 1; node < size; node++) nodes[next[parent[node]]++] = node;
  return { start, nodes };
}

export function childrenOf({ start, nodes }: Children, node: number): Int32Array {
  return nodes.subarray(start[node], start[node + 1]);
}
