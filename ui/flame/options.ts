// How a flame graph is shaped and drawn, as read from the URL. Names that the API also has mean
// the same there.

import { choose, type Changes, type Place } from '../base/place';
import { COLORINGS } from './colors';
import type { FunctionRef } from './tree';

/** What the URL leaves unsaid. */
export interface Defaults {
  layout: 'flame' | 'icicle';
  colors?: string;
  units?: string;
  hidden: readonly string[];
  splitTiers?: boolean;
}

/** A zoom names a node by its path, which any change of shape makes meaningless. */
export const NO_ZOOM: Changes = { zoom: null, callers_zoom: null };

/** Shows a function's callers and callees, or without one all stacks. */
export function focusing(focus?: FunctionRef): Changes {
  return { ...NO_ZOOM, function: focus?.name, function_id: focus?.id };
}

export function readFocus(place: Place): FunctionRef | undefined {
  const [id, name] = [place.get('function_id'), place.get('function')];
  return id || name ? { id: id || undefined, name } : undefined;
}

const listOf = (place: Place, name: string) =>
  place.params.getAll(name).flatMap((value) => value.split(',').filter(Boolean));

export function readOptions(place: Place, defaults: Defaults) {
  const included = listOf(place, 'include');
  const hidden = [...defaults.hidden, ...listOf(place, 'exclude')];
  const mark = choose(place.get('mark'), ['', 'optimized', 'unoptimized']);
  const splitTiers = place.get('split_tiers') || String(Number(defaults.splitTiers ?? false));
  return {
    icicle: (place.get('layout') || defaults.layout) === 'icicle',
    order: choose(place.get('order'), ['name', 'weight']),
    coloring: choose(place.get('colors') || (defaults.colors ?? ''), COLORINGS),
    units: place.get('units') || defaults.units,
    search: place.get('search'),
    mark,
    table: place.get('table') !== '0',
    invert: place.get('invert') === '1',
    focus: readFocus(place),
    hidden: new Set(hidden.filter((category) => !included.includes(category))),
    lines: place.get('lines') === '1',
    collapse: place.get('collapse') === '1',
    splitTiers: splitTiers === '1',
  };
}

export type Options = ReturnType<typeof readOptions>;

/** The `exclude` and `include` that hide exactly these categories. */
export function hiding(hidden: readonly string[], defaults: Defaults): Changes {
  return {
    ...NO_ZOOM,
    exclude: hidden.filter((category) => !defaults.hidden.includes(category)).join(),
    include: defaults.hidden.filter((category) => !hidden.includes(category)).join(),
  };
}
