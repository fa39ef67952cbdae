// How far to trust a view: its lost, incomplete, truncated and unnamed shares.

import { traitsOf } from '../base/kinds';
import { formatPercent, plural } from '../base/numbers';

/** A share is null in a view that does not measure it. */
export interface Shares {
  samples?: number;
  lost: number;
  incomplete: number | null;
  truncated: number | null;
  unnamed: number | null;
  folded?: number | null;
  sampling_error?: number | null;
  averaging_error?: number;
}

const MEANINGS = [
  ['lost', 'Samples that were taken but could not be kept'],
  ['incomplete', 'Weight whose stack could not be unwound to its root'],
  ['truncated', 'Weight whose stack was cut at the depth limit'],
  ['unnamed', 'Weight whose innermost frame has no name'],
] as const;

const FOLDED_MEANING = 'Weight under [rare]: an earlier version kept only its outer frames';
const ERROR_MEANING =
  'Light stacks were resampled. Totals are exact, and each share is within this many percentage points';
const AVERAGING_MEANING =
  "The range cuts stored counters, so a thread's times may be off by this much of the range";

const NOTABLE_SHARE = 0.05;
/** Nearly every range cuts a bucket, so the error is shown only where it matters. */
const LEAST_AVERAGING_ERROR = 0.02;

/** `kind` says what `samples` counts: an allocation's sample stands for many objects. */
export function QualityShares({ quality, kind = '' }: { quality: Shares; kind?: string }) {
  const counted = (traitsOf(kind).counted ?? 'Samples').toLowerCase();
  const averaging = quality.averaging_error ?? 0;
  return (
    <span class="quality" role="group" aria-label="Data quality">
      {quality.samples ? <span>{plural(quality.samples, counted.slice(0, -1))}</span> : null}
      {MEANINGS.map(([name, meaning]) => {
        const share = quality[name];
        return share === null ? null : (
          <span key={name} title={meaning} class={share >= NOTABLE_SHARE ? 'notable' : ''}>
            {formatPercent(share)} {name}
          </span>
        );
      })}
      {quality.folded ? (
        <span title={FOLDED_MEANING} class={quality.folded >= NOTABLE_SHARE ? 'notable' : ''}>
          {formatPercent(quality.folded)} folded
        </span>
      ) : null}
      {quality.sampling_error ? (
        <span
          title={ERROR_MEANING}
          class={quality.sampling_error >= NOTABLE_SHARE ? 'notable' : ''}
        >
          resampled: ±{(Math.ceil(quality.sampling_error * 1000) / 10).toFixed(1)} points
        </span>
      ) : null}
      {averaging >= LEAST_AVERAGING_ERROR ? (
        <span title={AVERAGING_MEANING} class={averaging >= NOTABLE_SHARE ? 'notable' : ''}>
          averaged: ±{Math.ceil(averaging * 100)}%
        </span>
      ) : null}
    </span>
  );
}
