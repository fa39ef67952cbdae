// What narrows the page: a chip for each filter that is set, and a menu to set more.

import { KINDS } from '../base/kinds';
import { choose, usePlace, withChanges } from '../base/place';
import { NO_ZOOM } from '../flame/options';
import { Menu, SearchField, Select } from '../widgets/controls';
import { Icon } from '../widgets/icon';
import { PROCESS_FILTERS, useScope } from './scope';
import type { Tab } from './tabs';
import { LabelField, labelGroups } from './views/labels';

/** Filters whose control is out of sight, and which would otherwise narrow a view unseen. */
const CHIPS = [
  ...PROCESS_FILTERS.filter((name) => name !== 'process'),
  ...['thread', 'tid', 'group', 'object', 'label', 'match', 'drop'],
];
const WITH_WAIT_CONTROLS = ['offcpu', 'wall'];

function Chips({ tab }: { tab: Tab }) {
  const place = usePlace();
  const chipped = WITH_WAIT_CONTROLS.includes(tab.view) ? CHIPS : [...CHIPS, 'reason', 'state'];
  const without = (name: string, value: string) => {
    const kept = [...place.params].filter((each) => each[0] !== name || each[1] !== value);
    return `${place.path}?${withChanges(new URLSearchParams(kept), NO_ZOOM).toString()}`;
  };
  return (
    <>
      {[...place.params]
        .filter(([name]) => chipped.includes(name))
        .map(([name, value]) => (
          <a
            key={name + value}
            class="chip"
            href={without(name, value)}
            title={`Remove the filter ${name}=${value}`}
          >
            <span class="name">
              {name} {value}
            </span>
            <Icon name="close" />
          </a>
        ))}
    </>
  );
}

function GroupBy({ byObject }: { byObject: boolean }) {
  const place = usePlace();
  const { status } = useScope();
  const options: (readonly [string, string])[] = [
    ['', 'Process'],
    ['thread', 'Thread'],
    ['pool', 'Thread pool'],
    ['name', 'Name or role'],
    ['pod', 'Pod'],
    ['service', 'Service'],
    ...(status.mode === 'fleet' ? [['host', 'Host'] as const] : []),
    ...(byObject ? [['object', 'Object'] as const] : []),
    ...labelGroups(place),
  ];
  const groups = options.map(([group]) => group);
  return (
    <Select
      label="Group by"
      value={choose(place.get('group'), groups)}
      options={options}
      onChange={(group) => place.update({ ...NO_ZOOM, group })}
    />
  );
}

export function Filters({ tab, kind }: { tab: Tab; kind: string }) {
  const place = usePlace();
  return (
    <>
      <Chips tab={tab} />
      {tab.kinds.length > 2 && tab.view !== 'alloc' && (
        <Select
          label="Weigh"
          value={kind}
          options={tab.kinds.map((each) => [each, KINDS[each].title])}
          onChange={(kind) =>
            place.update({ ...NO_ZOOM, kind, reason: null, state: null, object: null })
          }
        />
      )}
      <Menu label="Filter">
        <SearchField
          label="Filter threads"
          placeholder="Threads, by regular expression"
          value={place.get('thread')}
          onChange={(thread) => place.update({ thread })}
        />
        <LabelField view={tab.view} />
        {!['processes', 'why'].includes(tab.view) && (
          <GroupBy byObject={tab.view === 'offcpu' && kind === 'offcpu'} />
        )}
      </Menu>
    </>
  );
}
