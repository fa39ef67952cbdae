// The heat map: a column for each second, and in it a cell for each 20 ms, from the bottom up.
// Dragging over cells picks a moment or a stripe, whose flame graph appears below.

import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { freshContext, useWidth } from '../../base/canvas';
import { dispatchKey } from '../../base/keys';
import { clamp } from '../../base/numbers';
import { usePlace } from '../../base/place';
import { useTheme, type Theme } from '../../base/theme';
import { rateUnits, spellOut } from '../../base/weights';
import { Tooltip, type Point } from '../../widgets/tooltip';
import type { Heatmap } from '../api/answers';
import { useApi } from '../api/client';
import { Card, Empty } from '../card';
import { goingToMoment, rangeParameters, SAMPLE_FILTERS, useScope } from '../scope';
import { formatSpan, formatTime, type Clock } from '../time/clock';
import { hatching } from '../time/plot';
import { between, boxOf, cellsOf, isChosen, momentOf, type Cells } from './cells';
import { StacksCard } from './stacks';

const MAX_SECONDS = 3600;
const CELL_HEIGHT_PX = 4;
const AXIS_PX = 20;
const MIN_COLUMN_PX = 2;
const LABEL_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300];

/** A drag that strays no further sideways stays in its column. */
const SLIP_PX = 10;

const weightOf = (map: Heatmap, cell: number) =>
  map.columns[Math.floor(cell / map.rows)]?.[cell % map.rows] ?? 0;

/** Lightness alone carries the order, so it reads the same to every eye. */
function heatColor(share: number, dark: boolean): string {
  return dark
    ? `hsl(${8 + 38 * share} ${45 + 50 * share}% ${20 + 46 * share}%)`
    : `hsl(${44 - 40 * share} ${98 - 18 * share}% ${85 - 47 * share}%)`;
}

interface Drawing {
  map: Heatmap;
  columnPx: number;
  theme: Theme;
  clock: Clock;
  selected?: Cells;
}

/** Fills consecutive cells, with one rectangle for each column that they touch. */
function fillCells(context: CanvasRenderingContext2D, { map, columnPx }: Drawing, cells: Cells) {
  const [first, last] = [Math.max(0, cells.first), cells.last];
  for (let column = Math.floor(first / map.rows); column * map.rows <= last; column++) {
    const low = Math.max(0, first - column * map.rows);
    const high = Math.min(map.rows, last + 1 - column * map.rows);
    const [left, right] = [column, column + 1].map((edge) => Math.round(edge * columnPx));
    const top = (map.rows - high) * CELL_HEIGHT_PX;
    context.fillRect(left, top, right - left - Number(columnPx > 8), (high - low) * CELL_HEIGHT_PX);
  }
}

function drawHeatmap(context: CanvasRenderingContext2D, drawing: Drawing): void {
  const { map, columnPx, theme, selected } = drawing;
  const count = map.columns.length * map.rows;
  context.fillStyle = theme.color('raised');
  fillCells(context, drawing, between(0, count - 1));
  context.fillStyle = hatching(context, theme);
  for (const gap of [...map.quality.gaps, ...(map.quality.lossy ?? [])]) {
    fillCells(context, drawing, cellsOf(map, gap));
  }
  if (selected) {
    context.fillStyle = theme.color('series-4');
    const { first, last, stripe = last - first + 1 } = selected;
    for (let cell = first; cell <= last; cell += selected.stripe ? map.rows : Infinity) {
      fillCells(context, drawing, between(cell, Math.min(last, cell + stripe - 1)));
    }
  }
  for (let cell = 0; cell < count; cell++) {
    if (!weightOf(map, cell)) continue;
    const chosen = selected && isChosen(map, selected, cell);
    context.fillStyle = chosen
      ? theme.color('series-0')
      : heatColor(weightOf(map, cell) / map.max, theme.dark);
    fillCells(context, drawing, between(cell, cell));
  }

  context.font = `11px ${theme.font}`;
  context.fillStyle = theme.color('muted');
  const step = LABEL_STEPS.find((seconds) => seconds * columnPx >= 90) ?? 300;
  for (let time = Math.ceil(map.start / step) * step; time < map.to; time += step) {
    const [x, y] = [Math.round((time - map.start) * columnPx), map.rows * CELL_HEIGHT_PX];
    context.fillRect(x, y, 1, 5);
    context.fillText(formatTime(time, drawing.clock, step), x + 3, y + 15);
  }
}

function Grid({ map }: { map: Heatmap }) {
  const place = usePlace();
  const scope = useScope();
  const theme = useTheme();
  const box = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const columnPx = Math.max(MIN_COLUMN_PX, useWidth(box) / map.columns.length);
  const [drag, setDrag] = useState<{ cell: number; x: number; cells: Cells }>();
  const [pointed, setPointed] = useState<{ cell: number; at: Point }>();
  const lastCell = map.columns.length * map.rows - 1;
  const chosen = drag?.cells ?? (scope.moment && cellsOf(map, scope.moment));
  const { first, last, stripe } = chosen ?? {};
  const { utc } = scope.clock;

  useLayoutEffect(() => {
    const height = map.rows * CELL_HEIGHT_PX + AXIS_PX;
    const context = freshContext(canvas.current, Math.floor(columnPx * map.columns.length), height);
    const selected =
      first === undefined || last === undefined ? undefined : { first, last, stripe };
    if (context) drawHeatmap(context, { map, columnPx, theme, clock: { utc }, selected });
  }, [map, columnPx, theme, utc, first, last, stripe]);

  // A map that is wider than its box opens on what is chosen, or else on its newest part.
  const seconds = map.columns.length;
  const opensOn = useRef(first);
  useLayoutEffect(() => {
    if (!box.current) return;
    const column = opensOn.current === undefined ? seconds : opensOn.current / map.rows;
    box.current.scrollLeft = column * columnPx - box.current.clientWidth / 2;
  }, [seconds, columnPx, map.rows]);

  const cellAt = ({ offsetX, offsetY }: PointerEvent) =>
    clamp(Math.floor(offsetX / columnPx), 0, map.columns.length - 1) * map.rows +
    clamp(map.rows - 1 - Math.floor(offsetY / CELL_HEIGHT_PX), 0, map.rows - 1);
  const draggedTo = (start: { cell: number; x: number }, event: PointerEvent): Cells => {
    const cell = cellAt(event);
    if (Math.abs(event.offsetX - start.x) > SLIP_PX) {
      return event.shiftKey ? between(start.cell, cell) : boxOf(map, start.cell, cell);
    }
    return between(start.cell, start.cell - (start.cell % map.rows) + (cell % map.rows));
  };
  const pick = (cells: Cells) =>
    place.update(
      goingToMoment(scope, momentOf(map, cells)),
      scope.moment && !drag ? 'replace' : 'push',
    );
  const onKeyDown = (event: KeyboardEvent) => {
    const moved = (cell = lastCell, by: number) => clamp(cell + by, 0, lastCell);
    const move = (by: number) => () =>
      pick({ ...between(moved(first, event.shiftKey ? 0 : by), moved(last, by)), stripe });
    dispatchKey(event, {
      ArrowUp: move(1),
      ArrowDown: move(-1),
      ArrowRight: move(map.rows),
      ArrowLeft: move(-map.rows),
      Escape: () => place.update({ moment: null }),
    });
  };
  const units = rateUnits(map, map.cell_ns);
  const scale = [0, 0.5, 1].map((share) => heatColor(share, theme.dark));

  return (
    <div class="heatmap">
      <div class="offsets muted" style={{ height: map.rows * CELL_HEIGHT_PX }}>
        <span>1 s</span>
        <span>500 ms</span>
        <span>0</span>
      </div>
      <div ref={box}>
        <canvas
          ref={canvas}
          tabIndex={0}
          role="application"
          aria-label="Heat map cells"
          onKeyDown={onKeyDown}
          onPointerDown={(event) => {
            event.currentTarget.setPointerCapture(event.pointerId);
            const cell = cellAt(event);
            setDrag({ cell, x: event.offsetX, cells: between(cell, cell) });
          }}
          onPointerMove={(event) => {
            setPointed({ cell: cellAt(event), at: { x: event.clientX, y: event.clientY } });
            if (drag) setDrag({ ...drag, cells: draggedTo(drag, event) });
          }}
          onPointerUp={(event) => {
            if (drag) pick(draggedTo(drag, event));
            setDrag(undefined);
          }}
          onPointerCancel={() => setDrag(undefined)}
          onPointerLeave={() => setPointed(undefined)}
        />
      </div>
      <div class="key">
        <span>little</span>
        <i class="scale" style={{ background: `linear-gradient(to right, ${scale.join()})` }} />
        <span>{spellOut(units, map.max)}</span>
        <span class="spacer" />
        <span>
          {columnPx === MIN_COLUMN_PX && 'Scroll sideways for more. '}Drag a box for its flame
          graph; with Shift, for all the time between
        </span>
      </div>
      {pointed && (
        <Tooltip at={pointed.at}>
          <strong>
            {formatSpan(
              momentOf(map, drag?.cells ?? between(pointed.cell, pointed.cell)),
              scope.clock,
              map.start,
            )}
          </strong>
          {!drag && <p>{spellOut(units, weightOf(map, pointed.cell))}</p>}
        </Tooltip>
      )}
    </div>
  );
}

export function HeatmapView({ kind }: { kind: string }) {
  const place = usePlace();
  const scope = useScope();
  const { range, moment } = scope;
  const cut = range.to - range.from > MAX_SECONDS;
  const shown = { from: cut ? range.to - MAX_SECONDS : range.from, to: range.to };
  const query = scope.query({ kind, ...rangeParameters(shown) }, SAMPLE_FILTERS);
  const whole = moment && (
    <button onClick={() => place.update({ moment: null })}>Show the whole range</button>
  );
  return (
    <>
      <Card
        title="Heat map"
        subtitle={`${cut ? "the range's last hour, in " : ''}20 ms cells`}
        source={{ route: 'heatmap', query }}
        fetched={useApi('heatmap', query)}
      >
        {(map) =>
          map.max > 0 ? (
            <Grid map={map} />
          ) : (
            <Empty title="No timed samples here">
              Nothing ran, or this range is so old that only its totals are left.
            </Empty>
          )
        }
      </Card>
      <StacksCard title="Flame graph" kind={kind} controls={whole} />
    </>
  );
}
