// What the routes answer, as far as the dashboard reads it. schema/openapi.json has all of it.
// Times are Unix seconds.

import type { Comparison } from '../../flame/changes';
import type { FunctionRow } from '../../flame/functions';
import type { FlatProfile } from '../../flame/tree';
import type { FleetAnswers } from '../../fleet/answers';
import type { Shares } from '../../widgets/quality';

export interface Range {
  from: number;
  to: number;
}

export interface Answer extends Range {
  quality: Shares & {
    resolution_ns: number;
    gaps: (Range & { reason: string })[];
    /** When records were lost. */
    lossy?: Range[];
    pending?: number;
    thinned?: number;
    notes: string[];
    /** These three are of a fleet. */
    hosts?: number;
    missing_host_count?: number;
    missing_hosts?: { host: string; reason: string }[];
  };
  /** Rows past `limit`. */
  omitted?: number;
}

interface Weighed extends Answer {
  kind: string;
  unit: string;
}

export interface ProbeSession {
  pid: number;
  source: string | null;
  state: 'starting' | 'armed' | 'ending';
}

export interface Status {
  version: string;
  mode: 'daemon' | 'serve' | 'fleet';
  host_url?: string;
  now: number;
  host: string;
  cpus: number;
  can_control: boolean;
  problems: string[];
  can_share: boolean;
  /** None if it does not answer. */
  collector?: { alloc: ProbeSession[]; paused: boolean; features: { whole_host: boolean } };
  snapshot?: Range & { link: string };
  store: {
    oldest: number | null;
    newest: number | null;
    watermark?: number | null;
    size_bytes: number;
  };
}

export interface Process {
  id: number;
  pid: number;
  parent_pid: number;
  parent_name: string;
  name: string;
  exe: string;
  cgroup: string;
  unit: string;
  container: string;
  /** These four are empty unless the container's engine names them. */
  container_name: string;
  pod: string;
  namespace: string;
  workload: string;
  /** In its server, such as `postgres: walwriter`; or empty. */
  role: string;
  runtime: string;
  /** Why its runtime's frames are missing, if they are. */
  note: string;
  started: number;
  exited: number | null;
  oom_killed: boolean;
  on_cpu_ns: number;
  runnable_ns: number;
  alloc_bytes: number;
  fault_bytes: number;
  count: number;
  /** These two are of a row of several short runs. */
  first_started?: number;
  forks?: boolean;
  sparkline?: number[];
}

export interface Task {
  process: number;
  pid: number;
  name: string;
}

export interface Thread extends Task {
  tid: number;
  /** Threads in a pool's row. */
  count?: number;
}

export interface Series {
  name: string;
  process: number | null;
  pid: number | null;
  other: boolean;
  total: number;
  values: number[];
}

export interface Timeline extends Weighed {
  start: number;
  step_ns: number;
  covered_ns: number[];
  total: number[];
  series: Series[];
  marks: (Task & { time: number; type: 'oom_kill' | 'start' | 'exit' })[];
}

export type MemoryFigure =
  'anonymous' | 'file' | 'shared' | 'swap' | 'limit' | 'heap' | 'heap_limit';

export interface ProcessMemory extends Task {
  runtime: string;
  exited: number | null;
  oom_killed: boolean;
  peak_bytes: number;
  last: Record<MemoryFigure, number | null>;
  curves: Record<MemoryFigure, (number | null)[]>;
  growth: { of: 'heap' | 'resident'; bytes_per_second: number; seconds_left: number | null } | null;
  can_follow: boolean;
}

export interface Heatmap extends Weighed {
  start: number;
  cell_ns: number;
  rows: number;
  max: number;
  columns: number[][];
}

export interface ScheduledThread extends Thread {
  on_cpu_ns: number;
  runnable_ns: number;
  throttled_ns: number;
  stolen_ns: number;
  sleeping_ns: number;
  uninterruptible_ns: number;
  switches: Record<'preempted' | 'sleeping' | 'uninterruptible' | 'other', number>;
}

export interface Latency {
  count: number;
  p50_ns: number;
  p99_ns: number;
  max_ns: number;
  buckets: { from_ns: number; to_ns: number; count: number }[];
}

export interface Tenant extends Thread {
  migrations: number;
  on_cpu_ns: number;
  cpus: { cpu: number; on_cpu_ns: number }[];
}

export interface Cpu {
  cpu: number;
  core: number;
  package: number;
  node: number;
  on_cpu_ns: number;
  threads: (Thread & { on_cpu_ns: number })[];
  others: (Task & { on_cpu_ns: number })[];
  others_ns: number;
  unprofiled_ns: number;
  timeline: number[];
}

export interface Contender extends Task {
  cgroup: string;
  own: boolean;
  profiled: boolean;
  delay_ns: number;
  count: number;
}

/** A thread with a stack, in which `function` is the innermost of the program's own. */
export interface Side extends Thread {
  process_name: string;
  role: string;
  function: string;
  stack: string[];
}

export interface Waker extends Side {
  interrupt: boolean;
  profiled: boolean;
}

export interface Wakeup {
  wait_ns: number;
  count: number;
  reason: string;
  blocked: Side;
  waker: Waker;
}

/** Why a thread was not running, or that it was. */
export interface Cause {
  state: string;
  reason: string;
  idle: boolean;
  object: string | null;
  at_least: boolean;
}

export interface Stall extends Side, Cause {
  from: number;
  wait_ns: number;
  waker: Waker | null;
}

export interface TracedThread extends Omit<Side, 'function' | 'stack'>, Range {
  on_cpu_ns: number;
  runnable_ns: number;
  sleeping_ns: number;
  uninterruptible_ns: number;
  spans: Record<'start_ns' | 'length_ns' | 'weight_ns' | 'cause' | 'stack', number[]> & {
    waker: (number | null)[];
  };
}

/** Spans, stacks and wakers refer to the tables by position. */
export interface Trace extends Answer {
  step_ns: number;
  threads: TracedThread[];
  frames: string[];
  stacks: { frames: number[]; function: number }[];
  causes: (Cause & { merged: boolean })[];
  wakers: (Omit<Waker, 'function' | 'stack'> & { stack: number })[];
}

export interface Holder {
  name: string;
  function: string;
  share: number;
  stack: string[];
}

/** What those whom the step before waited for did with most of their time. */
export interface ChainStep {
  name: string;
  pid: number;
  reason: string;
  object?: string;
  function: string;
  share: number;
}

export interface WaitObject {
  type: string;
  name: string;
  device?: string;
  program?: string;
  accepted: boolean;
  wait_ns: number;
  idle_ns: number;
  count: number;
  function: string;
  holders: Holder[];
  chain: ChainStep[];
}

export interface BlockedThread extends Thread {
  wait_ns: number;
  state: string;
  reason: string;
  idle: boolean;
  at_least: boolean;
  object?: string;
  holder?: { tid: number; name: string };
  stack: string[];
}

/** What a diff was compared with, which the server chooses unless it is told. */
export interface Baseline {
  type: 'previous_run' | 'span_before' | 'given';
  text: string;
  /** Those that ask for this very comparison again. */
  parameters: Record<string, string>;
  /** Earlier runs of the service, the likeliest first. */
  runs?: Pick<Process, 'id' | 'pid' | 'started'>[];
}

/** A tab, and what to select there. */
export interface Lead {
  view: string;
  parameters: Record<string, string>;
}

export interface TimeShare extends Lead {
  type: 'code' | 'kernel' | 'gc' | 'queue' | 'quota' | 'stolen' | 'wait' | 'other';
  name: string;
  time_ns: number;
  share: number;
  reason?: string;
  object?: string;
  function?: string;
  /** Of this row's time. */
  function_share?: number;
  place?: string;
}

export interface Program {
  name: string;
  pid: number;
  processes: number;
  working_ns: number;
  on_cpu_ns: number;
  queued_ns: number;
  stalled_ns: number;
  share: number;
}

export interface Why extends Answer {
  summary: string;
  notes: string[];
  processes: number;
  working_ns: number;
  time: TimeShare[];
  programs: Program[];
  baseline: Baseline | null;
  changes: (Lead & { text: string })[];
  findings: Finding[];
}

export interface Finding extends Lead {
  type: string;
  text: string;
  severity: 'failure' | 'delay' | 'growth' | 'remark';
  /** Other findings that this one explains. */
  effects?: string[];
  function?: string;
  place?: string;
  pid?: number;
  /** The process of which `source=live` would tell more. */
  follow?: { pid: number; runtime: string };
}

export type Flat = Answer &
  FlatProfile & { hidden: string[]; covered_ns: number; base?: Answer & { covered_ns: number } };

export interface Answers extends FleetAnswers {
  status: Status;
  processes: Answer & { processes: Process[] };
  timeline: Timeline;
  heatmap: Heatmap;
  memory: Answer & { start: number; step_ns: number; processes: ProcessMemory[] };
  profile: Flat;
  functions: Weighed & {
    total: number;
    covered_ns: number;
    functions: FunctionRow[];
  };
  diff: Weighed &
    Comparison & {
      total: number;
      covered_ns: number;
      base: Answer & { total: number; covered_ns: number };
      baseline: Baseline;
      noise: number;
    };
  scheduler: Answer & { threads: ScheduledThread[]; latency: Latency };
  tenancy: Answer & { threads: Tenant[]; cpus: Cpu[]; start: number; step_ns: number };
  contenders: Answer & {
    runnable_ns: number;
    quota_ns: number;
    stolen_ns: number;
    processes: Contender[];
    cgroups: { cgroup: string; container_path?: string; delay_ns: number; count: number }[];
  };
  wakers: Answer & { total_ns: number; wakers: Wakeup[] };
  objects: Answer & { stalled_ns: number; objects: WaitObject[] };
  stalls: Answer & { stalls: Stall[]; sampled_below_ns: number };
  trace: Trace;
  blocked: Answer & { threads: BlockedThread[] };
  labels: Weighed & { total: number; labels: { key: string; value: string; weight: number }[] };
  findings: Answer & { findings: Finding[] };
  why: Why;
}
