// How far to trust a view: its lost, incomplete, truncated and unnamed shares.

import { formatPercent, plural } from '../base/numbers';

export interface Shares {
  samples?: number;
  lost: number;
  incomplete: number;
  truncated: number;
  unnamed: number;
}

const MEANINGS = [
  ['lost', 'Samples that were taken but could not be kept'],
  ['incomplete', 'Weight whose stack could not be unwound to its root'],
  ['truncated', 'Weight whose stack was cut at the depth limit'],
  ['unnamed', 'Weight with at least one frame that has no name'],
] as const;

const NOTABLE_SHARE = 0.05;

export function QualityShares({ quality }: { quality: Shares }) {
  return (
    <span class="quality" role="group" aria-label="Data quality">
      {quality.samples ? <span>{plural(quality.samples, 'sample')}</span> : null}
      {MEANINGS.map(([name, meaning]) => (
        <span key={name} title={meaning} class={quality[name] >= NOTABLE_SHARE ? 'notable' : ''}>
          {formatPercent(quality[name])} {name}
        </span>
      ))}
    </span>
  );
}
