// The self and total table beside a flame graph. Pointing at a row outlines its boxes.

import { ratio } from '../base/numbers';
import { useTheme } from '../base/theme';
import { Swatch } from '../widgets/controls';
import { Meter, Table, type Column } from '../widgets/table';
import { categoryColor } from './colors';
import type { FunctionRow } from './functions';
import type { Look } from './graph';

interface Props {
  label: string;
  rows: readonly FunctionRow[];
  whole: number;
  look: Look;
}

const SORT_KEYS = {
  name: (row: FunctionRow) => row.name,
  self: (row: FunctionRow) => row.self,
  total: (row: FunctionRow) => row.total,
};

export function FunctionTable({ label, rows, whole, look }: Props) {
  const { dark } = useTheme();
  const weight = (id: 'self' | 'total', title: string, hint: string): Column<FunctionRow> => ({
    id,
    title,
    hint,
    kind: 'number',
    width: '70px',
    sortBy: SORT_KEYS[id],
    cell: (row) => <Meter share={ratio(row[id], whole)}>{look.units.format(row[id])}</Meter>,
  });
  const name: Column<FunctionRow> = {
    id: 'name',
    title: label,
    kind: 'wide',
    sortBy: SORT_KEYS.name,
    cell: (row) => (
      <button
        class="plain"
        title={[row.name, row.module].filter(Boolean).join('\n')}
        onClick={() => look.onFunction(row.name)}
      >
        {look.coloring === 'tiers' && <Swatch color={categoryColor(row.category, dark)} />}
        {row.place ?? row.name}
      </button>
    ),
  };
  return (
    <Table
      label={label}
      rows={rows}
      columns={[
        name,
        weight('self', 'Self', 'On top of the stack'),
        weight('total', 'Total', 'Anywhere on the stack'),
      ]}
      sortParameter="functions_by"
      defaultSort="self"
      rowProps={(row) => ({
        class: row.name === look.linked ? 'linked' : '',
        onMouseEnter: () => look.onLink(row.name),
        onMouseLeave: () => look.onLink(undefined),
      })}
    />
  );
}
