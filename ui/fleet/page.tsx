// The page of a fleet, or of one of its services. Its cards are those of a host's page.

import { useShortcuts } from '../base/keys';
import { KINDS } from '../base/kinds';
import { plural } from '../base/numbers';
import { choose, usePlace } from '../base/place';
import { Filters } from '../dashboard/filters';
import { Help } from '../dashboard/help';
import { charted, Coverage } from '../dashboard/notices';
import { hostLink, useScope, viewLink } from '../dashboard/scope';
import type { Service } from '../dashboard/service';
import { Share } from '../dashboard/share';
import { TABS, type Tab } from '../dashboard/tabs';
import { RangePicker } from '../dashboard/time/picker';
import { TimelineCard, type Split } from '../dashboard/time/timeline';
import { DiffView } from '../dashboard/views/diff';
import { LabelsCard } from '../dashboard/views/labels';
import { ObjectsCard } from '../dashboard/views/objects';
import { StacksCard } from '../dashboard/views/stacks';
import { ThemeButton, useTitle } from '../widgets/controls';
import { Icon, Logo } from '../widgets/icon';
import { FleetBaseline } from './diff';
import { PeersCard } from './peers';
import { CostliestCard, ServicesCard } from './services';

const NO_PROCESS: Service = { loading: false, runs: [] };

const shared = (view: string, changes: Partial<Tab> = {}): Tab[] =>
  TABS.filter((tab) => tab.view === view).map((tab) => ({ ...tab, ...changes }));

const Stacks = ({ kind }: { kind: string }) => (
  <>
    <StacksCard title={`${KINDS[kind].title} flame graph`} kind={kind} />
    <LabelsCard kind={kind} />
  </>
);

const FLEET_TABS: readonly Tab[] = [
  {
    view: 'services',
    title: 'Services',
    kinds: ['cpu'],
    hostOnly: true,
    body: () => (
      <>
        <ServicesCard />
        <CostliestCard />
      </>
    ),
  },
  ...shared('why'),
  ...shared('cpu', { body: Stacks }),
  ...shared('offcpu'),
  ...shared('wall'),
  // Without the view `alloc`, the filters offer the choice of kind.
  { view: 'memory', title: 'Memory', kinds: ['inuse', 'faults', 'alloc'], body: Stacks },
  { view: 'peers', title: 'Hosts and pods', kinds: ['cpu'], body: () => <PeersCard /> },
  ...shared('diff', { body: (props) => <DiffView {...props} picker={<FleetBaseline />} /> }),
  ...shared('scheduler'),
];

function splitsFor(kind: string, oneService: boolean): Split[] {
  const who: Split[] = oneService ? ['name', 'host', 'pod'] : ['service', 'host', 'namespace'];
  return KINDS[kind].hasWaits ? ['reason', ...who] : who;
}

function Hosts() {
  const quality = charted.useValue()?.quality;
  const missing = quality?.missing_hosts?.map(({ host, reason }) => `${host}: ${reason}`);
  return (
    <span class="coverage" role="group" aria-label="Hosts">
      {quality?.hosts ? (
        <span
          class="badge"
          title="Timelines add them all up. Rates in flame graphs and diffs are those of the average host or pod"
        >
          {plural(quality.hosts, 'host')}
        </span>
      ) : null}
      {quality?.missing_host_count ? (
        <span class="badge notable" title={missing?.join('\n')}>
          {plural(quality.missing_host_count, 'host')} with gaps
        </span>
      ) : null}
    </span>
  );
}

function TopBar({ service }: { service: string }) {
  const place = usePlace();
  useTitle([service, 'fleet', 'pilotlight'].filter(Boolean).join(' · '));
  return (
    <header class="top">
      <a class="brand" href={hostLink(place)} aria-label="pilotlight">
        <Logo />
        <span>pilotlight</span>
      </a>
      <h1 class="crumbs">
        <a class="name host" href={service ? hostLink(place) : undefined}>
          Fleet
        </a>
        {service && <Icon name="right" />}
        {service && <span class="name">{service}</span>}
      </h1>
      <Hosts />
      <Coverage />
      <span class="spacer" />
      <RangePicker />
      <Share />
      <Help />
      <ThemeButton />
    </header>
  );
}

export function FleetPage() {
  const place = usePlace();
  const { status } = useScope();
  const service = place.get('service');
  const view = place.get('view') === 'alloc' ? 'memory' : place.get('view');
  const tabs = FLEET_TABS.filter(({ hostOnly }) => !hostOnly || !service);
  const own = tabs.find((each) => each.view === view);
  const detail = own ? undefined : TABS.find((each) => each.view === view);
  const tab = own ?? tabs.find((each) => detail && each.view === 'peers') ?? tabs[0];
  const kind = choose(place.get('kind'), tab.kinds);
  const goTo = (each: Tab) => () => place.go(viewLink(place, each.view));
  useShortcuts(Object.fromEntries(tabs.map((each, index) => [index + 1, goTo(each)])));
  const Body = tab.body;
  return (
    <>
      <TopBar service={service} />
      <main>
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
        {status.store.newest === null && status.problems.length === 0 && (
          <p class="muted">No daemon has pushed yet. Start one with --clickhouse.</p>
        )}
        {tab.view !== 'why' && !KINDS[kind].isLevel && (
          <TimelineCard key={kind} kind={kind} splits={splitsFor(kind, Boolean(service))} />
        )}
        {kind === 'offcpu' && tab.view === 'offcpu' && !place.get('label') && <ObjectsCard />}
        {detail ? <PeersCard detail={detail} /> : <Body kind={kind} service={NO_PROCESS} />}
      </main>
    </>
  );
}
