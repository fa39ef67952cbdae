// One flame graph: a canvas the size of its window, which scrolls, zooms and follows the keyboard.

import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { freshContext, useWidth } from '../base/canvas';
import { copyText } from '../base/clipboard';
import { dispatchKey } from '../base/keys';
import { clamp, formatSigned } from '../base/numbers';
import { useTheme } from '../base/theme';
import type { Units } from '../base/weights';
import { Tooltip, type Point } from '../widgets/tooltip';
import { nodePainter, type Coloring } from './colors';
import { NodeDetails, stackText } from './details';
import { boxOf, depthAt, drawFlame, ROW_PX, type Viewport } from './draw';
import { layOut, neighbour, nodeAt, spanOf, visibleRows, type Order, type Step } from './layout';
import type { Matches } from './search';
import { useSpan } from './span';
import { frameOf, functionOf, isCode, type FunctionRef, type Tree } from './tree';

export interface Look {
  order: Order;
  coloring: Coloring;
  units: Units;
  allUnits: Units[];
  linked?: string;
  onLink: (id?: string) => void;
  onFunction: (focus?: FunctionRef) => void;
}

interface Props {
  tree: Tree;
  label: string;
  look: Look;
  icicle: boolean;
  /** Leaves out the root's row, where it would only repeat the one function after it. */
  rootless?: boolean;
  /** When it changes, the graph scrolls back to its root. A newer tree alone does not do that. */
  shape?: string;
  matches?: Matches;
  minHeightPx: number;
  maxHeightPx: number;
  zoomed: number;
  onZoom: (node: number) => void;
}

function describer({ total, base }: Tree, { format }: Units): (node: number) => string {
  return (node) =>
    base ? formatSigned(total[node] - base.total[node], format) : format(total[node]);
}

interface Pointed {
  tree: Tree;
  node: number;
  at: Point;
  keyed: boolean;
}

/** The keyboard keeps its place when a live page brings a new tree. */
function followed(pointed: Pointed, tree: Tree): Pointed | undefined {
  if (pointed.tree === tree) return pointed;
  const node = pointed.keyed ? tree.id.indexOf(pointed.tree.id[pointed.node]) : -1;
  return node < 0 ? undefined : { ...pointed, tree, node };
}

export function FlameGraph(props: Props) {
  const { tree, look, icicle, matches, zoomed } = props;
  const theme = useTheme();
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const widthPx = useWidth(scroller);
  const layout = useMemo(() => layOut(tree, look.order), [tree, look.order]);
  const paint = useMemo(
    () => nodePainter(tree, look.coloring, theme.dark),
    [tree, look.coloring, theme],
  );
  const { span, settle } = useSpan(layout, zoomed, canvas);
  const rows = useMemo(
    () => visibleRows(layout, { left: span.left, width: span.width }, Math.max(widthPx, 1)),
    [layout, span.left, span.width, widthPx],
  );
  const skippedPx = props.rootless ? ROW_PX : 0;
  const contentPx = Math.max(rows * ROW_PX - skippedPx, props.minHeightPx);
  const heightPx = Math.min(contentPx, props.maxHeightPx);
  const [wantedScrollPx, setScrolledPx] = useState(0);
  const scrolledPx = clamp(wantedScrollPx, 0, contentPx - heightPx);
  const view: Viewport = { span, widthPx, heightPx, scrolledPx: scrolledPx + skippedPx, icicle };
  // Its own inverse: a flame's root is at the bottom, so it counts its scrolling from there.
  const flipScroll = (px: number) => (icicle ? px : contentPx - heightPx - px);

  const [pointed, setPointed] = useState<Pointed>();
  const current = useMemo(() => pointed && followed(pointed, tree), [pointed, tree]);
  const cursor = current?.node ?? zoomed;

  // Reading it makes the browser lay the page out, so not at every render.
  const scrollTop = flipScroll(scrolledPx);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (element && Math.abs(element.scrollTop - scrollTop) > 1) element.scrollTop = scrollTop;
  }, [scrollTop, contentPx, heightPx]);

  useLayoutEffect(() => {
    const context = freshContext(canvas.current, widthPx, heightPx);
    const describe = describer(tree, look.units);
    const scene = { layout, theme, paint, describe, matches, zoomed, linked: look.linked };
    if (context) drawFlame(context, { ...scene, cursor: current?.node }, view);
  });

  const { maxHeightPx, shape } = props;
  const [zoomedId, zoomedDepth] = [tree.id[zoomed], layout.depth[zoomed]];
  useLayoutEffect(() => {
    const offset = zoomedDepth * ROW_PX;
    const showsCallees = (px: number) => offset >= px && offset <= px + maxHeightPx / 2;
    setScrolledPx((px) => (showsCallees(px) ? px : Math.max(0, offset - 3 * ROW_PX)));
  }, [shape, zoomedId, zoomedDepth, maxHeightPx]);

  const nodeUnder = (event: MouseEvent) => {
    const position = span.left + (event.offsetX / widthPx) * span.width;
    return nodeAt(layout, position, depthAt(event.offsetY, view));
  };
  const point = (node: number | undefined, at: Point, keyed = false) => {
    setPointed(node === undefined ? undefined : { tree, node, at, keyed });
    look.onLink(node ? frameOf(tree, node).function : undefined);
  };
  const clear = () => point(undefined, { x: 0, y: 0 });
  const zoom = (node: number) => {
    if (node === zoomed) settle();
    props.onZoom(node);
  };
  const move = (step: Step) => () => {
    const node = neighbour(layout, cursor, step);
    const { left, width } = spanOf(layout, node);
    if (left >= span.left + span.width || left + width <= span.left) props.onZoom(node);
    const offset = Math.max(0, layout.depth[node] * ROW_PX - skippedPx);
    const px = clamp(scrolledPx, offset + ROW_PX - heightPx, offset);
    setScrolledPx(px);
    const box = boxOf(layout, node, { ...view, scrolledPx: px + skippedPx });
    const { x = 0, y = 0 } = canvas.current?.getBoundingClientRect() ?? {};
    point(node, { x: x + Math.min(box.x, widthPx), y: y + box.y + ROW_PX / 2 }, true);
  };
  const showFunction = (node?: number) => {
    if (node && isCode(frameOf(tree, node))) look.onFunction(functionOf(frameOf(tree, node)));
  };
  const keys = {
    ArrowUp: move(icicle ? 'caller' : 'callee'),
    ArrowDown: move(icicle ? 'callee' : 'caller'),
    ArrowLeft: move('previous'),
    ArrowRight: move('next'),
    Enter: () => zoom(cursor),
    Escape: () => zoom(0),
    c: () => copyText(stackText(tree, cursor)),
    f: () => showFunction(cursor),
  };

  return (
    <div
      class="flame"
      ref={scroller}
      style={{ height: heightPx }}
      onScroll={(event) => setScrolledPx(flipScroll(event.currentTarget.scrollTop))}
    >
      <div style={{ height: contentPx }}>
        <canvas
          ref={canvas}
          tabIndex={0}
          role="application"
          aria-label={props.label}
          class={current ? 'clickable' : ''}
          onMouseMove={(event) => point(nodeUnder(event), { x: event.clientX, y: event.clientY })}
          onMouseLeave={clear}
          onBlur={clear}
          onClick={(event) =>
            event.shiftKey ? showFunction(nodeUnder(event)) : zoom(nodeUnder(event) ?? 0)
          }
          onKeyDown={(event) => dispatchKey(event, keys)}
        />
      </div>
      {current && (
        <Tooltip at={current.at}>
          <NodeDetails tree={tree} node={current.node} units={look.allUnits} />
          <footer>
            {current.keyed
              ? 'Enter zooms · F shows callers and callees · C copies the stack'
              : 'Click zooms · Shift-click shows callers and callees'}
          </footer>
        </Tooltip>
      )}
    </div>
  );
}
