// A profile's weights as a share, an amount (time, bytes, a count) or a rate (cores, bytes a second).

import { traitsOf } from './kinds';
import {
  formatBytes,
  formatCount,
  formatDuration,
  formatLoad,
  formatPercent,
  ratio,
} from './numbers';

export type UnitsName = 'percent' | 'amount' | 'rate';

export interface Units {
  name: UnitsName;
  label: string;
  format: (weight: number) => string;
}

/** What a source says about its weights. */
export interface Measure {
  kind: string;
  unit: string;
  ns_per_unit?: number;
  duration_ns?: number;
}

const NS_PER_UNIT: Partial<Record<string, number>> = {
  nanoseconds: 1,
  microseconds: 1e3,
  milliseconds: 1e6,
  seconds: 1e9,
};

export function amountUnits({ unit, ns_per_unit }: Measure): Units {
  const ns = NS_PER_UNIT[unit] ?? ns_per_unit;
  if (ns) return { name: 'amount', label: 'Time', format: (w) => formatDuration(w * ns) };
  if (unit === 'bytes') return { name: 'amount', label: 'Bytes', format: formatBytes };
  return { name: 'amount', label: unit === 'samples' ? 'Samples' : 'Count', format: formatCount };
}

/** For a level, which has no rate, this is the amount. */
export function rateUnits({ kind, unit, ns_per_unit }: Measure, durationNs: number): Units {
  if (traitsOf(kind).isLevel) return amountUnits({ kind, unit, ns_per_unit });
  const ns = NS_PER_UNIT[unit] ?? ns_per_unit;
  if (ns) {
    const label = traitsOf(kind).load ?? 'Threads';
    return { name: 'rate', label, format: (w) => formatLoad((w * ns) / durationNs) };
  }
  const amount = unit === 'bytes' ? formatBytes : formatCount;
  return { name: 'rate', label: 'Rate', format: (w) => `${amount((w * 1e9) / durationNs)}/s` };
}

/** Every way to show these weights. `whole` is 100%. */
export function availableUnits(measure: Measure, whole: number): Units[] {
  const format = (weight: number) => formatPercent(ratio(weight, whole));
  const units: Units[] = [{ name: 'percent', label: '%', format }, amountUnits(measure)];
  if (!measure.duration_ns || traitsOf(measure.kind).isLevel) return units;
  return [...units, rateUnits(measure, measure.duration_ns)];
}

/** The weight with its unit named, for running text. */
export function spellOut(units: Units, weight: number): string {
  const unnamed = ['Cores', 'Threads', 'Samples'].includes(units.label);
  return units.format(weight) + (unnamed ? ` ${units.label.toLowerCase()}` : '');
}

/** Such as "12.3 s on a CPU" or "4,096 objects". */
export function describeWeight(measure: Measure, weight: number): string {
  const units = amountUnits(measure);
  const { weighed, counted } = traitsOf(measure.kind);
  if (units.label === 'Count')
    return `${units.format(weight)} ${counted?.toLowerCase() ?? ''}`.trim();
  return `${spellOut(units, weight)} ${weighed ?? ''}`.trim();
}
