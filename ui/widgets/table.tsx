// A table that sorts by any column, keeps that order in the URL, and shows long lists in steps.

import type { ComponentChildren, JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { clamp, formatCount } from '../base/numbers';
import { usePlace } from '../base/place';

export interface Column<Row> {
  id: string;
  title: string;
  hint?: string;
  /** `number` aligns right; `wide` takes the spare width and cuts its text. */
  kind?: 'number' | 'wide';
  width?: string;
  /** A narrower table leaves the column out, so that names keep their room. */
  needs?: 'medium' | 'wide';
  /** A long table gives the same function at each render, and is then sorted only once. */
  sortBy?: (row: Row) => number | string;
  cell: (row: Row) => ComponentChildren;
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  /** Narrows the rows without sorting them again. */
  keep?: (row: Row) => boolean;
  columns: Column<Row>[];
  /** The URL parameter with the order: a column's id, after `-` if reversed. */
  sortParameter: string;
  /** Without it, rows stay as given until the user sorts them. */
  defaultSort?: string;
  pageRows?: number;
  rowProps?: (row: Row) => JSX.HTMLAttributes<HTMLTableRowElement>;
}

/** Numbers go largest first and text from A. */
function sorted<Row>(rows: readonly Row[], key: Column<Row>['sortBy'], reverse: boolean) {
  if (!key) return rows;
  const result = [...rows].sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    return typeof a === 'string' ? a.localeCompare(String(b)) : Number(b) - a;
  });
  return reverse ? result.reverse() : result;
}

const classOf = <Row,>({ kind, needs }: Column<Row>) =>
  `${kind ?? ''} ${needs ? `needs-${needs}` : ''}`;

interface MoreProps {
  shown: number;
  count: number;
  onMore: (shown: number) => void;
}

export function More({ shown, count, onMore }: MoreProps) {
  if (count <= shown) return null;
  return (
    <button class="more" onClick={() => onMore(shown * 3)}>
      Show more ({formatCount(count - shown)})
    </button>
  );
}

export function Table<Row>({ rows, keep, columns, sortParameter, ...props }: Props<Row>) {
  const place = usePlace();
  const [shown, setShown] = useState(props.pageRows ?? 100);
  const order = place.get(sortParameter) || (props.defaultSort ?? '');
  const reverse = order.startsWith('-');
  const active = columns.find(({ id }) => id === order.slice(Number(reverse)));
  const key = active?.sortBy;
  const all = useMemo(() => sorted(rows, key, reverse), [rows, key, reverse]);
  const ordered = useMemo(() => (keep ? all.filter(keep) : all), [all, keep]);

  const heading = (column: Column<Row>) => {
    const descending = (column.kind === 'number') !== reverse;
    const direction = descending ? 'descending' : 'ascending';
    const sort = () =>
      place.update({ [sortParameter]: (column === active && !reverse ? '-' : '') + column.id });
    return (
      <th
        key={column.id}
        class={classOf(column)}
        title={column.hint}
        style={{ width: column.width }}
        aria-sort={column === active ? direction : undefined}
      >
        {column.sortBy ? <button onClick={sort}>{column.title}</button> : column.title}
      </th>
    );
  };

  return (
    <div class="table-box">
      <table class="table" aria-label={props.label}>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>
          {ordered.slice(0, shown).map((row, index) => (
            <tr key={index} {...props.rowProps?.(row)}>
              {columns.map((column) => (
                <td key={column.id} class={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <More shown={shown} count={ordered.length} onMore={setShown} />
    </div>
  );
}

/** A column of figures that sorts by them. */
export function numberColumn<Row>(
  id: string,
  title: string,
  value: (row: Row) => number,
  format: (value: number) => string,
  extra: Partial<Column<Row>> = {},
): Column<Row> {
  const cell = (row: Row) => (value(row) ? format(value(row)) : <span class="faint">0</span>);
  return { id, title, kind: 'number', sortBy: value, cell, ...extra };
}

/** A figure over a bar of its share. */
export function Meter({ share, children }: { share: number; children: ComponentChildren }) {
  return (
    <span class="meter" style={{ '--share': `${clamp(share, 0, 1) * 100}%` }}>
      {children}
    </span>
  );
}
