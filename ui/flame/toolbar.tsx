// The controls over a flame graph, and the category switches under it.

import { useMemo, useRef } from 'preact/hooks';
import { useShortcuts } from '../base/keys';
import { usePlace } from '../base/place';
import { useTheme } from '../base/theme';
import { Check, Menu, SearchField, Segments, Select, Swatch } from '../widgets/controls';
import { CATEGORIES, categoryColor } from './colors';
import type { Look } from './graph';
import { hiding, NO_ZOOM, type Defaults, type Options } from './options';
import { categoriesOf, type Frame } from './tree';

function MoreOptions({ options }: { options: Options }) {
  const place = usePlace();
  const reshaping = (name: string) => (on: boolean) =>
    place.update({ ...NO_ZOOM, [name]: on ? 1 : null });
  return (
    <Menu label="Options">
      <Select
        label="Colour by"
        value={options.coloring}
        options={[
          ['tiers', 'Category'],
          ['langs', 'Language'],
          ['modules', 'Binary or file'],
          ['heat', 'Time on top of the stack'],
        ]}
        onChange={(colors) => place.update({ colors })}
      />
      <Select
        label="Order by"
        value={options.order}
        options={[
          ['name', 'Name'],
          ['weight', 'Weight'],
        ]}
        onChange={(order) => place.update({ order })}
      />
      <Select
        label="Highlight"
        value={options.mark}
        options={[
          ['', 'Nothing'],
          ['optimized', 'Optimized code'],
          ['unoptimized', 'Unoptimized code'],
        ]}
        onChange={(mark) => place.update(mark ? { ...NO_ZOOM, mark, split_tiers: 1 } : { mark })}
      />
      <Check checked={options.collapse} onChange={reshaping('collapse')}>
        Collapse recursion
      </Check>
      <Check checked={options.lines} onChange={reshaping('lines')}>
        Keep source lines apart
      </Check>
      <Check
        checked={options.splitTiers}
        onChange={(on) => place.update({ ...NO_ZOOM, split_tiers: Number(on), mark: null })}
      >
        Keep compiler tiers apart
      </Check>
      <Check checked={options.table} onChange={(on) => place.update({ table: on ? null : '0' })}>
        Show the table
      </Check>
    </Menu>
  );
}

interface ToolbarProps {
  options: Options;
  look: Look;
  matched: string;
  basis: string;
}

export function Toolbar({ options, look, matched, basis }: ToolbarProps) {
  const place = usePlace();
  const field = useRef<HTMLInputElement>(null);
  const invert = () => place.update({ ...NO_ZOOM, invert: options.invert ? null : 1 });
  useShortcuts({ '/': () => field.current?.focus(), i: invert });
  return (
    <div class="toolbar">
      <SearchField
        label="Search functions"
        placeholder="Search by regular expression"
        inputRef={field}
        value={options.search}
        live
        onChange={(search) => place.update({ search }, options.search ? 'replace' : 'push')}
      />
      <output class="matched">{matched}</output>
      <span class="basis">{basis}</span>
      <span class="spacer" />
      {!options.focus && (
        <>
          <Segments
            label="Layout"
            value={options.icicle ? 'icicle' : 'flame'}
            options={[
              ['flame', 'Flame'],
              ['icicle', 'Icicle'],
            ]}
            onChange={(layout) => place.update({ layout })}
          />
          <button aria-pressed={options.invert} onClick={invert}>
            Inverted
          </button>
        </>
      )}
      <Segments
        label="Units"
        value={look.units.name}
        options={look.allUnits.map(({ name, label }) => [name, label])}
        onChange={(units) => place.update({ units })}
      />
      <MoreOptions options={options} />
    </div>
  );
}

interface CategoriesProps {
  frames: readonly Frame[];
  /** Categories that the profile has, though `frames` may lack them. */
  alsoPresent: readonly string[];
  options: Options;
  defaults: Defaults;
  swatches: boolean;
}

export function Categories({ frames, alsoPresent, options, defaults, swatches }: CategoriesProps) {
  const place = usePlace();
  const { dark } = useTheme();
  const { hidden } = options;
  const shown = useMemo(() => categoriesOf(frames), [frames]);
  const present = (category: string) => alsoPresent.includes(category) || shown.includes(category);
  const show = (category: string) => (on: boolean) => {
    const others = [...hidden].filter((each) => each !== category);
    place.update(hiding(on ? others : [...others, category], defaults));
  };
  return (
    <div class="key" role="group" aria-label="Categories">
      {[...Object.keys(CATEGORIES), 'inlined'].filter(present).map((category) => (
        <Check key={category} checked={!hidden.has(category)} onChange={show(category)}>
          {swatches && category in CATEGORIES && <Swatch color={categoryColor(category, dark)} />}
          {CATEGORIES[category]?.label ?? category}
        </Check>
      ))}
    </div>
  );
}
