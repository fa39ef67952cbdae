// Reads times: the `from` and `to` of a URL, and what people type into the range field.

import type { Range } from '../api/answers';
import { dayBefore, formatDay, type Clock } from './clock';

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86400, w: 604800 };

const DURATION = /^(?:last\s+|-)?(\d+(?:\.\d+)?)\s*([smhdw])(?:ec|in|our|ay|eek)?(?:ond|ute)?s?$/i;
const WALL_TIME =
  /^(?:(\d{4}-\d\d-\d\d|yesterday)[ t]+)?(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)?\s*(am|pm)?\s*(z|[+-]\d\d:\d\d)?$/i;
/** A hyphen also starts a zone's offset, so a bare one parts only two times without dates. */
const SEPARATOR = /\s+(?:to|-)\s+|\s*–\s*|(?<=^[\d:.]+)-(?=\d+:)/;

/** The year 10000, past which dates have no ISO form. */
const END_OF_TIME = 253402300800;

export function parseDuration(text: string): number | undefined {
  const match = DURATION.exec(text);
  return match ? Number(match[1]) * UNIT_SECONDS[match[2].toLowerCase()] : undefined;
}

/** A time without a date is the latest such time up to `latest`. */
function parseWallTime(text: string, clock: Clock, latest: number): number | undefined {
  const match = WALL_TIME.exec(text);
  if (!match) return undefined;
  const [, date, hours, minutes, seconds = ':00', half, zone = clock.utc ? 'Z' : ''] = match;
  const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === 'pm' ? 12 : 0) : hours;
  const time = `${String(hour).padStart(2, '0')}:${minutes}${seconds}${zone.toUpperCase()}`;
  const on = (day: string) => Date.parse(`${day}T${time}`) / 1000;
  const today = formatDay(latest, clock);
  if (/^\d/.test(date ?? '')) return on(date);
  return date || on(today) > latest ? on(dayBefore(today)) : on(today);
}

export function parseTime(text: string, clock: Clock, now: number, latest = now) {
  const ago = text.startsWith('-') ? parseDuration(text) : undefined;
  const unix = /^\d+(\.\d+)?$/.test(text) ? Number(text) : undefined;
  const time =
    text === 'now' ? now : ago ? now - ago : (unix ?? parseWallTime(text, clock, latest));
  return time !== undefined && time >= 0 && time < END_OF_TIME ? time : undefined;
}

/** Around a single time: the minute that was named, with two before and two after. */
const BEFORE_SECONDS = 120;
const AFTER_SECONDS = 180;

export function parseRange(typed: string, clock: Clock, now: number): Range | undefined {
  const [first, second, ...rest] = typed.trim().split(SEPARATOR);
  const from = parseTime(first, clock, now);
  if (from === undefined || rest.length > 0) return undefined;
  if (second === undefined) {
    const to = from <= now ? Math.min(now, from + AFTER_SECONDS) : from + AFTER_SECONDS;
    return { from: from - BEFORE_SECONDS, to };
  }
  const to = parseTime(second, clock, now, from + UNIT_SECONDS.d);
  return to !== undefined && to > from ? { from, to } : undefined;
}
