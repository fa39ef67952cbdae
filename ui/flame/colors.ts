// The colour of each box. Hues follow the Okabe-Ito palette, and a diff runs from blue to orange,
// so that no meaning rests on telling red from green.

import { ratio } from '../base/numbers';
import { hashText, isCode, type Frame, type Tree } from './tree';

/** 0x's names: `tiers` colours by category. */
export const COLORINGS = ['tiers', 'langs', 'modules', 'heat'] as const;
export type Coloring = (typeof COLORINGS)[number];

interface Tint {
  label: string;
  hue: number;
  saturation: number;
}

const tint = (label: string, hue: number, saturation = 80): Tint => ({ label, hue, saturation });

const NEUTRAL = tint('', 220, 12);

/** The categories that `exclude` can hide. */
export const CATEGORIES: Partial<Record<string, Tint>> = {
  app: tint('app', 160, 55),
  deps: tint('dependencies', 52),
  core: tint('runtime library', 326, 55),
  nativeJS: tint('built-ins', 186, 50),
  regexp: tint('regexp', 6, 70),
  v8: tint('V8', 258, 55),
  interpreter: tint('interpreter', 36, 25),
  nativeC: tint('native', 30, 92),
  kernel: tint('kernel', 207),
};

const LANGUAGES: Partial<Record<string, Tint>> = {
  c: tint('native', 30, 92),
  kernel: tint('kernel', 207),
  java: tint('Java', 160, 55),
  js: tint('JavaScript', 52),
  python: tint('Python', 326, 55),
  php: tint('PHP', 232, 55),
  ruby: tint('Ruby', 350, 60),
  perl: tint('Perl', 188, 55),
  erlang: tint('Erlang', 300, 45),
  dotnet: tint('.NET', 275, 55),
  jit: tint('other JIT', 258, 55),
};

/** A language without a chosen hue gets one from its name. */
function languageTint(name: string): Tint | undefined {
  if (!name || name === 'none') return undefined;
  return LANGUAGES[name] ?? tint(name, hashText(name) % 360, 60);
}

const TYPE = tint('allocated type', 280, 55);

function shade({ hue, saturation }: Tint, dark: boolean, lighter = 0): string {
  return dark
    ? `hsl(${hue} ${saturation * 0.78}% ${64 + lighter}%)`
    : `hsl(${hue} ${saturation}% ${74 + lighter}%)`;
}

export function categoryColor(category: string, dark: boolean): string {
  return shade(CATEGORIES[category] ?? (category === 'type' ? TYPE : NEUTRAL), dark);
}

/** From the neutral grey at 0 to a full hue at 1. */
function ramp(hue: number, strength: number, dark: boolean): string {
  return dark
    ? `hsl(${hue} ${6 + 84 * strength}% ${66 - 7 * strength}%)`
    : `hsl(${hue} ${14 + 80 * strength}% ${88 - 25 * strength}%)`;
}

const HOT = 22;
const COLD = 210;

function tintOf(frame: Frame, coloring: Coloring): Tint {
  if (frame.category === 'type') return TYPE;
  if (!isCode(frame) || frame.category === 'marker') return NEUTRAL;
  if (coloring === 'tiers') return CATEGORIES[frame.category] ?? NEUTRAL;
  if (coloring === 'langs') return languageTint(frame.language) ?? NEUTRAL;
  return tint('', hashText(frame.module ?? frame.file ?? frame.category) % 360, 60);
}

function frameColor(frame: Frame, coloring: Coloring, dark: boolean): string {
  const base = tintOf(frame, coloring);
  if (base === NEUTRAL) return shade(base, dark, dark ? 0 : 12);
  // Neighbours differ a little, and a function keeps its shade from one view to the next.
  const hash = hashText(frame.name);
  const hue = base.hue + (hash % 15) - 7;
  const saturation = frame.unnamed ? base.saturation / 2.5 : base.saturation;
  return shade(
    { ...base, hue, saturation },
    dark,
    ((hash >>> 8) % 9) - 4 + (frame.inlined ? 7 : 0),
  );
}

export function nodePainter(tree: Tree, coloring: Coloring, dark: boolean): (n: number) => string {
  const { base, noise, total, self } = tree;
  if (base) {
    return (node) => {
      const difference = total[node] - base.total[node];
      const certain = difference ** 2 >= (noise?.total[node] ?? 0);
      const change = certain ? ratio(difference, Math.max(total[node], base.total[node])) : 0;
      return ramp(change > 0 ? HOT : COLD, Math.abs(change), dark);
    };
  }
  if (coloring === 'heat') {
    const hottest = self.reduce((a, b) => Math.max(a, b), 0);
    return (node) => ramp(HOT, Math.sqrt(ratio(self[node], hottest)), dark);
  }
  const colors = new Array<string | undefined>(tree.frames.length);
  return (node) =>
    (colors[tree.frame[node]] ??= frameColor(tree.frames[tree.frame[node]], coloring, dark));
}

export interface KeyEntry {
  label: string;
  color: string;
}

/** The colour key, except for categories, whose check boxes are their key. */
export function colorKey(tree: Tree, coloring: Coloring, dark: boolean): KeyEntry[] {
  if (tree.base) {
    return [
      { label: 'less than the baseline', color: ramp(COLD, 1, dark) },
      { label: 'same, or within noise', color: ramp(HOT, 0, dark) },
      { label: 'more', color: ramp(HOT, 1, dark) },
    ];
  }
  if (coloring === 'heat') {
    return [
      { label: 'never on top of the stack', color: ramp(HOT, 0, dark) },
      { label: 'most on top', color: ramp(HOT, 1, dark) },
    ];
  }
  if (coloring !== 'langs') return [];
  const languages = new Set(tree.frames.map((frame) => frame.language));
  const tints = [...languages].flatMap((name) => languageTint(name) ?? []);
  return tints.map((each) => ({ label: each.label, color: shade(each, dark) }));
}
