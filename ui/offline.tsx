// The page of `format=html`: one profile, embedded in the file, and shaped in the browser.

import { render } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { PlaceContext, usePlaceIn } from './base/place';
import { ThemeContext, useChosenTheme } from './base/theme';
import { Explorer, type Profile } from './flame/explorer';
import { functionRows } from './flame/functions';
import { readOptions, type Defaults, type Options } from './flame/options';
import { invert, reshape, sandwich } from './flame/reshape';
import { categoriesOf, treeFromFlat, type FlatProfile, type Tree } from './flame/tree';
import { ThemeButton } from './widgets/controls';
import { Logo } from './widgets/icon';
import { QualityShares, type Shares } from './widgets/quality';

interface Settings {
  theme?: string;
  colors?: string;
  exclude?: string[];
  split_tiers?: boolean;
}

type Flat = FlatProfile & { quality?: Shares };

/** The header, the controls and the margins. */
const CHROME_PX = 220;

function useProfile(flat: Flat, source: Tree, options: Options): Profile {
  const { splitTiers, collapse, function: focus, invert: inverted } = options;
  const hiddenList = [...options.hidden].join();
  const shaped = useMemo(() => {
    const shape = { hidden: new Set(hiddenList.split(',')), splitTiers, collapse };
    const tree = reshape(source, shape);
    return { tree, functions: functionRows(tree) };
  }, [source, hiddenList, splitTiers, collapse]);

  return useMemo(() => {
    const { tree, functions } = shaped;
    const hiddenCategories = categoriesOf(source.frames);
    const common = { measure: flat, whole: flat.total, functions, hiddenCategories };
    if (!focus) return { ...common, tree: inverted ? invert(tree) : tree };
    const { callees, callers } = sandwich(tree, focus);
    return { ...common, tree: callees, callers };
  }, [flat, source, shaped, focus, inverted]);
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

function Page({ flat, settings }: { flat: Flat; settings: Settings }) {
  const place = usePlaceIn('hash');
  const theme = useChosenTheme(place.get('theme') || (settings.theme ?? ''));
  const defaults: Defaults = {
    layout: 'flame',
    colors: settings.colors,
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
          <span class="spacer" />
          <ThemeButton />
        </header>
        <main>
          <section class="card">
            <Explorer profile={profile} options={options} defaults={defaults} heightPx={heightPx}>
              {flat.quality && (
                <QualityShares quality={{ ...flat.quality, samples: flat.samples }} />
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

render(
  <Page flat={embedded('profile') as Flat} settings={embedded('options') as Settings} />,
  document.getElementById('app') ?? document.body,
);
