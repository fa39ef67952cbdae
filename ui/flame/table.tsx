// The tables of functions and of lines beside a flame graph. Pointing at a function's row outlines
// its boxes.

import { useMemo } from 'preact/hooks';
import { traitsOf } from '../base/kinds';
import { shortName } from '../base/names';
import { formatSigned, ratio } from '../base/numbers';
import { useTheme } from '../base/theme';
import { Swatch } from '../widgets/controls';
import { Meter, Table, type Column } from '../widgets/table';
import { categoryColor } from './colors';
import type { FunctionRow } from './functions';
import type { Look } from './graph';
import { baseName } from './listing';

interface Props {
  rows: readonly FunctionRow[];
  whole: number;
  look: Look;
}

export const FUNCTIONS_ORDER = 'functions_by';

export const usualOrder = (kind: string): 'own' | 'self' => (traitsOf(kind).byOwn ? 'own' : 'self');

const WEIGHTS = {
  own: {
    title: 'Own',
    hint: 'In this function, or in the libraries and the kernel that it calls',
    sortBy: (row: FunctionRow) => row.own,
  },
  self: { title: 'Self', hint: 'On top of the stack', sortBy: (row: FunctionRow) => row.self },
  total: { title: 'Total', hint: 'Anywhere on the stack', sortBy: (row: FunctionRow) => row.total },
  base: {
    title: 'Baseline',
    hint: "The baseline's total, scaled",
    sortBy: (row: FunctionRow) => row.base_total ?? 0,
  },
};

const byName = (row: FunctionRow) => row.name;
const byLine = (row: FunctionRow) => -(row.line ?? 0);
const byChange = (row: FunctionRow) => row.total - (row.base_total ?? 0);

function weightColumn(id: keyof typeof WEIGHTS, { whole, look }: Props): Column<FunctionRow> {
  const weight = WEIGHTS[id].sortBy;
  return {
    id,
    ...WEIGHTS[id],
    kind: 'number',
    width: '70px',
    cell: (row) => (
      <Meter share={ratio(weight(row), whole)}>{look.units.format(weight(row))}</Meter>
    ),
  };
}

/** The names that more than one function has. */
export function useSharedNames(rows: readonly { id?: string; name: string }[]): Set<string> {
  return useMemo(() => {
    const ids = new Map(rows.map(({ name, id }) => [name, id]));
    return new Set(rows.filter(({ name, id }) => ids.get(name) !== id).map(({ name }) => name));
  }, [rows]);
}

/** What tells a function from another of its name. */
export function Origin({ file, module }: { file?: string; module?: string }) {
  return <span class="muted"> {baseName(file || module)}</span>;
}

export function FunctionTable({
  kind,
  isDiff,
  keep,
  ...props
}: Props & { kind: string; isDiff: boolean; keep?: (row: FunctionRow) => boolean }) {
  const { rows, look } = props;
  const { dark } = useTheme();
  const shared = useSharedNames(rows);
  const order = usualOrder(kind);
  const name: Column<FunctionRow> = {
    id: 'name',
    title: 'Function',
    kind: 'wide',
    sortBy: byName,
    cell: (row) => (
      <button
        class="plain"
        title={[row.name, row.file, row.module].filter(Boolean).join('\n')}
        onClick={() => look.onFunction(row)}
      >
        {look.coloring === 'tiers' && <Swatch color={categoryColor(row.category, dark)} />}
        {shortName(row.name)}
        {shared.has(row.name) && <Origin file={row.file} module={row.module} />}
      </button>
    ),
  };
  const weights: Column<FunctionRow>[] = [weightColumn(order, props), weightColumn('total', props)];
  const change: Column<FunctionRow> = {
    id: 'change',
    title: 'Change',
    hint: 'Of the total',
    kind: 'number',
    width: '70px',
    sortBy: byChange,
    cell: (row) => formatSigned(byChange(row), look.units.format),
  };
  if (isDiff) weights.push(weightColumn('base', props), change);
  else if (order === 'own') weights.push(weightColumn('self', props));
  return (
    <Table
      label="Function"
      rows={rows}
      keep={keep}
      columns={[name, ...weights]}
      sortParameter={FUNCTIONS_ORDER}
      defaultSort={order}
      rowProps={(row) => ({
        class: row.id && row.id === look.linked ? 'linked' : '',
        onMouseEnter: () => look.onLink(row.id),
        onMouseLeave: () => look.onLink(undefined),
      })}
    />
  );
}

/** A line is no function, so its row leads nowhere. */
export function LineTable(props: Props) {
  const place: Column<FunctionRow> = {
    id: 'line',
    title: 'Line',
    kind: 'wide',
    sortBy: byLine,
    cell: ({ file, line }) => (
      <span title={file}>{line ? `${baseName(file)}:${line}` : 'no line'}</span>
    ),
  };
  return (
    <Table
      label="Line"
      rows={props.rows}
      columns={[place, weightColumn('self', props), weightColumn('total', props)]}
      sortParameter="lines_by"
      defaultSort="total"
      pageRows={12}
    />
  );
}
