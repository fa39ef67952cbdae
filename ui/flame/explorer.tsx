// A flame graph with its controls and table. The dashboard and the offline page both show this,
// and differ only in who shapes the trees.

import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { traitsOf } from '../base/kinds';
import { formatPercent, plural, ratio } from '../base/numbers';
import { usePlace } from '../base/place';
import { useTheme } from '../base/theme';
import { availableUnits, describeWeight, type Measure } from '../base/weights';
import { Key } from '../widgets/controls';
import { colorKey } from './colors';
import { changeText, ZoomBar } from './details';
import type { FunctionRow } from './functions';
import { FlameGraph, type Look } from './graph';
import { focusing, type Defaults, type Options } from './options';
import { findMatches, nameMatcher, pastedName, type Matches } from './search';
import { Source } from './source';
import { FunctionTable, LineTable } from './table';
import { Categories, Toolbar } from './toolbar';
import { functionOf, isCode, type Frame, type FunctionRef, type Tree } from './tree';

/** The URL parameter that lifts the limit on the table's rows. */
export const ALL_FUNCTIONS = 'all_functions';

export interface Profile {
  measure: Measure;
  /** What 100% is: with one function in focus, more than its trees hold. */
  whole: number;
  tree: Tree;
  /** With one function in focus, `tree` has its callees. */
  callers?: Tree;
  functions?: readonly FunctionRow[];
  /** How many more functions there are. */
  omitted?: number;
  /** The focused function's rows, one for each source line. */
  lines?: readonly FunctionRow[];
  hiddenCategories: readonly string[];
}

interface Props {
  profile: Profile;
  options: Options;
  defaults: Defaults;
  heightPx: number;
  /** The time that the profile is of. */
  when?: string;
  children?: ComponentChildren;
}

const MARKED_TIERS = {
  optimized: ['middle', 'optimized'],
  unoptimized: ['interpreted', 'baseline'],
};

/** A function's whole name, as pasted from the table, finds that function and no longer names. */
function useExactName({ tree, callers, functions }: Profile, search: string): string | undefined {
  const names = useMemo(() => {
    const drawn = [...tree.frames, ...(callers?.frames ?? [])].filter(isCode).map(functionOf);
    return new Set([...drawn, ...(functions ?? [])].map(({ name }) => name));
  }, [tree, callers, functions]);
  const name = pastedName(search);
  return name && names.has(name) ? name : undefined;
}

function useMatches(tree: Tree | undefined, { search, mark }: Options, exact?: string) {
  return useMemo(() => {
    if (!tree || (!search && !mark)) return undefined;
    const like = nameMatcher(search);
    const named = (frame: Frame) =>
      exact ? (frame.function_name ?? frame.name) === exact : like(frame.name);
    const marked = (frame: Frame) => !mark || MARKED_TIERS[mark].includes(frame.tier ?? '');
    return findMatches(tree, (frame) => marked(frame) && named(frame));
  }, [tree, search, mark, exact]);
}

/** The weight of a search that finds one function. The table has it from every stack. */
function tabledWeight({ functions = [], omitted }: Profile, options: Options, exact?: string) {
  if (options.mark || options.focus || options.lines || (omitted && !exact)) return undefined;
  const like = nameMatcher(options.search);
  const rows = functions.filter(({ name }) => (exact ? name === exact : like(name)));
  return rows.length === 1 ? rows[0].total : undefined;
}

function matchedText(profile: Profile, below: Matches, above?: Matches, known?: number): string {
  const share = (weight: number, pruned?: boolean) =>
    (pruned ? 'at least ' : '') + formatPercent(ratio(weight, profile.whole));
  const callees = share(known ?? below.weight, known === undefined && profile.tree.pruned);
  if (!above?.weight || above.weight === below.weight) return `${callees} matched`;
  const callers = `${share(above.weight, profile.callers?.pruned)} matched in callers`;
  return below.weight ? `${callers}, ${callees} in callees` : callers;
}

function useZoom(tree: Tree | undefined, parameter: string) {
  const place = usePlace();
  const id = Number(place.get(parameter));
  const zoomed = useMemo(() => Math.max(0, tree?.id.indexOf(id) ?? 0), [tree, id]);
  return {
    zoomed,
    onZoom: (node: number) => place.update({ [parameter]: tree?.id[node] || null }),
  };
}

/** A table with more rows follows a search one frame after the graph. */
const MAX_PROMPT_ROWS = 5000;

function useLagging(text: string, lags: boolean): string {
  const [late, setLate] = useState(text);
  // Effects run after the frame is painted.
  useEffect(() => {
    if (lags) setLate(text);
  }, [text, lags]);
  return lags ? late : text;
}

function Tables({ profile, look, ...props }: { profile: Profile; search: string; look: Look }) {
  const { functions = [], lines, whole, omitted, measure, tree } = profile;
  const search = useLagging(props.search, functions.length > MAX_PROMPT_ROWS);
  const place = usePlace();
  const keep = useMemo(() => {
    const named = nameMatcher(search);
    return search ? (row: FunctionRow) => named(row.name) : undefined;
  }, [search]);
  const common = { whole, look };
  return (
    <aside>
      {lines?.some((row) => row.line) && <LineTable {...common} rows={lines} />}
      {omitted ? (
        <p class="muted">
          {plural(omitted, 'lighter function')} not listed.{' '}
          {!place.get(ALL_FUNCTIONS) && <a href={place.href({ [ALL_FUNCTIONS]: 1 })}>List all</a>}
        </p>
      ) : null}
      <FunctionTable
        {...common}
        rows={functions}
        keep={keep}
        kind={measure.kind}
        isDiff={Boolean(tree.base)}
      />
    </aside>
  );
}

const tableWidth = ({ tree, measure }: Profile) =>
  tree.base ? 'four-weights' : traitsOf(measure.kind).byOwn ? 'three-weights' : '';

export function Explorer({ profile, options, defaults, heightPx, when, children }: Props) {
  const { tree, callers, whole } = profile;
  const place = usePlace();
  const { dark } = useTheme();
  const [linked, onLink] = useState<string>();
  const allUnits = availableUnits(profile.measure, whole);
  const onFunction = (focus?: FunctionRef) => place.update(focusing(focus));
  const units = allUnits.find(({ name }) => name === options.units) ?? allUnits[0];
  const { order, coloring } = options;
  const look: Look = { order, coloring, units, allUnits, linked, onLink, onFunction };

  const exact = useExactName(profile, options.search);
  const main = { tree, look, matches: useMatches(tree, options, exact), ...useZoom(tree, 'zoom') };
  const above = {
    look,
    matches: useMatches(callers, options, exact),
    ...useZoom(callers, 'callers_zoom'),
  };
  const known = main.matches && tree.pruned ? tabledWeight(profile, options, exact) : undefined;
  const share = main.matches ? matchedText(profile, main.matches, above.matches, known) : '';
  const matched = exact ? `${share} by exact name` : share;
  const basis = `100% is ${describeWeight(profile.measure, whole)}${when ? ` in ${when}` : ''}`;
  const half = {
    shape: options.focus?.name,
    rootless: true,
    minHeightPx: 0,
    maxHeightPx: heightPx / 2,
  };
  const key = useMemo(() => colorKey(tree, coloring, dark), [tree, coloring, dark]);
  const withTable = options.table && profile.functions;

  return (
    <div class="explorer">
      <Toolbar options={options} look={look} matched={matched} basis={basis} />
      <div class={withTable ? `panes with-table ${tableWidth(profile)}` : 'panes'}>
        <div>
          {callers ? (
            <>
              <div class="zoom-bar">
                <strong class="name">{options.focus?.name}</strong>
                {tree.base && <span>{changeText(tree, units)}</span>}
                <span class="muted">callers above, callees below</span>
                <span class="spacer" />
                <button onClick={() => onFunction()}>Back to all stacks</button>
              </div>
              <FlameGraph {...above} {...half} tree={callers} label="Callers" icicle={false} />
              <FlameGraph {...main} {...half} label="Callees" icicle />
            </>
          ) : (
            <>
              <ZoomBar
                tree={tree}
                node={main.zoomed}
                units={allUnits}
                onReset={() => main.onZoom(0)}
                onFunction={onFunction}
              />
              <FlameGraph
                {...main}
                shape={String(options.invert)}
                label="Flame graph"
                icicle={options.icicle}
                minHeightPx={Math.min(heightPx, 360)}
                maxHeightPx={heightPx}
              />
            </>
          )}
        </div>
        {withTable && <Tables profile={profile} search={options.search} look={look} />}
      </div>
      {options.focus && profile.lines && (
        <Source name={options.focus.name} rows={profile.lines} units={units} />
      )}
      <div class="toolbar under">
        <Categories
          frames={tree.frames}
          alsoPresent={profile.hiddenCategories}
          options={options}
          defaults={defaults}
          swatches={coloring === 'tiers' && !tree.base}
        />
        <Key entries={key} />
        <span class="spacer" />
        {children}
      </div>
    </div>
  );
}
