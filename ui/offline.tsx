// The page of `format=html`: one profile, embedded in the file, and shaped in the browser.

import { render } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { formatDuration } from './base/numbers';
import { PlaceContext, usePlaceIn, withChanges } from './base/place';
import { ThemeContext, useChosenTheme } from './base/theme';
import { amountUnits } from './base/weights';
import { Changes, type Comparison } from './flame/changes';
import { Explorer, type Profile } from './flame/explorer';
import { functionRows, lineRows } from './flame/functions';
import { readOptions, type Defaults, type Options } from './flame/options';
import { invert, reshape, sandwich, type Shape } from './flame/reshape';
import {
  categoriesOf,
  isFunction,
  treeFromFlat,
  type FlatProfile,
  type FunctionRef,
  type Tree,
} from './flame/tree';
import { ThemeButton } from './widgets/controls';
import { Logo } from './widgets/icon';
import { QualityShares, type Shares } from './widgets/quality';

interface Settings {
  theme?: string;
  colors?: string;
  exclude?: string[];
  split_tiers?: boolean;
  command?: string;
  /** The parameters of the view that the page opens with. */
  start?: Record<string, string | number>;
  /** The JSON of a Comparison. */
  comparison?: string;
}

type Flat = FlatProfile & { quality?: Shares };

/** The header, the controls and the margins. */
const CHROME_PX = 220;
const NAMED_PROCESSES = 3;
/** In 2001. No host has been up for so long. */
const EARLIEST_DATE_NS = 1e18;

/** A diff has none: its two sides may number their lines differently. */
function linesOf(source: Tree, shape: Shape, focus: FunctionRef) {
  if (source.base) return undefined;
  const rows = lineRows(reshape(source, { ...shape, lines: true, collapse: false }));
  return rows.filter((row) => isFunction(row, focus));
}

function useProfile(flat: Flat, source: Tree, options: Options): Profile {
  const { splitTiers, lines, collapse, invert: inverted } = options;
  const { id, name } = options.focus ?? {};
  const hiddenList = [...options.hidden].join();
  const shaped = useMemo(() => {
    const shape = { hidden: new Set(hiddenList.split(',')), splitTiers, lines, collapse };
    const tree = reshape(source, shape);
    return { shape, tree, functions: functionRows(tree) };
  }, [source, hiddenList, splitTiers, lines, collapse]);

  return useMemo(() => {
    const { shape, tree, functions } = shaped;
    const hiddenCategories = categoriesOf(source.frames);
    const common = { measure: flat, whole: flat.total, functions, hiddenCategories };
    if (name === undefined) return { ...common, tree: inverted ? invert(tree) : tree };
    const { callees, callers } = sandwich(tree, { id, name });
    return { ...common, tree: callees, callers, lines: linesOf(source, shape, { id, name }) };
  }, [flat, source, shaped, id, name, inverted]);
}

/** Heaviest first, without slivers such as a launcher before its exec. */
function processNames({ frames, nodes, total }: Flat): string[] {
  const isProcess = (node: number) => frames[nodes.frame[node]].category === 'process';
  return [...nodes.frame.keys()]
    .filter((node) => nodes.parent[node] < 0 && isProcess(node) && nodes.total[node] > total / 100)
    .sort((a, b) => nodes.total[b] - nodes.total[a])
    .map((node) => frames[nodes.frame[node]].name);
}

/** What was profiled, and when. An imported file's times are on a clock of its own. */
function subjectOf(flat: Flat, { command }: Settings): string {
  const { kind, from_ns, duration_ns } = flat;
  const names = processNames(flat);
  const more = names.length > NAMED_PROCESSES ? ' and others' : '';
  const start =
    from_ns && (kind !== 'other' || from_ns > EARLIEST_DATE_NS) && new Date(from_ns / 1e6);
  const parts = [
    command || names.slice(0, NAMED_PROCESSES).join(', ') + more,
    start && `${start.toISOString().slice(0, 19).replace('T', ' ')} UTC`,
    duration_ns && `for ${formatDuration(duration_ns)}`,
  ];
  return parts.filter(Boolean).join(' · ');
}

function useWindowHeight(): number {
  const [height, setHeight] = useState(innerHeight);
  useEffect(() => {
    const follow = () => setHeight(innerHeight);
    addEventListener('resize', follow);
    return () => removeEventListener('resize', follow);
  }, []);
  return height;
}

function LargestChanges({ flat, json }: { flat: Flat; json: string }) {
  const comparison = useMemo(() => JSON.parse(json) as Comparison, [json]);
  // Tables give time in nanoseconds, whatever the tree's unit is.
  const unit = flat.ns_per_unit ? 'nanoseconds' : flat.unit;
  return (
    <section class="card" aria-label="Largest changes">
      <Changes comparison={comparison} units={amountUnits({ kind: flat.kind, unit })} />
    </section>
  );
}

function Page({ flat, settings, subject }: { flat: Flat; settings: Settings; subject: string }) {
  const place = usePlaceIn('hash');
  const theme = useChosenTheme(place.get('theme') || (settings.theme ?? ''));
  const defaults: Defaults = {
    layout: 'flame',
    colors: settings.colors,
    units: settings.comparison && 'amount',
    hidden: settings.exclude ?? [],
    splitTiers: settings.split_tiers,
  };
  const options = readOptions(place, defaults);
  const source = useMemo(() => treeFromFlat(flat), [flat]);
  const profile = useProfile(flat, source, options);
  const heightPx = Math.max(300, useWindowHeight() - CHROME_PX);
  return (
    <PlaceContext.Provider value={place}>
      <ThemeContext.Provider value={theme}>
        <header class="top">
          <Logo />
          <h1 class="name">{flat.title || 'Flame graph'}</h1>
          <span class="muted name" title={subject}>
            {subject}
          </span>
          <span class="spacer" />
          <ThemeButton />
        </header>
        <main>
          {settings.comparison && <LargestChanges flat={flat} json={settings.comparison} />}
          <section class="card">
            <Explorer profile={profile} options={options} defaults={defaults} heightPx={heightPx}>
              {flat.quality && (
                <QualityShares
                  quality={{ ...flat.quality, samples: flat.samples }}
                  kind={flat.kind}
                />
              )}
            </Explorer>
          </section>
        </main>
      </ThemeContext.Provider>
    </PlaceContext.Provider>
  );
}

function embedded(id: string): unknown {
  return JSON.parse(document.getElementById(id)?.textContent ?? '{}');
}

const flat = embedded('profile') as Flat;
const settings = embedded('options') as Settings;
const subject = subjectOf(flat, settings);
const given = Object.entries(settings.start ?? {}).filter(([, value]) => value);
const start = withChanges(new URLSearchParams(), Object.fromEntries(given)).toString();
if (start && !location.hash) history.replaceState(null, '', `#${start}`);
if (subject) document.title += ` · ${subject}`;
render(
  <Page flat={flat} settings={settings} subject={subject} />,
  document.getElementById('app') ?? document.body,
);
