// A box beside the pointer that stays inside the window.

import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

export interface Point {
  x: number;
  y: number;
}

const OFFSET_PX = 16;

export function Tooltip({ at, children }: { at: Point; children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!box.current) return;
    const { offsetWidth: width, offsetHeight: height, style } = box.current;
    const place = (position: number, size: number, limit: number) =>
      position + 2 * OFFSET_PX + size < limit
        ? position + OFFSET_PX
        : Math.max(0, position - OFFSET_PX - size);
    style.left = `${place(at.x, width, innerWidth)}px`;
    style.top = `${place(at.y, height, innerHeight)}px`;
  });
  return (
    <div class="tooltip" role="tooltip" aria-live="polite" ref={box}>
      {children}
    </div>
  );
}
