// A flame graph with its controls and table. The dashboard and the offline page both show this,
// and differ only in who shapes the trees.

import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { formatPercent, ratio } from '../base/numbers';
import { usePlace } from '../base/place';
import { useTheme } from '../base/theme';
import { availableUnits, type Measure } from '../base/weights';
import { Key } from '../widgets/controls';
import { colorKey } from './colors';
import { ZoomBar } from './details';
import type { FunctionRow } from './functions';
import { FlameGraph, type Look } from './graph';
import { NO_ZOOM, type Defaults, type Options } from './options';
import { findMatches, nameMatcher } from './search';
import { FunctionTable } from './table';
import { Categories, Toolbar } from './toolbar';
import type { Frame, Tree } from './tree';

export interface Profile {
  measure: Measure;
  /** What 100% is: with one function in focus, more than its trees hold. */
  whole: number;
  tree: Tree;
  /** With one function in focus, `tree` has its callees. */
  callers?: Tree;
  functions?: readonly FunctionRow[];
  /** The focused function's rows, one for each source line. */
  lines?: readonly FunctionRow[];
  hiddenCategories: readonly string[];
}

interface Props {
  profile: Profile;
  options: Options;
  defaults: Defaults;
  heightPx: number;
  children?: ComponentChildren;
}

const MARKED_TIERS = {
  optimized: ['middle', 'optimized'],
  unoptimized: ['interpreted', 'baseline'],
};

function useMatches(tree: Tree | undefined, { search, mark }: Options) {
  return useMemo(() => {
    if (!tree || (!search && !mark)) return undefined;
    const named = nameMatcher(search);
    const marked = (frame: Frame) => !mark || MARKED_TIERS[mark].includes(frame.tier ?? '');
    return findMatches(tree, (frame) => marked(frame) && named(frame.name));
  }, [tree, search, mark]);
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

function Tables({ profile, search, look }: { profile: Profile; search: string; look: Look }) {
  const { functions, lines, whole } = profile;
  const rows = useMemo(() => {
    const named = nameMatcher(search);
    return functions?.filter((row) => named(row.name)) ?? [];
  }, [functions, search]);
  return (
    <aside>
      {lines?.length ? <FunctionTable label="Line" rows={lines} whole={whole} look={look} /> : null}
      <FunctionTable label="Function" rows={rows} whole={whole} look={look} />
    </aside>
  );
}

export function Explorer({ profile, options, defaults, heightPx, children }: Props) {
  const { tree, callers, whole } = profile;
  const place = usePlace();
  const { dark } = useTheme();
  const [linked, onLink] = useState<string>();
  const allUnits = availableUnits(profile.measure, whole);
  const onFunction = (name: string | null) => place.update({ ...NO_ZOOM, function: name });
  const units = allUnits.find(({ name }) => name === options.units) ?? allUnits[0];
  const { order, coloring } = options;
  const look: Look = { order, coloring, units, allUnits, linked, onLink, onFunction };

  const main = { tree, look, matches: useMatches(tree, options), ...useZoom(tree, 'zoom') };
  const above = {
    look,
    matches: useMatches(callers, options),
    ...useZoom(callers, 'callers_zoom'),
  };
  const share = main.matches && formatPercent(ratio(main.matches.weight, whole));
  const matched = share ? `${tree.pruned ? 'at least ' : ''}${share} matched` : '';
  const half = { rootless: true, minHeightPx: 0, maxHeightPx: heightPx / 2 };
  const key = useMemo(() => colorKey(tree, coloring, dark), [tree, coloring, dark]);
  const withTable = options.table && profile.functions;

  return (
    <div class="explorer">
      <Toolbar options={options} defaults={defaults} look={look} matched={matched} />
      <div class={withTable ? 'panes with-table' : 'panes'}>
        <div>
          {callers ? (
            <>
              <div class="zoom-bar">
                <strong class="name">{options.function}</strong>
                <span class="muted">callers above, callees below</span>
                <span class="spacer" />
                <button onClick={() => onFunction(null)}>Back to all stacks</button>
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
