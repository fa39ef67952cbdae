// The kinds of sample that the dashboard offers. It matches daemon/profile/kind.c.

export interface Kind {
  title: string;
  timelineTitle: string;
  /** What its weights are, after an amount. */
  weighed: string;
  /** What `weight=count` counts. */
  counted: string;
  /** What time per time is called; threads by default. */
  load?: string;
  /** Its samples have a state and a reason. */
  hasWaits?: boolean;
  /** Its timeline can split into user and kernel. */
  hasModes?: boolean;
  /** It does not add up over time, so it has no rate, and a baseline is not scaled. */
  isLevel?: boolean;
  /** Its stacks end in the kernel or an allocator, so its table leads with the program's own code. */
  byOwn?: boolean;
  /** Frame categories that its flame graph leaves out. */
  hidden?: readonly string[];
}

export const KINDS: Record<string, Kind> = {
  cpu: {
    title: 'CPU',
    weighed: 'on a CPU',
    timelineTitle: 'Cores in use',
    counted: 'Samples',
    load: 'Cores',
    hasModes: true,
  },
  offcpu: {
    title: 'Off-CPU',
    weighed: 'that threads waited',
    timelineTitle: 'Threads waiting',
    counted: 'Waits',
    hasWaits: true,
    byOwn: true,
  },
  wall: {
    title: 'Wall',
    weighed: 'that threads ran or waited',
    timelineTitle: 'Threads running or waiting',
    counted: 'Samples',
    hasWaits: true,
    byOwn: true,
  },
  tasks: {
    title: 'Tasks',
    weighed: 'that tasks were parked',
    timelineTitle: 'Tasks parked',
    counted: 'Samples',
    load: 'Tasks',
    hasWaits: true,
    byOwn: true,
  },
  alloc: {
    title: 'Allocation',
    weighed: 'allocated',
    timelineTitle: 'Allocation rate',
    counted: 'Objects',
    byOwn: true,
  },
  inuse: {
    title: 'Live memory',
    weighed: 'live at the last reading',
    timelineTitle: 'Live memory',
    counted: 'Objects',
    isLevel: true,
    byOwn: true,
  },
  faults: {
    title: 'Page faults',
    weighed: 'touched for the first time',
    timelineTitle: 'Memory touched for the first time',
    counted: 'Faults',
    byOwn: true,
    // Every fault ends in the same kernel frames, which would take all the self weight.
    hidden: ['kernel'],
  },
};

/** An imported profile has the kind `other`, which is not in the table. */
export const traitsOf = (kind: string): Partial<Kind> => KINDS[kind] ?? {};
