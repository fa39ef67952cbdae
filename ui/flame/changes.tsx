// The functions that explain a diff, in the server's order, and how its two sides were scaled.

import { shortName } from '../base/names';
import { formatFactor, formatPercent, formatSigned, largest, ratio } from '../base/numbers';
import { usePlace } from '../base/place';
import type { Units } from '../base/weights';
import { numberColumn, Table, type Column } from '../widgets/table';
import { focusing } from './options';
import { Origin, useSharedNames } from './table';
import type { Scale } from './tree';

export interface Change {
  id: string;
  name: string;
  file?: string;
  module?: string;
  /** What the row accounts for: the function, and callees that have no row of their own. */
  cost: number;
  base_cost: number;
  change: number;
  /** The cost over its own side's total. */
  share: number;
  base_share: number;
  sigmas: number;
  /** The callee that has most of the change. */
  through: string | null;
  with_load: boolean;
}

export interface Comparison {
  changes: Change[];
  scale: Scale;
  base_scale: number;
  /** The factor by which most functions changed together. */
  load: number;
}

export function scalingText({ scale, base_scale }: Pick<Comparison, 'scale' | 'base_scale'>) {
  if (scale === 'none') return 'The baseline is not scaled.';
  const same = scale === 'time' ? 'duration' : 'total';
  return `The baseline is scaled to the same ${same} (${formatFactor(base_scale)}).`;
}

function columnsFor(changes: Change[], { format, label }: Units): Column<Change>[] {
  const biggest = largest(changes, (row) => Math.abs(row.change));
  const bar = ({ change }: Change) => (
    <div class={change > 0 ? 'change up' : 'change down'}>
      <i style={{ width: `${ratio(Math.abs(change), biggest) * 50}%` }} />
    </div>
  );
  const signed = (weight: number) => formatSigned(weight, format);
  const sigmas = (count: number) => `${count.toFixed(0)} σ`;
  return [
    { id: 'bar', title: '', width: '9%', needs: 'medium', cell: bar },
    numberColumn('change', `Change in ${label.toLowerCase()}`, (row) => row.change, signed),
    numberColumn('base', 'Baseline', (row) => row.base_cost, format, { needs: 'medium' }),
    numberColumn('self', 'Selection', (row) => row.cost, format, {
      needs: 'medium',
      hint: 'The function, with its callees that are not listed',
    }),
    numberColumn('share', 'Share', (row) => row.share - row.base_share, String, {
      hint: "Of the baseline's total, and of the selection's. More load alone does not change it.",
      width: '130px',
      needs: 'medium',
      cell: (row) => `${formatPercent(row.base_share)} → ${formatPercent(row.share)}`,
    }),
    numberColumn('sigmas', 'Certainty', (row) => row.sigmas, sigmas, {
      needs: 'wide',
      hint: 'The change in standard deviations of sampling noise',
    }),
    {
      id: 'note',
      title: '',
      kind: 'wide',
      width: '20%',
      needs: 'wide',
      cell: ({ with_load, through }) => {
        const note = with_load
          ? 'moved with the load'
          : through && `mostly in ${shortName(through)}`;
        return (
          <span class="muted" title={note ?? ''}>
            {note}
          </span>
        );
      },
    },
  ];
}

export function Changes({ comparison, units }: { comparison: Comparison; units: Units }) {
  const { changes, load } = comparison;
  const place = usePlace();
  const shared = useSharedNames(changes);
  const name: Column<Change> = {
    id: 'name',
    title: 'Function',
    kind: 'wide',
    width: '32%',
    sortBy: (row) => row.name,
    cell: (row) => (
      <a href={place.href(focusing(row))} title={row.name}>
        {shortName(row.name)}
        {shared.has(row.name) && <Origin file={row.file} module={row.module} />}
      </a>
    ),
  };
  return (
    <>
      <p class="scaling">
        <span class="muted">{scalingText(comparison)}</span>{' '}
        {load !== 1 &&
          `Most functions cost ${formatFactor(load)}, as when the load differs: look at the shares.`}
      </p>
      {changes.length > 0 ? (
        <Table
          label="Changes"
          rows={changes}
          columns={[name, ...columnsFor(changes, units)]}
          sortParameter="changes_by"
          pageRows={6}
        />
      ) : (
        <p>No function changed by more than sampling noise.</p>
      )}
    </>
  );
}
