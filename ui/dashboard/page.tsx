// The page, for the host or for one process: one range and one set of filters over every tab.

import { useShortcuts } from '../base/keys';
import { KINDS } from '../base/kinds';
import { choose, usePlace, withChanges } from '../base/place';
import { NO_ZOOM } from '../flame/options';
import { SearchField, Select, ThemeButton, useTitle } from '../widgets/controls';
import { Icon, Logo } from '../widgets/icon';
import { Findings, ProcessHeading } from './heading';
import { Help } from './help';
import { hostLink, LABELLED_VIEWS, useScope, viewLink } from './scope';
import { useService, type Service } from './service';
import { splitsFor, TABS, type Tab } from './tabs';
import { RangePicker } from './time/picker';
import { TimelineCard } from './time/timeline';
import { LabelField, labelGroups } from './views/labels';
import { ObjectsCard, ObjectsIfWaiting } from './views/objects';

/** Filters that have no control of their own, and would otherwise narrow a view unseen. */
const CHIPS = [
  'comm',
  'exe',
  'unit',
  'container',
  'cgroup',
  'tid',
  'object',
  'label',
  'match',
  'drop',
];

function TopBar({ service }: { service: Service }) {
  const place = usePlace();
  const { status, pid } = useScope();
  const name = service.process?.name;
  const host = status.host || 'host';
  useTitle([pid && `${name ?? 'PID'} ${pid}`, host, 'pilotlight'].filter(Boolean).join(' · '));
  return (
    <header class="top">
      <a class="brand" href={hostLink(place)}>
        <Logo />
        pilotlight
      </a>
      <h1 class="crumbs">
        {pid ? <a href={hostLink(place)}>{host}</a> : host}
        {pid && <Icon name="right" />}
        {pid && <span class="name">{name ?? 'PID'}</span>}
        {pid && <span class="faint">{pid}</span>}
      </h1>
      {status.mode === 'serve' && <span class="badge">stored data</span>}
      <span class="spacer" />
      <RangePicker />
      <Help />
      <ThemeButton />
    </header>
  );
}

function Filters({ tab, kind }: { tab: Tab; kind: string }) {
  const place = usePlace();
  const weighsAnyKind = tab.kinds.length > 2 && tab.view !== 'alloc';
  const chipped = weighsAnyKind || tab.view === 'threads' ? [...CHIPS, 'reason', 'state'] : CHIPS;
  const chips = [...place.params].filter(([name]) => chipped.includes(name));
  const without = (name: string, value: string) => {
    const kept = [...place.params].filter((each) => each[0] !== name || each[1] !== value);
    return `${place.path}?${withChanges(new URLSearchParams(kept), NO_ZOOM).toString()}`;
  };
  return (
    <div class="toolbar">
      {chips.map(([name, value]) => (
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
      {weighsAnyKind && (
        <Select
          label="Weigh"
          value={kind}
          options={tab.kinds.map((each) => [each, KINDS[each].title])}
          onChange={(kind) =>
            place.update({ ...NO_ZOOM, kind, reason: null, state: null, object: null })
          }
        />
      )}
      {tab.view !== 'processes' && (
        <Select
          label="Group by"
          value={choose(place.get('group'), [
            '',
            'thread',
            'pool',
            'name',
            'object',
            ...labelGroups(place).map(([group]) => group),
          ])}
          options={[
            ['', 'Process'],
            ['thread', 'Thread'],
            ['pool', 'Thread pool'],
            ['name', 'Name or role'],
            ...(tab.view === 'offcpu' && kind === 'offcpu' ? [['object', 'Object'] as const] : []),
            ...labelGroups(place),
          ]}
          onChange={(group) => place.update({ ...NO_ZOOM, group })}
        />
      )}
      {[...LABELLED_VIEWS, 'processes'].includes(tab.view) && <LabelField view={tab.view} />}
      <SearchField
        label="Filter threads"
        placeholder="Filter threads"
        value={place.get('thread')}
        onChange={(thread) => place.update({ thread })}
      />
    </div>
  );
}

function Views({ service }: { service: Service }) {
  const place = usePlace();
  const { pid } = useScope();
  const tabs = TABS.filter(({ hostOnly }) => !hostOnly || !pid);
  const tab = tabs.find(({ view }) => view === place.get('view')) ?? tabs[0];
  // A JVM's resident pages say little, and its allocations are always there.
  const probed = tab.view === 'alloc' && service.process?.runtime === 'jvm';
  const kind = choose(place.get('kind') || (probed ? 'alloc' : ''), tab.kinds);
  const goTo =
    ({ view }: Tab) =>
    () =>
      place.go(viewLink(place, view));
  useShortcuts(
    Object.fromEntries(tabs.slice(0, 10).map((each, index) => [(index + 1) % 10, goTo(each)])),
  );
  const Body = tab.body;
  return (
    <>
      <div class="toolbar tabs">
        <nav aria-label="Views">
          {tabs.map((each) => (
            <a
              key={each.view}
              href={viewLink(place, each.view)}
              aria-current={each === tab ? 'page' : undefined}
            >
              {each.title}
            </a>
          ))}
        </nav>
        <span class="spacer" />
        <Filters tab={tab} kind={kind} />
      </div>
      {pid && tab === tabs[0] && <ObjectsIfWaiting />}
      {kind === 'offcpu' && tab.view === 'offcpu' && !place.get('label') && <ObjectsCard />}
      {tab.chart && <tab.chart />}
      {!(tab.chart && KINDS[kind].isLevel) && (
        <TimelineCard key={kind} kind={kind} splits={splitsFor(tab, kind, Boolean(pid))} />
      )}
      <Body kind={kind} service={service} />
    </>
  );
}

export function Page() {
  const { pid } = useScope();
  const service = useService();
  return (
    <>
      <TopBar service={service} />
      <main aria-busy={service.loading}>
        {service.loading ? (
          <div class="placeholder muted">Loading…</div>
        ) : (
          <>
            {pid && <ProcessHeading service={service} />}
            {pid && <Findings />}
            <Views service={service} />
          </>
        )}
      </main>
    </>
  );
}
