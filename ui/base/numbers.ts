// Numbers as people read them: three significant digits and a unit.

type Steps = readonly (readonly [size: number, suffix: string])[];

const DURATIONS: Steps = [
  [86400e9, ' d'],
  [3600e9, ' h'],
  [60e9, ' min'],
  [1e9, ' s'],
  [1e6, ' ms'],
  [1e3, ' µs'],
  [1, ' ns'],
];

const SIZES: Steps = [
  [2 ** 40, ' TiB'],
  [2 ** 30, ' GiB'],
  [2 ** 20, ' MiB'],
  [2 ** 10, ' KiB'],
  [1, ' B'],
];

const COUNT = new Intl.NumberFormat('en-US', { maximumFractionDigits: 2 });

function rounded(value: number): string {
  return String(value >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

function stepped(value: number, steps: Steps): string {
  if (value === 0) return '0';
  const [size, suffix] = steps.find(([size]) => value >= size) ?? steps[steps.length - 1];
  return rounded(value / size) + suffix;
}

export const formatDuration = (ns: number): string => stepped(ns, DURATIONS);

export const formatBytes = (bytes: number): string => stepped(bytes, SIZES);

export const formatCount = (count: number): string => COUNT.format(count);

/** Cores or threads. What is small but not zero never reads as zero. */
export function formatLoad(load: number): string {
  if (load === 0) return '0';
  if (load < 0.001) return '<0.001';
  return load.toFixed(load < 0.1 ? 3 : load < 100 ? 2 : 0);
}

export function formatPercent(share: number): string {
  if (share === 0) return '0%';
  if (Math.abs(share - 1) < 1e-6) return '100%';
  if (share > 0.999 && share < 1) return '>99.9%';
  return share < 0.001 ? '<0.1%' : `${(share * 100).toFixed(1)}%`;
}

export function formatSigned(value: number, format: (magnitude: number) => string): string {
  if (value === 0) return format(0);
  return (value > 0 ? '+' : '−') + format(Math.abs(value));
}

export const formatFactor = (factor: number): string => `×${rounded(factor)}`;

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export const ratio = (part: number, whole: number): number => (whole > 0 ? part / whole : 0);

export const clamp = (value: number, low: number, high: number): number =>
  Math.max(low, Math.min(high, value));

export function sum<T>(items: readonly T[], value: (item: T) => number): number {
  return items.reduce((total, item) => total + value(item), 0);
}

/** The largest value, or 0. Spreading a long array into Math.max would overflow the stack. */
export function largest<T>(items: readonly T[], value: (item: T) => number): number {
  return items.reduce((most, item) => Math.max(most, value(item)), 0);
}
