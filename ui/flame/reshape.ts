// Reshapes a whole tree in the browser. The offline page needs this; the dashboard asks the server,
// which has the nodes that it pruned. Every step keeps the total.

import {
  functionOf,
  isCode,
  isFunction,
  pathIds,
  type Frame,
  type FunctionRef,
  type Tree,
  type Weights,
} from './tree';

export interface Shape {
  hidden: ReadonlySet<string>;
  splitTiers: boolean;
  lines: boolean;
  collapse: boolean;
}

/** Inverting can square a tree's size. Past this many nodes, stacks are cut and marked pruned. */
const MAX_INVERTED_NODES = 500_000;

class TreeBuilder {
  readonly frame = [0];
  readonly parent = [-1];
  private readonly index = new Map<number, number>();
  private readonly current = { self: [0], cut: [0] };
  private readonly base = { self: [0], cut: [0] };
  private readonly noise = { self: [0], cut: [0] };
  private pruned = false;

  constructor(
    private readonly source: Tree,
    private readonly frames = source.frames,
  ) {}

  child(parent: number, frame: number): number {
    const key = parent * this.frames.length + frame;
    const known = this.index.get(key);
    if (known !== undefined) return known;
    this.index.set(key, this.frame.length);
    this.frame.push(frame);
    for (const side of [this.current, this.base, this.noise]) {
      side.self.push(0);
      side.cut.push(0);
    }
    return this.parent.push(parent) - 1;
  }

  /** Gives `node` the weight that `column` has for a node of the source. */
  add(node: number, from: number, column: keyof Weights, as: 'self' | 'cut' = 'self'): void {
    this.current[as][node] += this.source[column][from];
    this.base[as][node] += this.source.base?.[column][from] ?? 0;
    this.noise[as][node] += this.source.noise?.[column][from] ?? 0;
    this.pruned ||= as === 'cut';
  }

  private weights({ self, cut }: { self: number[]; cut: number[] }): Weights {
    const total = Float64Array.from(self, (weight, node) => weight + cut[node]);
    for (let node = total.length - 1; node > 0; node--) total[this.parent[node]] += total[node];
    return { total, self: Float64Array.from(self) };
  }

  finish(): Tree {
    const frame = Int32Array.from(this.frame);
    const shape = { frames: this.frames, frame, parent: Int32Array.from(this.parent) };
    return {
      ...shape,
      ...this.weights(this.current),
      size: frame.length,
      id: pathIds(shape),
      base: this.source.base && this.weights(this.base),
      noise: this.source.noise && this.weights(this.noise),
      pruned: this.pruned,
    };
  }
}

/** The frames as `shape` tells them apart, and each old frame's index among them (-1 if hidden). */
function mergeFrames(frames: Frame[], { hidden, splitTiers, lines }: Shape) {
  const merged: Frame[] = [];
  const known = new Map<string, number>();
  const indexes = frames.map((original) => {
    if (hidden.has(original.category) || (original.inlined && hidden.has('inlined'))) return -1;
    const name = lines ? original.name : functionOf(original).name;
    const frame = { ...original, name, tier: splitTiers ? original.tier : undefined };
    const identity = frame.function ?? `${frame.category} ${name}`;
    const key = lines || frame.tier ? [identity, frame.tier, lines && name].join('\0') : identity;
    const index = known.get(key) ?? merged.push(frame) - 1;
    known.set(key, index);
    merged[index].inlined &&= frame.inlined;
    return index;
  });
  return { merged, indexes };
}

/** A hidden frame's own weight goes to its caller, and its callees move down. */
export function reshape(tree: Tree, shape: Shape): Tree {
  const { merged, indexes } = mergeFrames(tree.frames, shape);
  const builder = new TreeBuilder(tree, merged);
  const target = new Int32Array(tree.size);
  builder.add(0, 0, 'self');
  for (let node = 1; node < tree.size; node++) {
    const frame = indexes[tree.frame[node]];
    const parent = target[tree.parent[node]];
    const skipped = frame < 0 || (shape.collapse && builder.frame[parent] === frame);
    target[node] = skipped ? parent : builder.child(parent, frame);
    builder.add(target[node], node, 'self');
  }
  return builder.finish();
}

/** Turns round the stacks that end in `ends`, heaviest first, so that a cut hits the lightest. */
function reversed(tree: Tree, ends: number[], column: keyof Weights): Tree {
  const builder = new TreeBuilder(tree);
  for (const end of ends.sort((a, b) => tree[column][b] - tree[column][a])) {
    const whole = builder.frame.length < MAX_INVERTED_NODES;
    let node = 0;
    let at = end;
    for (; at > 0 && (whole || node === 0); at = tree.parent[at]) {
      node = builder.child(node, tree.frame[at]);
    }
    builder.add(node, end, column, at > 0 ? 'cut' : 'self');
  }
  return builder.finish();
}

export function invert(tree: Tree): Tree {
  const ends = [...tree.self.keys()].filter((node) => tree.self[node] || tree.base?.self[node]);
  return reversed(tree, ends, 'self');
}

/** What the function calls and who calls it, from its outermost call in each stack. */
export function sandwich(tree: Tree, focus: FunctionRef): { callees: Tree; callers: Tree } {
  const wanted = tree.frames.map((frame) => isCode(frame) && isFunction(functionOf(frame), focus));
  const builder = new TreeBuilder(tree);
  const target = new Int32Array(tree.size);
  const outermost: number[] = [];
  for (let node = 1; node < tree.size; node++) {
    const parent = target[tree.parent[node]];
    if (parent === 0 && !wanted[tree.frame[node]]) continue;
    if (parent === 0) outermost.push(node);
    target[node] = builder.child(parent, tree.frame[node]);
    builder.add(target[node], node, 'self');
  }
  return { callees: builder.finish(), callers: reversed(tree, outermost, 'total') };
}
