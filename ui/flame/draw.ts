// Paints the rows of a flame graph that are scrolled into view.

import { shortName } from '../base/names';
import type { Theme } from '../base/theme';
import { visitVisible, type Layout, type Span } from './layout';
import type { Matches } from './search';
import { frameOf } from './tree';

export const ROW_PX = 20;

const FONT_PX = 11.5;
const PADDING_PX = 4;
const MIN_LABEL_PX = 26;

const TIER_MARKS: Partial<Record<string, string>> = {
  interpreted: '~',
  baseline: '^',
  middle: '+',
  optimized: '*',
};

export interface Viewport {
  span: Span;
  widthPx: number;
  heightPx: number;
  /** How far the root's edge of the graph lies outside the canvas. */
  scrolledPx: number;
  icicle: boolean;
}

export interface Scene {
  layout: Layout;
  theme: Theme;
  paint: (node: number) => string;
  /** The weight, as written at the right end of a wide box. */
  describe: (node: number) => string;
  matches?: Matches;
  /** The id of the function whose boxes are outlined: under the pointer, here or in the table. */
  linked?: string;
  cursor?: number;
  zoomed: number;
}

interface Box {
  x: number;
  y: number;
  width: number;
}

export function boxOf(layout: Layout, node: number, view: Viewport): Box {
  const scale = view.widthPx / view.span.width;
  const start = (layout.left[node] - view.span.left) * scale;
  const x = Math.max(0, start);
  const width = Math.min(view.widthPx, start + layout.width[node] * scale) - x;
  const offset = layout.depth[node] * ROW_PX - view.scrolledPx;
  return { x, y: view.icicle ? offset : view.heightPx - offset - ROW_PX, width };
}

export function depthAt(y: number, view: Viewport): number {
  return Math.floor((view.scrolledPx + (view.icicle ? y : view.heightPx - y)) / ROW_PX);
}

function fitted(context: CanvasRenderingContext2D, text: string, room: number): string {
  // No glyph is narrower than 2 px, so a huge name costs no more than a long one.
  let shown = text.slice(0, Math.ceil(room / 2));
  let width = context.measureText(shown).width;
  if (shown === text && width <= room) return text;
  do {
    shown = shown.slice(0, Math.max(0, Math.floor((shown.length * room) / width) - 1));
    width = context.measureText(`${shown}…`).width;
  } while (shown && width > room);
  return shown && `${shown}…`;
}

function drawLabel(context: CanvasRenderingContext2D, scene: Scene, node: number, box: Box): void {
  const frame = frameOf(scene.layout.tree, node);
  const label = (TIER_MARKS[frame.tier ?? ''] ?? '') + shortName(frame.name);
  const room = box.width - 2 * PADDING_PX;
  const text = fitted(context, label, room);
  const baseline = box.y + ROW_PX / 2 + FONT_PX * 0.32;
  context.fillText(text, box.x + PADDING_PX, baseline);
  if (text !== label) return;

  const weight = scene.describe(node);
  const spare = room - context.measureText(weight).width;
  if (spare < context.measureText(text).width + 3 * PADDING_PX) return;
  context.globalAlpha *= 0.72;
  context.fillText(weight, box.x + PADDING_PX + spare, baseline);
}

export function drawFlame(context: CanvasRenderingContext2D, scene: Scene, view: Viewport): void {
  const { layout, matches, theme } = scene;
  const [ink, text, match, sliverColor] = ['flame-ink', 'text', 'match', 'sliver'].map(theme.color);
  const firstDepth = Math.floor(view.scrolledPx / ROW_PX);
  const maxDepth = Math.ceil((view.scrolledPx + view.heightPx) / ROW_PX);
  const scale = view.widthPx / view.span.width;
  context.font = `${FONT_PX}px ${theme.font}`;
  context.strokeStyle = text;
  // Many slivers share a pixel: paint it once.
  let lastSliver = -1;
  let lastMatch = -1;

  visitVisible(layout, view.span, { widthPx: view.widthPx, maxDepth }, (node, sliver) => {
    if (layout.depth[node] < firstDepth) return;
    if (sliver) {
      const x = Math.floor(Math.max(0, layout.left[node] - view.span.left) * scale);
      const pixel = layout.depth[node] * view.widthPx + x;
      if (pixel === lastMatch || (pixel === lastSliver && !matches?.within[node])) return;
      lastSliver = pixel;
      if (matches?.within[node]) lastMatch = pixel;
      context.globalAlpha = 1;
      context.fillStyle = matches?.within[node] ? match : sliverColor;
      context.fillRect(x, boxOf(layout, node, view).y, 1, ROW_PX - 1);
      return;
    }

    const box = boxOf(layout, node, view);
    const matched = matches?.frames[layout.tree.frame[node]];
    const faded = !matched && (matches || layout.depth[node] < layout.depth[scene.zoomed]);
    const width = box.width > 3 ? box.width - 1 : box.width;
    context.globalAlpha = faded ? 0.35 : 1;
    context.fillStyle = matched ? match : scene.paint(node);
    context.fillRect(box.x, box.y, width, ROW_PX - 1);
    const linked = scene.linked && frameOf(layout.tree, node).function === scene.linked;
    if (node === scene.cursor || linked) {
      context.globalAlpha = 1;
      context.lineWidth = node === scene.cursor ? 2 : 1;
      context.strokeRect(box.x + 0.5, box.y + 0.5, width - 1, ROW_PX - 2);
    }
    if (box.width < MIN_LABEL_PX) return;
    context.globalAlpha = faded ? 0.8 : 1;
    context.fillStyle = matched ? '#fff' : faded ? text : ink;
    drawLabel(context, scene, node, box);
  });
}
