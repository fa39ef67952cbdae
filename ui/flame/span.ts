// The stretch of the graph in view: it glides to the zoomed node, and the wheel moves it freely.

import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { clamp } from '../base/numbers';
import { spanOf, type Layout, type Span } from './layout';

const GLIDE_MS = 160;

function between(from: Span, to: Span, progress: number): Span {
  const eased = 1 - (1 - progress) ** 3;
  return {
    left: from.left + (to.left - from.left) * eased,
    width: from.width + (to.width - from.width) * eased,
  };
}

/** Ctrl with the wheel, or a pinch, zooms about the pointer; a sideways wheel pans. */
function wheeled(span: Span, whole: number, event: WheelEvent, widthPx: number): Span | undefined {
  const zooming = event.ctrlKey || event.metaKey;
  if (!zooming && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return undefined;
  const factor = zooming ? Math.exp(clamp(event.deltaY, -40, 40) / 100) : 1;
  const width = clamp(span.width * factor, whole / 1e7, whole);
  const shift = zooming ? (span.width - width) * event.offsetX : span.width * event.deltaX;
  return { left: clamp(span.left + shift / widthPx, 0, whole - width), width };
}

export function useSpan(layout: Layout, zoomed: number, canvas: RefObject<HTMLCanvasElement>) {
  const [moved, setMoved] = useState<{ layout: Layout; span: Span }>();
  const span = moved?.layout === layout ? moved.span : spanOf(layout, zoomed);
  const shown = useRef({ layout, span });

  useLayoutEffect(() => {
    const from = shown.current;
    if (from.layout !== layout || matchMedia('(prefers-reduced-motion: reduce)').matches) {
      setMoved(undefined);
      return;
    }
    const started = performance.now();
    let request = 0;
    const glide = () => {
      const progress = (performance.now() - started) / GLIDE_MS;
      const span = between(from.span, spanOf(layout, zoomed), progress);
      setMoved(progress < 1 ? { layout, span } : undefined);
      if (progress < 1) request = requestAnimationFrame(glide);
    };
    glide();
    return () => cancelAnimationFrame(request);
  }, [layout, zoomed]);

  useLayoutEffect(() => {
    shown.current = { layout, span };
  });

  useEffect(() => {
    const element = canvas.current;
    if (!element) return;
    const onWheel = (event: WheelEvent) => {
      const next = wheeled(shown.current.span, layout.width[0], event, element.clientWidth);
      if (!next) return;
      event.preventDefault();
      setMoved({ layout, span: next });
    };
    element.addEventListener('wheel', onWheel, { passive: false });
    return () => element.removeEventListener('wheel', onWheel);
  }, [canvas, layout]);

  return { span, settle: () => setMoved(undefined) };
}
