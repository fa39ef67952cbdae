// The flame graph of stored samples. The server shapes and prunes the tree, and a zoom asks it for
// what it pruned there.

import type { ComponentChildren } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import { KINDS } from '../../base/kinds';
import { usePlace, withChanges, type Changes } from '../../base/place';
import { Explorer, type Profile } from '../../flame/explorer';
import type { FunctionRow } from '../../flame/functions';
import { readOptions, type Defaults } from '../../flame/options';
import { treeFromFlat } from '../../flame/tree';
import type { Answers, Flat } from '../api/answers';
import { apiPath, useApi, useFetched, type Fetched } from '../api/client';
import { Card, Caveats, Empty } from '../card';
import { rangeParameters, SAMPLE_FILTERS, useScope } from '../scope';
import { PROFILE_FORMATS } from '../share';
import { Replay } from '../time/replay';

const DEFAULTS: Defaults = { layout: 'icicle', hidden: ['interpreter'], offersLines: true };

export const SHAPES = ['exclude', 'include', 'lines', 'split_tiers', 'collapse'];

const MAX_NODES = 20_000;
const MAX_FUNCTIONS = 2000;
const HEIGHT_PX = 560;

/** What the server's weights are worth in the unit of the tree, which for CPU is a sample. */
function inTreeUnits(table: Answers['functions'], { unit, ns_per_unit }: Flat) {
  const perUnit = table.unit === 'nanoseconds' ? (unit === 'microseconds' ? 1e3 : ns_per_unit) : 1;
  const scaled = (weight: number) => weight / (perUnit ?? 1);
  const rows = table.functions.map((row) => ({
    ...row,
    self: scaled(row.self),
    total: scaled(row.total),
  }));
  return { whole: scaled(table.total), rows };
}

/** Rates are over the time that was collected, so that a gap does not lower them. */
function withoutGaps(flat: Flat): Flat {
  if (!flat.base) return { ...flat, duration_ns: flat.covered_ns };
  // Lost samples on one side must not read as a change.
  const sampled = ({ covered_ns, quality }: Flat | NonNullable<Flat['base']>) =>
    covered_ns * (1 - quality.lost - (quality.pending ?? 0));
  return { ...flat, duration_ns: sampled(flat), base_duration_ns: sampled(flat.base) };
}

/** The source position that ends a name: ` (file:12)`, ` (file)` or ` file:12`. */
const POSITION = / \([^()]*\)$| \S+:\d+$/;

function linesOf(focus: string, rows: FunctionRow[]): FunctionRow[] {
  const bare = (name: string) => name.replace(POSITION, '');
  return rows
    .filter(({ name }) => /:\d+\)?$/.test(name) && bare(name) === bare(focus))
    .map((row) => ({ ...row, place: /[^/ (]+:\d+(?=\)?$)/.exec(row.name)?.[0] }));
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

function useStacks(route: 'profile' | 'diff', query: URLSearchParams): Fetched<Stacks> {
  const place = usePlace();
  const focus = place.get('function');
  const asking = (changes: Changes) => withChanges(query, changes);
  const shape = focus ? { function: focus } : { invert: place.get('invert') };
  const main = useTree(route, asking(shape), place.get('zoom'));
  const callers = useTree(
    route,
    focus ? asking({ ...shape, invert: 1 }) : null,
    place.get('callers_zoom'),
  );
  const tabled = route === 'profile';
  const functions = useApi('functions', tabled ? asking({ limit: MAX_FUNCTIONS }) : null);
  const byLine = asking({ ...shape, lines: 1, limit: MAX_FUNCTIONS });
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
    const profile: Profile = {
      measure: main.data,
      whole: focus && table ? table.whole : main.data.total,
      tree: main.tree,
      callers: callers.tree,
      functions: table?.rows,
      lines: lines.data && linesOf(focus, inTreeUnits(lines.data, main.data).rows),
      hiddenCategories: main.data.hidden,
    };
    return { ...main.data, profile };
  }, [loading, error, focus, main.data, main.tree, callers.tree, functions.data, lines.data]);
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
  /** The parameters that make it a diff. */
  comparison?: Changes;
  controls?: ComponentChildren;
  replay?: boolean;
  /** What to try when there are no samples. */
  advice?: ComponentChildren;
}

export function StacksCard({ kind, comparison, controls, replay, advice, ...heading }: Props) {
  const place = usePlace();
  const scope = useScope();
  const route = comparison ? 'diff' : 'profile';
  const during = scope.moment && rangeParameters(scope.moment);
  const query = scope.query({ kind, ...during, ...comparison }, [...SAMPLE_FILTERS, ...SHAPES]);
  const alsoHidden = KINDS[kind].hidden ?? [];
  for (const category of alsoHidden) query.append('exclude', category);
  const fetched = useStacks(route, query);
  const defaults: Defaults = {
    ...DEFAULTS,
    hidden: [...DEFAULTS.hidden, ...alsoHidden],
    units: comparison && 'rate',
  };
  const options = readOptions(place, defaults);
  const source = {
    route,
    query: withChanges(query, { invert: place.get('invert'), function: options.function }),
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
        stacks.profile.whole > 0 || stacks.base_total || options.function ? (
          <Explorer
            profile={stacks.profile}
            options={options}
            defaults={defaults}
            heightPx={HEIGHT_PX}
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
