// Small pictures for table cells.

import { formatPercent, ratio, sum } from '../base/numbers';

export interface Segment {
  label: string;
  value: number;
  color: string;
  /** A pale segment takes the page's text colour. */
  pale?: boolean;
}

const NO_BREAK = '\u00a0';

interface BarProps {
  name: string;
  segments: readonly Segment[];
  format: (value: number) => string;
  /** The value of a full-width bar, where bars share a scale. */
  scale?: number;
  /** What shares are of, if not of the segments' sum. */
  whole?: number;
}

export function StackedBar({ name, segments, format, scale, whole }: BarProps) {
  const total = sum(segments, ({ value }) => value);
  return (
    <div class="bar">
      {segments
        .filter(({ value }) => value > 0)
        .map(({ label, value, color, pale }, index) => {
          const share = formatPercent(ratio(value, whole ?? total));
          const width = ratio(value, scale ?? total);
          return (
            <span
              key={index}
              class={pale ? 'pale' : ''}
              title={`${name} / ${label}: ${format(value)} (${share})`}
              style={{ width: `${width * 100}%`, background: color }}
            >
              <span>
                {label.replaceAll(' ', NO_BREAK)} {share}
              </span>
            </span>
          );
        })}
    </div>
  );
}

/** All sparklines of a table share `top`, so that their heights compare. */
export function Sparkline({ values, top }: { values: readonly number[]; top: number }) {
  const height = (value: number) => (value > 0 ? Math.max(0.05, ratio(value, top)) : 0);
  const steps = values.map((value, index) => `V${(1 - height(value)).toFixed(3)}H${index + 1}`);
  return (
    <svg
      class="sparkline"
      viewBox={`0 0 ${values.length} 1`}
      preserveAspectRatio="none"
      aria-hidden="true"
    >
      <path d={`M0 1${steps.join('')}V1z`} />
    </svg>
  );
}
