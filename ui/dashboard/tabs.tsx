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
  /** It comes first, and takes the place of a level's timeline. */
  chart?: () => ComponentChildren;
  body: (props: { kind: string; service: Service }) => ComponentChildren;
}

const ALL_KINDS = Object.keys(KINDS);
const ADDING_KINDS = ALL_KINDS.filter((kind) => !KINDS[kind].isLevel);

export const TABS: readonly Tab[] = [
  { view: 'processes', title: 'Processes', kinds: ['cpu'], hostOnly: true, body: ProcessesView },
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
    view: 'wall',
    title: 'Wall',
    kinds: ['wall'],
    body: () => (
      <>
        <StacksCard title="Wall-clock flame graph" kind="wall" controls={<WaitFilters />} replay />
        <LabelsCard kind="wall" />
      </>
    ),
  },
  {
    view: 'alloc',
    title: 'Memory',
    kinds: ['inuse', 'faults', 'alloc'],
    chart: MemoryCard,
    body: ({ kind, service }) => (
      <AllocationView kind={kind} running={service.process?.exited === null} />
    ),
  },
  { view: 'scheduler', title: 'Scheduler', kinds: ['cpu'], body: () => <SchedulerView /> },
  { view: 'tenancy', title: 'Tenancy', kinds: ['cpu'], body: () => <TenancyView /> },
  { view: 'wakers', title: 'Wakers', kinds: ['offcpu'], body: WakersView },
  { view: 'heatmap', title: 'Heat map', kinds: ADDING_KINDS, body: HeatmapView },
  { view: 'diff', title: 'Diff', kinds: ALL_KINDS, body: DiffView },
  { view: 'threads', title: 'Threads', kinds: ['wall'], body: ThreadsView },
];

export function splitsFor(tab: Tab, kind: string, oneProcess: boolean): Split[] {
  const who: Split[] = oneProcess ? ['thread'] : ['process', 'name', 'exe', 'unit', 'container'];
  if (KINDS[kind].hasModes) return [...who, 'mode'];
  if (tab.view === 'wakers' || kind === 'tasks') return ['reason', ...who];
  return KINDS[kind].hasWaits ? ['reason', 'state', ...who] : who;
}
