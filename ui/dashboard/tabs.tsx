// The views of a page. Each names the kind of sample that it weighs and how its timeline splits.

import type { ComponentChildren } from 'preact';
import { KINDS } from '../base/kinds';
import type { Service } from './service';
import type { Split } from './time/timeline';
import { AllocationView } from './views/allocation';
import { DiffView } from './views/diff';
import { HeatmapView } from './views/heatmap';
import { LabelsCard } from './views/labels';
import { MemoryCard } from './views/memory';
import { ProcessesView } from './views/processes';
import { SchedulerView } from './views/scheduler';
import { StacksCard } from './views/stacks';
import { SummaryView } from './views/summary';
import { TenancyView } from './views/tenancy';
import { ThreadsView } from './views/threads';
import { OffCpuView, WaitFilters } from './views/waits';
import { WakersView } from './views/wakers';

export interface Tab {
  view: string;
  title: string;
  /** The first is the default. */
  kinds: readonly string[];
  hostOnly?: boolean;
  /** What it answers. A tab that has this is in the menu More. */
  answers?: string;
  /** It comes first, and takes the place of a level's timeline. */
  chart?: () => ComponentChildren;
  body: (props: { kind: string; service: Service }) => ComponentChildren;
}

const ALL_KINDS = Object.keys(KINDS);
const ADDING_KINDS = ALL_KINDS.filter((kind) => !KINDS[kind].isLevel);

export const TABS: readonly Tab[] = [
  { view: 'processes', title: 'Processes', kinds: ['cpu'], hostOnly: true, body: ProcessesView },
  { view: 'why', title: 'Summary', kinds: ['wall'], body: SummaryView },
  {
    view: 'cpu',
    title: 'CPU',
    kinds: ['cpu'],
    body: () => (
      <>
        <StacksCard title="CPU flame graph" kind="cpu" replay />
        <LabelsCard kind="cpu" />
        <div class="pair">
          <SchedulerView brief />
          <TenancyView brief />
        </div>
      </>
    ),
  },
  { view: 'offcpu', title: 'Off-CPU', kinds: ['offcpu', 'tasks'], body: OffCpuView },
  {
    view: 'alloc',
    title: 'Memory',
    kinds: ['inuse', 'faults', 'alloc'],
    chart: MemoryCard,
    body: ({ kind, service }) => (
      <AllocationView kind={kind} running={service.process?.exited === null} />
    ),
  },
  { view: 'threads', title: 'Threads', kinds: ['wall'], body: ThreadsView },
  { view: 'diff', title: 'Diff', kinds: ALL_KINDS, body: DiffView },
  {
    view: 'heatmap',
    title: 'Heat map',
    answers: 'brief and periodic stalls',
    kinds: ADDING_KINDS,
    body: HeatmapView,
  },
  {
    view: 'scheduler',
    title: 'Scheduler',
    answers: 'who took the CPU',
    kinds: ['cpu'],
    body: () => <SchedulerView />,
  },
  {
    view: 'wakers',
    title: 'Wakers',
    answers: 'who ended each wait',
    kinds: ['offcpu'],
    body: WakersView,
  },
  {
    view: 'wall',
    title: 'Wall',
    answers: 'running and waiting in one graph',
    kinds: ['wall'],
    body: () => (
      <>
        <StacksCard title="Wall-clock flame graph" kind="wall" controls={<WaitFilters />} replay />
        <LabelsCard kind="wall" />
      </>
    ),
  },
  {
    view: 'tenancy',
    title: 'Tenancy',
    answers: 'which thread ran on which CPU',
    kinds: ['cpu'],
    body: () => <TenancyView />,
  },
];

export function splitsFor(tab: Tab, kind: string, oneProcess: boolean): Split[] {
  const who: Split[] = oneProcess
    ? ['thread']
    : ['process', 'name', 'exe', 'unit', 'container', 'workload', 'pod', 'namespace'];
  if (KINDS[kind].hasModes) return [...who, 'mode'];
  if (tab.view === 'wakers' || kind === 'tasks') return ['reason', ...who];
  return KINDS[kind].hasWaits ? ['reason', 'state', ...who] : who;
}
