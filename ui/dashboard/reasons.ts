// Each reason for a wait has one colour in every chart, and the scheduler profile's where it has one.

const COLORS: Partial<Record<string, string>> = {
  running: 'series-4',
  preempted: 'series-1',
  runnable: 'series-1',
  quota: 'series-5',
  gc: 'series-7',
  disk: 'series-3',
  uninterruptible: 'series-3',
  'page-fault': 'fault',
  lock: 'series-6',
  gil: 'gil',
  network: 'network',
  sleeping: 'network',
  pipe: 'series-0',
  channel: 'channel',
  child: 'child',
  poll: 'poll',
  sleep: 'sleep',
};

/** The name of a colour in styles/theme.css. */
export const reasonColor = (reason = ''): string => COLORS[reason] ?? 'series-other';
