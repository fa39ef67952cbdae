// The page, for the host or for one process: one range and one set of filters over every tab.

import { useShortcuts } from '../base/keys';
import { KINDS } from '../base/kinds';
import { plural } from '../base/numbers';
import { choose, usePlace, type Place } from '../base/place';
import { Menu, ThemeButton, useTitle } from '../widgets/controls';
import { Icon, Logo } from '../widgets/icon';
import { useApi } from './api/client';
import { Filters } from './filters';
import { ProcessHeading, UnknownProcess } from './heading';
import { Help } from './help';
import { Coverage } from './notices';
import { hostLink, useScope, viewLink } from './scope';
import { useService, type Service } from './service';
import { Share } from './share';
import { splitsFor, TABS, type Tab } from './tabs';
import { RangePicker } from './time/picker';
import { TimelineCard } from './time/timeline';
import { ObjectsCard } from './views/objects';

/** A link to a process that has one of these, and no view, is to its CPU tab. */
const OF_THE_CPU_TAB =
  /^(zoom|function|function_id|search|invert|(ex|in)clude|by|label|match|drop|moment)$/;

function TopBar({ service }: { service: Service }) {
  const place = usePlace();
  const { status, pid } = useScope();
  const name = service.process?.role || service.process?.name;
  const host = status.host || 'host';
  useTitle([pid && `${name ?? 'PID'} ${pid}`, host, 'pilotlight'].filter(Boolean).join(' · '));
  return (
    <header class="top">
      <a class="brand" href={hostLink(place)} aria-label="pilotlight">
        <Logo />
        <span>pilotlight</span>
      </a>
      <h1 class="crumbs">
        <a class="name host" href={pid && hostLink(place)}>
          {host}
        </a>
        {pid && <Icon name="right" />}
        {pid && <span class="name">{name ?? 'PID'}</span>}
        {pid && <span class="faint">{pid}</span>}
      </h1>
      <Coverage />
      <span class="spacer" />
      <RangePicker />
      <Share />
      <Help />
      <ThemeButton />
      {pid && !service.loading && !service.process && <UnknownProcess error={service.error} />}
    </header>
  );
}

/** On another tab, how much the summary has to say. */
function Troubles() {
  const findings = useApi('findings', useScope().query()).data?.findings ?? [];
  const count = findings.filter(({ severity }) => severity !== 'remark').length;
  if (count === 0) return null;
  return (
    <span class="badge notable" title={plural(count, 'finding')} aria-hidden="true">
      {count}
    </span>
  );
}

/** The tabs that most questions need, and the one that is open. A menu has the others. */
function TabBar({ tabs, open }: { tabs: Tab[]; open: Tab }) {
  const place = usePlace();
  const { pid } = useScope();
  const goTo = (tab: Tab) => () => place.go(viewLink(place, tab.view));
  useShortcuts(
    Object.fromEntries(tabs.slice(0, 10).map((tab, index) => [(index + 1) % 10, goTo(tab)])),
  );
  return (
    <nav aria-label="Views">
      {tabs
        .filter((tab) => !tab.answers || tab === open)
        .map((tab) => (
          <a
            key={tab.view}
            href={viewLink(place, tab.view)}
            aria-current={tab === open ? 'page' : undefined}
          >
            {tab.title}
            {pid && tab.view === 'why' && tab !== open && <Troubles />}
          </a>
        ))}
      <Menu label="More" quiet>
        <div class="choices">
          {tabs
            .filter((tab) => tab.answers && tab !== open)
            .map(({ view, title, answers }) => (
              <a key={view} href={viewLink(place, view)} aria-label={title}>
                <strong>{title}</strong> <span class="muted">{answers}</span>
              </a>
            ))}
        </div>
      </Menu>
    </nav>
  );
}

function viewOf(place: Place, pid?: string): string {
  const showsCpu = pid && [...place.params.keys()].some((name) => OF_THE_CPU_TAB.test(name));
  return place.get('view') || (showsCpu ? 'cpu' : '');
}

function Views({ service }: { service: Service }) {
  const place = usePlace();
  const { pid } = useScope();
  const tabs = TABS.filter(({ hostOnly }) => !hostOnly || !pid);
  const tab = tabs.find(({ view }) => view === viewOf(place, pid)) ?? tabs[0];
  // A JVM's resident pages say little, and its allocations are always there.
  const probed = tab.view === 'alloc' && service.process?.runtime === 'jvm';
  const kind = choose(place.get('kind') || (probed ? 'alloc' : ''), tab.kinds);
  const hasTimeline = tab.view !== 'why' && !(tab.chart && KINDS[kind].isLevel);
  const Body = tab.body;
  return (
    <>
      <div class="toolbar tabs">
        <TabBar tabs={tabs} open={tab} />
        <span class="spacer" />
        <Filters tab={tab} kind={kind} />
      </div>
      {tab.chart && <tab.chart />}
      {hasTimeline && (
        <TimelineCard key={kind} kind={kind} splits={splitsFor(tab, kind, Boolean(pid))} />
      )}
      {kind === 'offcpu' && tab.view === 'offcpu' && !place.get('label') && <ObjectsCard />}
      <Body kind={kind} service={service} />
    </>
  );
}

export function Page() {
  const service = useService();
  return (
    <>
      <TopBar service={service} />
      <main aria-busy={service.loading}>
        {service.loading ? (
          <div class="placeholder muted">Loading…</div>
        ) : (
          <>
            {service.process && <ProcessHeading process={service.process} runs={service.runs} />}
            <Views service={service} />
          </>
        )}
      </main>
    </>
  );
}
