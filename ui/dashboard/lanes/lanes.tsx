// A lane for each thread. Only those in view are drawn or in the page, so thousands scroll and zoom
// as a few do.

import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { freshContext, useWidth } from '../../base/canvas';
import { dispatchKey } from '../../base/keys';
import { useTheme } from '../../base/theme';
import { Tooltip, type Point } from '../../widgets/tooltip';
import type { Range } from '../api/answers';
import { useScope } from '../scope';
import { ThreadName } from '../views/names';
import { AXIS_PX, drawLanes, LANE_PX, visibleRows, type Mark } from './draw';
import { panned, spanAt, spanNear, zoomed, type Lane, type Span, type Window } from './model';
import { LaneSummary, SpanSummary } from './span';

const MAX_HEIGHT_PX = AXIS_PX + 20 * LANE_PX;
const SLACK_PX = 4;
const WHEEL_ZOOM = 1.004;

interface Props {
  lanes: readonly Lane[];
  window: Window;
  missing: readonly Range[];
  /** The key of a lane to bring into view. */
  focus: string;
  onWindow: (change: (window: Window) => Window) => void;
  onPick: (span?: Span) => void;
}

export function Lanes({ lanes, window, missing, focus, onWindow, onPick }: Props) {
  const theme = useTheme();
  const { clock, pid } = useScope();
  const scroller = useRef<HTMLDivElement>(null);
  const box = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const width = useWidth(box);
  const [scrollTop, setScrollTop] = useState(0);
  const [pointer, setPointer] = useState<Point & { offset: Point }>();
  const [pressedAt, setPressedAt] = useState<number>();
  const rows = useMemo(() => new Map(lanes.map(({ key }, row) => [key, row])), [lanes]);
  const fullHeight = AXIS_PX + lanes.length * LANE_PX;
  const height = Math.min(fullHeight, MAX_HEIGHT_PX);

  const msPerPx = (window.to - window.from) / width;
  const timeAt = (x: number) => window.from + x * msPerPx;
  const rowAt = (y: number) => (y > AXIS_PX ? Math.floor((y - AXIS_PX + scrollTop) / LANE_PX) : -1);
  const markAt = ({ x, y }: Point): Mark | undefined => {
    const row = rowAt(y);
    const index = lanes[row] && spanNear(lanes[row], timeAt(x), SLACK_PX * msPerPx);
    return index === undefined ? undefined : { row, index };
  };
  const draggedTo = (x: number): Window | undefined =>
    pressedAt !== undefined && Math.abs(x - pressedAt) > SLACK_PX
      ? { from: timeAt(Math.min(x, pressedAt)), to: timeAt(Math.max(x, pressedAt)) }
      : undefined;
  const dragged = pointer && draggedTo(pointer.offset.x);
  const marked = pointer && !dragged ? markAt(pointer.offset) : undefined;
  const pointed = pointer && !dragged ? lanes[rowAt(pointer.offset.y)] : undefined;

  useLayoutEffect(() => {
    const context = freshContext(canvas.current, width, height);
    const view = { window, width, height, scrollTop, marked, dragged };
    if (context) drawLanes(context, { ...view, lanes, rows, missing, theme, clock });
  });
  const focusedRow = rows.get(focus);
  const hasFocus = focusedRow !== undefined;
  const latestRow = useRef(focusedRow);
  latestRow.current = focusedRow;
  // Not whenever its row changes, or a live page would undo the user's scrolling.
  useLayoutEffect(() => {
    if (hasFocus)
      scroller.current?.scrollTo(0, (latestRow.current ?? 0) * LANE_PX - MAX_HEIGHT_PX / 3);
  }, [focus, hasFocus]);

  const onWheel = (event: WheelEvent) => {
    const across = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && !event.shiftKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const at = timeAt(event.offsetX);
    onWindow((now) =>
      zooms ? zoomed(now, WHEEL_ZOOM ** event.deltaY, at) : panned(now, across / width),
    );
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const at = pointer && timeAt(pointer.offset.x);
    const zoom = (factor: number) => () => onWindow((now) => zoomed(now, factor, at));
    const pan = (share: number) => () => onWindow((now) => panned(now, share));
    dispatchKey(event, {
      '+': zoom(0.5),
      '=': zoom(0.5),
      '-': zoom(2),
      ArrowLeft: pan(-0.2),
      ArrowRight: pan(0.2),
      Escape: () => onWindow(() => ({ from: 0, to: Number.MAX_SAFE_INTEGER })),
    });
  };
  const onPointerUp = ({ offsetX: x, offsetY: y }: PointerEvent) => {
    const [chosen, mark] = [draggedTo(x), markAt({ x, y })];
    if (chosen) onWindow(() => chosen);
    else onPick(mark && spanAt(lanes[mark.row], mark.index));
    setPressedAt(undefined);
  };

  return (
    <div
      class="lanes"
      ref={scroller}
      style={{ height }}
      onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
    >
      <ol aria-label="Lanes" style={{ height: fullHeight }}>
        {visibleRows(lanes.length, scrollTop, height).map((row) => {
          const { key, thread } = lanes[row];
          const owner = thread.role || thread.process_name;
          return (
            <li
              key={key}
              aria-current={key === focus}
              style={{ top: AXIS_PX + row * LANE_PX, height: LANE_PX }}
            >
              <ThreadName thread={thread} />
              {pid && thread.tid === thread.pid && <span class="faint">main</span>}
              {!pid && owner !== thread.name && <span class="muted name">{owner}</span>}
            </li>
          );
        })}
      </ol>
      <div ref={box}>
        <canvas
          ref={canvas}
          tabIndex={0}
          role="application"
          aria-label="Threads over time"
          onWheel={onWheel}
          onKeyDown={onKeyDown}
          onPointerDown={(event) => {
            event.currentTarget.setPointerCapture(event.pointerId);
            setPressedAt(event.offsetX);
          }}
          onPointerMove={({ clientX, clientY, offsetX, offsetY }) =>
            setPointer({ x: clientX, y: clientY, offset: { x: offsetX, y: offsetY } })
          }
          onPointerUp={onPointerUp}
          onPointerCancel={() => setPressedAt(undefined)}
          onPointerLeave={() => setPointer(undefined)}
        />
      </div>
      {pointer && pointed && (
        <Tooltip at={pointer}>
          {marked ? (
            <SpanSummary span={spanAt(pointed, marked.index)} />
          ) : (
            <LaneSummary thread={pointed.thread} />
          )}
        </Tooltip>
      )}
    </div>
  );
}
