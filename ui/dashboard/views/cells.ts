// Which cells of a heat map are chosen. Cells count on from the map's start, up one column and
// then the next.

import type { Heatmap } from '../api/answers';
import type { Moment } from '../scope';

type Grid = Pick<Heatmap, 'start' | 'rows'>;

/** Both ends are included. */
export interface Cells {
  first: number;
  last: number;
  /** If set, only so many cells of each second, counted from `first`. */
  stripe?: number;
}

export const between = (a: number, b: number): Cells => ({
  first: Math.min(a, b),
  last: Math.max(a, b),
});

/** The box that has these two corners. */
export function boxOf({ rows }: Grid, a: number, b: number): Cells {
  const columns = between(Math.floor(a / rows), Math.floor(b / rows));
  const offsets = between(a % rows, b % rows);
  const height = offsets.last - offsets.first + 1;
  return {
    first: columns.first * rows + offsets.first,
    last: columns.last * rows + offsets.last,
    stripe: columns.first < columns.last && height < rows ? height : undefined,
  };
}

export function isChosen({ rows }: Grid, { first, last, stripe }: Cells, cell: number): boolean {
  return first <= cell && cell <= last && (cell - first) % rows < (stripe ?? rows);
}

export const momentOf = ({ start, rows }: Grid, { first, last, stripe }: Cells): Moment => ({
  from: start + first / rows,
  to: start + (last + 1) / rows,
  stripe: stripe && stripe / rows,
});

export const cellsOf = ({ start, rows }: Grid, { from, to, stripe }: Moment): Cells => ({
  first: Math.round((from - start) * rows),
  last: Math.round((to - start) * rows) - 1,
  stripe: stripe && Math.round(stripe * rows),
});
