// The flame graph of stored samples. The server shapes and prunes the tree, and a zoom asks it for
// what it pruned there.

import type { ComponentChildren } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import { KINDS } from '../../base/kinds';
import { choose, usePlace, withChanges, type Changes, type Place } from '../../base/place';
import { ALL_FUNCTIONS, Explorer, type Profile } from '../../flame/explorer';
import type { FunctionRow } from '../../flame/functions';
import { readFocus, readOptions, type Defaults } from '../../flame/options';
import { FUNCTIONS_ORDER, usualOrder } from '../../flame/table';
import { isFunction, treeFromFlat, type FunctionRef } from '../../flame/tree';
import type { Answers, Flat } from '../api/answers';
import { apiPath, useApi, useFetched, type Fetched } from '../api/client';
import { Card, Caveats, Empty } from '../card';
import { momentParameters, SAMPLE_FILTERS, useScope } from '../scope';
import { PROFILE_FORMATS } from '../export';
import { formatSpan } from '../time/clock';
import { Replay } from '../time/replay';

const DEFAULTS: Defaults = { layout: 'icicle', hidden: ['interpreter'] };

export const SHAPES = ['exclude', 'include', 'lines', 'split_tiers', 'collapse'];

const MAX_NODES = 20_000;
const FIRST_FUNCTIONS = 2000;
const MAX_FUNCTIONS = 100_000;
const HEIGHT_PX = 560;

/** What the server's weights are worth in the unit of the tree, which for CPU is a sample. */
function toTreeUnits(from: string, { unit, ns_per_unit }: Flat) {
  const perUnit = from === 'nanoseconds' ? (unit === 'microseconds' ? 1e3 : ns_per_unit) : 1;
  return (weight: number) => weight / (perUnit ?? 1);
}

function inTreeUnits(table: Answers['functions'], flat: Flat) {
  const scaled = toTreeUnits(table.unit, flat);
  const rows = table.functions.map((row) => ({
    ...row,
    self: scaled(row.self),
    total: scaled(row.total),
    own: scaled(row.own),
  }));
  return { whole: scaled(table.total), rows };
}

/** Rates are over the time that was collected, so that a gap does not lower them. */
const withoutGaps = (flat: Flat): Flat => ({ ...flat, duration_ns: flat.covered_ns });

/** The heaviest functions in the table's order, or all of them where that would hide some. */
function useFunctions(query: URLSearchParams | null): Fetched<Answers['functions']> {
  const place = usePlace();
  const order = place.get(FUNCTIONS_ORDER) || usualOrder(query?.get('kind') ?? '');
  const sort = choose(order, ['self', 'total', 'own']);
  const asking = (limit: number) => query && withChanges(query, { sort, limit });
  const heaviest = useApi('functions', asking(FIRST_FUNCTIONS));
  const wantsAll = sort !== order || place.get('search') || place.get(ALL_FUNCTIONS);
  const all = useApi(
    'functions',
    wantsAll && heaviest.data?.omitted ? asking(MAX_FUNCTIONS) : null,
  );
  // If the server refuses so many, the table says how many it lacks.
  return { ...heaviest, data: all.data ?? heaviest.data, loading: heaviest.loading || all.loading };
}

/** The answer by line has the function's callees too. */
function linesOf(focus: FunctionRef, functions: FunctionRow[], lines: FunctionRow[]) {
  const ids = focus.id
    ? [focus.id]
    : functions.filter((row) => isFunction(row, focus)).map(({ id }) => id);
  return lines.filter(({ id }) => ids.includes(id));
}

function useTree(route: string, query: URLSearchParams | null, zoom: string) {
  const pathFor = (zoom: string) =>
    query && apiPath(route, withChanges(query, { format: 'flat', max_nodes: MAX_NODES, zoom }));
  // A tree that came whole needs no second request when it is zoomed.
  const whole = useRef<{ unzoomed: string | null; path: string | null }>();
  const unzoomed = pathFor('');
  const path = whole.current?.unzoomed === unzoomed ? whole.current.path : pathFor(zoom);
  const fetched = useFetched<Flat>(path);
  const data = useMemo(() => fetched.data && withoutGaps(fetched.data), [fetched.data]);
  if (data && !data.pruned && !fetched.loading) whole.current = { unzoomed, path };
  return { ...fetched, data, tree: useMemo(() => data && treeFromFlat(data), [data]) };
}

type Stacks = Flat & { profile: Profile };

const shapeOf = (place: Place): Changes => {
  const focus = readFocus(place);
  return focus ? { function: focus.name, function_id: focus.id } : { invert: place.get('invert') };
};

function useStacks(query: URLSearchParams, diff?: Answers['diff']): Fetched<Stacks> {
  const place = usePlace();
  const route = diff ? 'diff' : 'profile';
  const { id, name } = readFocus(place) ?? {};
  const focus = useMemo(() => (name === undefined ? undefined : { id, name }), [id, name]);
  const asking = (changes: Changes) => withChanges(query, changes);
  const shape = shapeOf(place);
  const main = useTree(route, asking(shape), place.get('zoom'));
  const callers = useTree(
    route,
    focus ? asking({ ...shape, invert: 1 }) : null,
    place.get('callers_zoom'),
  );
  const tabled = route === 'profile';
  const functions = useFunctions(tabled ? query : null);
  const byLine = asking({ ...shape, lines: 1, split_tiers: null, limit: MAX_FUNCTIONS });
  const lines = useApi('functions', tabled && focus ? byLine : null);

  const parts = [main, callers, functions, lines];
  const loading = parts.some((part) => part.loading);
  const error = parts.find((part) => part.error)?.error;
  // The parts appear together, so that a table never stands beside another range's graph.
  const shown = useRef<Stacks>();
  shown.current = useMemo(() => {
    if (loading) return shown.current;
    if (error || !main.data || !main.tree) return undefined;
    const table = functions.data && inTreeUnits(functions.data, main.data);
    const whole = diff ? toTreeUnits(diff.unit, main.data)(diff.total) : table?.whole;
    const profile: Profile = {
      measure: main.data,
      whole: focus && whole ? whole : main.data.total,
      tree: main.tree,
      callers: callers.tree,
      functions: table?.rows,
      omitted: functions.data?.omitted,
      lines:
        focus &&
        table &&
        lines.data &&
        linesOf(focus, table.rows, inTreeUnits(lines.data, main.data).rows),
      hiddenCategories: main.data.hidden,
    };
    return { ...main.data, profile };
  }, [loading, error, diff, focus, main.data, main.tree, callers.tree, functions.data, lines.data]);
  return {
    data: shown.current,
    error,
    loading,
    retry: () => parts.forEach((part) => part.retry()),
  };
}

interface Props {
  title: string;
  subtitle?: string;
  kind: string;
  /** The comparison to draw, if it is a diff. */
  diff?: Answers['diff'];
  controls?: ComponentChildren;
  replay?: boolean;
  /** What to try when there are no samples. */
  advice?: ComponentChildren;
}

export function StacksCard({ kind, diff, controls, replay, advice, ...heading }: Props) {
  const place = usePlace();
  const scope = useScope();
  const route = diff ? 'diff' : 'profile';
  const comparison = diff && { ...diff.baseline.parameters, scale: diff.scale };
  const during = momentParameters(scope);
  const query = scope.query({ kind, ...during, ...comparison }, [...SAMPLE_FILTERS, ...SHAPES]);
  const alsoHidden = KINDS[kind].hidden ?? [];
  for (const category of alsoHidden) query.append('exclude', category);
  const fetched = useStacks(query, diff);
  const defaults: Defaults = {
    ...DEFAULTS,
    hidden: [...DEFAULTS.hidden, ...alsoHidden],
    units: diff && (diff.scale === 'time' ? 'rate' : 'amount'),
  };
  const options = readOptions(place, defaults);
  const source = {
    route,
    query: withChanges(query, shapeOf(place)),
    formats: comparison ? ['json', 'html', 'svg', 'folded'] : PROFILE_FORMATS,
  };
  const allControls = (
    <>
      {controls}
      {replay && <Replay ready={!fetched.loading} />}
    </>
  );
  return (
    <Card {...heading} controls={allControls} source={source} fetched={fetched} bare>
      {(stacks) =>
        stacks.profile.whole > 0 || stacks.base_total || options.focus ? (
          <Explorer
            profile={stacks.profile}
            options={options}
            defaults={defaults}
            heightPx={HEIGHT_PX}
            when={formatSpan(
              { ...stacks, stripe: scope.moment?.stripe },
              scope.clock,
              scope.status.now,
            )}
          >
            <Caveats answer={stacks} />
          </Explorer>
        ) : (
          <>
            <Empty title="No samples here">{advice}</Empty>
            <footer>
              <Caveats answer={stacks} />
            </footer>
          </>
        )
      }
    </Card>
  );
}
