// Reads times: the `from` and `to` of a URL, and what people type or paste into the range field.

import type { Range } from '../api/answers';
import { formatDay, type Clock } from './clock';

const DAY = 86400;
const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: DAY, w: 7 * DAY };
const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');

const TERM =
  /(\d+(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)(?![a-z]) ?/g;
const MONTH = `(?<month>${MONTHS.join('|')})[a-z]*`;
const DATES = [
  /^(?<year>\d{4})[-/](?<month>\d\d?)[-/](?<day>\d\d?)(?:$|[ t_])/,
  RegExp(`^${MONTH} (?<day>\\d\\d?)(?:,? (?<year>\\d{4}))?(?:$|,? )`),
  RegExp(`^(?<day>\\d\\d?)[-/ ]${MONTH}(?:[-/ ](?<year>\\d{4}))?(?:$|[ :])`),
  /^(?<word>today|yesterday)(?:$| )/,
];
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? (?=.*[-/ ].*:)/;
const TIME =
  /^(?<hour>\d\d?)(?:(?:[:.]|(?<=\d\d))(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?)? ?(?<half>[ap]m)? ?(?<zone>z|utc|gmt)? ?(?<offset>[+-]\d\d(?::?\d\d)?)?(?: utc)?(?: (?<year>\d{4}))?$/;
/** A hyphen also starts a zone's offset, so a bare one parts only two times without dates. */
const SEPARATOR = / (?:to|-) | ?– ?|(?<=^[\d:.]+)-(?=\d+:)/;

/** The year 10000, past which dates have no ISO form. */
const END_OF_TIME = 253402300800;

const tidy = (text: string) =>
  text
    .toLowerCase()
    .replace(/[[\]"']/g, '')
    .replace(/\s+/g, ' ')
    .trim();

/** Such as `15m`, `1h30m` or `last 2 hours`, in seconds. */
export function parseDuration(typed: string): number | undefined {
  let seconds = 0;
  const terms = tidy(typed).replace(/^(?:last |-)/, '');
  const rest = terms.replace(TERM, (_, count: string, unit: string) => {
    seconds += Number(count) * UNIT_SECONDS[unit[0]];
    return '';
  });
  return rest === '' && seconds > 0 ? seconds : undefined;
}

/** A time on a clock, with as much of its date and zone as was written. */
interface WallTime {
  year?: number;
  month?: number;
  day?: number;
  daysAgo?: number;
  /** Since midnight; none for a whole day. */
  seconds?: number;
  offset?: number;
}

type Groups = Partial<Record<string, string>>;

function readDate({ year, month, day, word }: Groups): WallTime {
  if (word) return { daysAgo: Number(word === 'yesterday') };
  if (!month) return {};
  const index = MONTHS.includes(month) ? MONTHS.indexOf(month) : Number(month) - 1;
  return { year: year ? Number(year) : undefined, month: index, day: Number(day) };
}

function readOffset({ zone, offset }: Groups): number | undefined {
  if (!offset) return zone ? 0 : undefined;
  const [hours, minutes] = [offset.slice(1, 3), offset.slice(3).replace(':', '')].map(Number);
  return (offset[0] === '-' ? -60 : 60) * (hours * 60 + minutes);
}

function readWallTime(written: string): WallTime | undefined {
  const text = written.replace(WEEKDAY, '');
  const dated = DATES.map((pattern) => pattern.exec(text)).find(Boolean);
  const date = readDate(dated?.groups ?? {});
  if (dated?.[0] === text) return date;
  const time: Groups | undefined = TIME.exec(text.slice(dated?.[0].length))?.groups;
  // A bare 15 could be minutes, an hour or a day.
  if (!time || !(time.minute ?? time.half) || (time.year && !date.day)) return undefined;
  const [hour, minute, second] = [time.hour, time.minute, time.second?.replace(',', '.')].map(
    (digits) => Number(digits ?? 0),
  );
  if (hour > (time.half ? 12 : 23) || minute > 59 || second >= 61) return undefined;
  const hours = time.half ? (hour % 12) + (time.half === 'pm' ? 12 : 0) : hour;
  const year = time.year ? Number(time.year) : date.year;
  return { ...date, year, seconds: hours * 3600 + minute * 60 + second, offset: readOffset(time) };
}

/** What is left out of its date makes it the latest such time up to `latest`. */
function resolve(wall: WallTime, clock: Clock, now: number, latest: number): number | undefined {
  const { seconds = 0, offset = clock.utc ? 0 : undefined } = wall;
  const dateOf = (time: number) =>
    formatDay(time + (offset ?? 0), { utc: offset !== undefined })
      .split('-')
      .map(Number);
  const on = (year: number, month: number, day: number) =>
    offset === undefined
      ? new Date(year, month, day, 0, 0, seconds).getTime() / 1000 + (seconds % 1)
      : Date.UTC(year, month, day) / 1000 + seconds - offset;

  const { month, day, daysAgo } = wall;
  if (month === undefined || day === undefined) {
    const [year, thisMonth, today] = dateOf(daysAgo === undefined ? latest : now);
    const time = on(year, thisMonth - 1, today - (daysAgo ?? 0));
    return daysAgo === undefined && time > latest ? on(year, thisMonth - 1, today - 1) : time;
  }
  const [thisYear] = dateOf(latest);
  const year = wall.year ?? thisYear - Number(on(thisYear, month, day) > latest + DAY);
  const exists = year >= 1970 && new Date(Date.UTC(year, month, day)).getUTCMonth() === month;
  return exists ? on(year, month, day) : undefined;
}

const isTime = (time?: number): time is number =>
  time !== undefined && time >= 0 && time < END_OF_TIME;

/** A time that needs no clock: now, so long ago, or Unix time from seconds to nanoseconds. */
function readInstant(text: string, now: number): number | undefined {
  if (text === 'now') return now;
  const digits = /^@?(\d{9,19})(\.\d+)?$/.exec(text)?.[1].length;
  if (digits)
    return Number(text.replace('@', '')) / 1000 ** Math.max(0, Math.floor((digits - 9) / 3));
  const ago = /^-|\bago$/.test(text) && parseDuration(text.replace(/ ago$/, ''));
  return ago ? now - ago : undefined;
}

/** Of a URL, where any number is Unix seconds, as in the API. */
export function parseTime(text: string, clock: Clock, now: number): number | undefined {
  const wall = readWallTime(tidy(text));
  const time = /^\d+(\.\d+)?$/.test(text)
    ? Number(text)
    : (readInstant(tidy(text), now) ?? (wall && resolve(wall, clock, now, now)));
  return isTime(time) ? time : undefined;
}

/** Around a single time: the minute that was named, with two before and two after. */
const BEFORE_SECONDS = 120;
const AFTER_SECONDS = 180;

const NOT_A_TIME = 'That is not a time or a range.';

/** Returns what is wrong, if anything is. */
export function parseRange(typed: string, clock: Clock, now: number): Range | string {
  const texts = tidy(typed).split(SEPARATOR);
  const walls = texts.map(readWallTime);
  const offset = walls.find((wall) => wall?.offset !== undefined)?.offset;
  const timeOf = (at: number, latest: number, later = 0) => {
    const wall = walls[at];
    if (!wall) return readInstant(texts[at], now);
    const seconds = wall.seconds ?? later;
    return resolve({ ...wall, seconds, offset: wall.offset ?? offset }, clock, now, latest);
  };

  let from = timeOf(0, now);
  if (!isTime(from) || texts.length > 2) return NOT_A_TIME;
  // An end without a date may lie past midnight, but within half a day.
  let to = timeOf(texts.length - 1, texts.length > 1 ? from + DAY : now, DAY);
  const end = walls[1];
  if (to && end && !end.day && end.daysAgo === undefined && to - from > DAY / 2) {
    if ((end.seconds ?? 0) <= (walls[0]?.seconds ?? -1)) to = from;
  }
  if (texts.length === 1 && to === from) {
    to = from <= now ? Math.min(now, from + AFTER_SECONDS) : from + AFTER_SECONDS;
    from -= BEFORE_SECONDS;
  }
  if (!isTime(from) || !isTime(to)) return NOT_A_TIME;
  return to > from ? { from, to } : 'That range ends before it starts.';
}
