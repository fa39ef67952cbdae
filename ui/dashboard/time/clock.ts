// Times as the user's clock shows them, in the browser's zone or in UTC.

import type { Range } from '../api/answers';

export interface Clock {
  utc: boolean;
}

/** Seconds that the zone is ahead of UTC at that time. */
export function zoneOffset(time: number, { utc }: Clock): number {
  return utc ? 0 : -60 * new Date(time * 1000).getTimezoneOffset();
}

function wallClock(time: number, clock: Clock): string {
  return new Date(Math.round((time + zoneOffset(time, clock)) * 1000)).toISOString();
}

export const formatDay = (time: number, clock: Clock) => wallClock(time, clock).slice(0, 10);

/** With as many digits as tell apart times that are `step` seconds from each other. */
export function formatTime(time: number, clock: Clock, step = 1): string {
  return wallClock(time, clock).slice(11, step < 1 ? 22 : step < 60 ? 19 : 16);
}

export const formatMillisecond = (time: number, clock: Clock) =>
  wallClock(time, clock).slice(11, 23);

/** With its date, unless that is the date of `today`. */
export function formatMoment(time: number, clock: Clock, today: number, step = 1): string {
  const day = formatDay(time, clock);
  return (day === formatDay(today, clock) ? '' : `${day} `) + formatTime(time, clock, step);
}

export function formatRange({ from, to }: Range, clock: Clock, today: number): string {
  const step = to - from < 5 && (from % 1 || to % 1) ? 0.01 : 1;
  return `${formatMoment(from, clock, today, step)} – ${formatMoment(to, clock, from, step)}`;
}

export function zoneName(time: number, clock: Clock): string {
  const offset = zoneOffset(time, clock);
  if (offset === 0) return 'UTC';
  return `UTC${offset > 0 ? '+' : '−'}${formatTime(Math.abs(offset), { utc: true }, 60)}`;
}

/** A range, or the same part of each second in it. */
export function formatSpan(span: Range & { stripe?: number }, clock: Clock, today: number): string {
  const range = formatRange(span, clock, today);
  if (!span.stripe) return range;
  const [first, last] = [span.from, span.from + span.stripe].map((time) => Math.round(time * 1000));
  return `${range}, ms ${first % 1000} to ${last % 1000 || 1000} of each second`;
}
