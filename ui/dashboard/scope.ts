// What every view is about: the range, the processes and the threads that the URL selects.

import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { withChanges, type Changes, type Place } from '../base/place';
import type { Range, Status, Task } from './api/answers';
import { BASE } from './api/client';
import type { Clock } from './time/clock';
import { parseTime } from './time/parse';

export interface Moment extends Range {
  /** Only so many seconds of each second, counted from `from`. */
  stripe?: number;
}

export interface Scope {
  status: Status;
  /** The server's time; for a stored file, the end of its data. */
  now: number;
  clock: Clock;
  /** Resolved here, so that all requests of a page ask about the same range. */
  range: Range;
  /** A part of the range, from the heat map or a replay. */
  moment?: Moment;
  live: boolean;
  pid?: string;
  /** The range and the filters as API parameters, with any `extra` ones of the URL. */
  query: (changes?: Changes, extra?: readonly string[]) => URLSearchParams;
}

export const PROCESS_FILTERS = [
  'comm',
  'exe',
  'unit',
  'container',
  'pod',
  'namespace',
  'workload',
  'service',
  'host',
  'cgroup',
  'process',
];
const THREAD_FILTERS = ['thread', 'tid', 'group'];
export const SAMPLE_FILTERS = [
  'weight',
  'state',
  'reason',
  'object',
  'hide_idle',
  'label',
  'match',
  'drop',
];

/** What stays on the way to another process. */
const LASTING = ['from', 'to', 'theme', 'tz', 'layout', 'colors', 'order', 'table'];

/** The tabs between which a selection by label stays. */
export const LABELLED_VIEWS = ['cpu', 'offcpu', 'wall'];

const DEFAULT_SECONDS = 300;
const FLEET_LAG_SECONDS = 120;

export function only(params: URLSearchParams, names: readonly string[]): URLSearchParams {
  return new URLSearchParams([...params].filter(([name]) => names.includes(name)));
}

const seconds = (time: number) => Number(time.toFixed(3));

export function rangeParameters({ from, to }: Range, prefix = ''): Changes {
  return { [`${prefix}from`]: seconds(from), [`${prefix}to`]: seconds(to) };
}

export const goingTo = (range: Range): Changes => ({ ...rangeParameters(range), moment: null });

/** Also stops following live, which would carry the range away from the moment. */
export function goingToMoment(scope: Scope, { from, to, stripe }: Moment): Changes {
  const moment = [from, to, ...(stripe ? [stripe] : [])].map(seconds).join('_');
  return { ...rangeParameters(scope.range), moment };
}

/** For `profile` and `functions`, which alone know stripes. */
export function momentParameters({ moment }: Scope): Changes {
  const stripe = moment?.stripe && `${Math.round(moment.stripe * 1000)}ms`;
  return moment ? { ...rangeParameters(moment), stripe } : {};
}

function link(path: string, params: URLSearchParams): string {
  return path + (params.toString() && '?') + params.toString();
}

export function hostLink(place: Place, changes: Changes = {}): string {
  return link(`${BASE}/`, withChanges(only(place.params, LASTING), changes));
}

export function processLink(place: Place, task: Omit<Task, 'name'>, changes: Changes = {}): string {
  const params = withChanges(only(place.params, LASTING), { process: task.process, ...changes });
  return link(`${BASE}/pid/${task.pid}`, params);
}

/** Keeps who and when, and drops what only the view that is left understands. */
export function viewLink(place: Place, view: string, changes: Changes = {}): string {
  const own = ['search', ...(LABELLED_VIEWS.includes(view) ? ['label'] : [])];
  const kept = only(place.params, [...LASTING, ...PROCESS_FILTERS, ...THREAD_FILTERS, ...own]);
  if (kept.get('group') === 'object') kept.delete('group');
  return link(place.path, withChanges(kept, { view, ...changes }));
}

/** All that the store holds. */
export function history({ status, now }: Pick<Scope, 'status' | 'now'>): Range {
  return { from: Math.min(Math.floor(status.store.oldest ?? now), now - 1), to: now };
}

export const clockOf = (place: Place): Clock => ({ utc: place.get('tz') === 'utc' });

/** Returns what is wrong with the URL, if anything is. */
export function readScope(place: Place, status: Status): Scope | string {
  const stored = status.mode === 'serve';
  const { snapshot } = status;
  const last = Math.max(status.store.newest ?? status.now, snapshot?.to ?? 0);
  // A fleet's present is what all of its hosts have pushed, so that its charts do not end in a dip.
  const pushed = Math.max(status.store.watermark ?? 0, status.now - FLEET_LAG_SECONDS);
  const now = Math.ceil(stored ? last : status.mode === 'fleet' ? pushed : status.now);
  const clock = clockOf(place);
  const to = place.get('to') ? parseTime(place.get('to'), clock, now) : (snapshot?.to ?? now);
  if (to === undefined) return `This link's "to" is not a time: ${place.get('to')}`;
  const usual = stored
    ? (snapshot ?? history({ status, now })).from
    : Math.max(0, to - DEFAULT_SECONDS);
  const from = place.get('from') ? parseTime(place.get('from'), clock, now) : usual;
  if (from === undefined) return `This link's "from" is not a time: ${place.get('from')}`;
  if (from >= to) return `This link's "from" is not before its "to".`;

  const range = { from, to };
  const [start, end, stripe] = place.get('moment').split('_').map(Number);
  const pid = /\/pid\/(\d+)$/.exec(place.path)?.[1];
  return {
    status,
    now,
    clock,
    range,
    moment:
      start >= from - 1 && start < end && end <= to + 1
        ? { from: start, to: end, stripe: stripe > 0 && stripe < 1 ? stripe : undefined }
        : undefined,
    live: !stored && ['', 'now'].includes(place.get('to')),
    pid,
    query: (changes = {}, extra = []) =>
      withChanges(only(place.params, [...PROCESS_FILTERS, ...THREAD_FILTERS, ...extra]), {
        pid,
        ...rangeParameters(range),
        ...changes,
      }),
  };
}

export const ScopeContext = createContext<Scope | null>(null);

export function useScope(): Scope {
  const scope = useContext(ScopeContext);
  if (!scope) throw new Error('useScope() needs a ScopeContext');
  return scope;
}

/** The expression that matches this name alone, or for `worker-*` the whole pool. */
export function threadPattern(name: string, pool = false): string {
  const escaped = name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return `^${pool ? escaped.replace(/\\\*$/, '\\d+') : escaped}$`;
}
