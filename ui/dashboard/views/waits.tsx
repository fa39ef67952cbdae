// Why threads and tasks wait: their stacks, and the threads that are blocked now.

import { useEffect } from 'preact/hooks';
import { usePlace } from '../../base/place';
import { NO_ZOOM } from '../../flame/options';
import { Check, Segments, Select } from '../../widgets/controls';
import { useApi } from '../api/client';
import { useScope } from '../scope';
import type { Service } from '../service';
import { BlockedCard } from './blocked';
import { LabelsCard } from './labels';
import { StacksCard } from './stacks';

const REASONS = [
  ['', 'Any'],
  ['lock', 'Lock or futex'],
  ['gil', 'Python GIL'],
  ['channel', 'Channel or queue'],
  ['gc', 'Garbage collection'],
  ['disk', 'Disk'],
  ['network', 'Network'],
  ['pipe', 'Pipe'],
  ['poll', 'Poll'],
  ['sleep', 'Sleep'],
  ['page-fault', 'Page fault'],
  ['child', 'Child'],
  ['preempted', 'Preempted'],
  ['quota', 'CPU quota'],
  ['other', 'Other'],
] as const;

const STATES = [
  ['', 'Any'],
  ['sleeping', 'Sleeping'],
  ['uninterruptible', 'Uninterruptible'],
  ['runnable', 'Runnable'],
] as const;

function IdleSwitch() {
  const place = usePlace();
  return (
    <Check
      checked={place.get('hide_idle') === '1'}
      onChange={(on) => place.update({ hide_idle: on ? 1 : null })}
    >
      Hide idle threads
    </Check>
  );
}

/** `stateless` is for wake-ups, which are not kept by state. */
export function WaitFilters({ stateless }: { stateless?: boolean }) {
  const place = usePlace();
  return (
    <>
      <IdleSwitch />
      <Select<string>
        label="Reason"
        options={REASONS}
        value={place.get('reason')}
        onChange={(reason) => place.update({ reason })}
      />
      {!stateless && (
        <Select<string>
          label="State"
          options={STATES}
          value={place.get('state')}
          onChange={(state) => place.update({ state })}
        />
      )}
    </>
  );
}

const TASK_REASONS = REASONS.filter(([reason]) =>
  ['', 'lock', 'channel', 'network', 'sleep', 'gc', 'child', 'other'].includes(reason),
);

/** Parameters that show that a link is about threads. */
const ABOUT_THREADS = ['kind', 'reason', 'state', 'thread', 'tid', 'object', 'hide_idle'];

/** Whether the selected processes have parked tasks. A process's page then goes to those first. */
function useHasTasks(): boolean {
  const place = usePlace();
  const { pid, query } = useScope();
  const timeline = useApi('timeline', query({ kind: 'tasks', points: 1, thread: null, tid: null }));
  const hasTasks = timeline.data?.total.some((weight) => weight > 0) ?? false;
  const prefersTasks = Boolean(pid) && hasTasks && !ABOUT_THREADS.some((name) => place.get(name));
  useEffect(() => {
    if (prefersTasks) place.update({ kind: 'tasks' }, 'replace');
  }, [prefersTasks, place]);
  return hasTasks;
}

export function OffCpuView({ kind, service }: { kind: string; service: Service }) {
  const place = usePlace();
  const { status } = useScope();
  // A JVM's page of tasks says why it is empty.
  const offersTasks = useHasTasks() || kind === 'tasks' || service.process?.runtime === 'jvm';
  const choice = offersTasks && (
    <Segments
      label="Waits of"
      value={kind}
      options={[
        ['offcpu', 'Threads'],
        ['tasks', 'Tasks'],
      ]}
      onChange={(kind) =>
        place.update({ ...NO_ZOOM, kind, reason: null, state: null, object: null })
      }
    />
  );
  if (kind === 'tasks') {
    const controls = (
      <>
        {choice}
        <Select<string>
          label="Reason"
          options={TASK_REASONS}
          value={place.get('reason')}
          onChange={(reason) => place.update({ reason })}
        />
      </>
    );
    return (
      <>
        <StacksCard title="Parked tasks" kind="tasks" controls={controls} replay />
        <LabelsCard kind="tasks" />
      </>
    );
  }
  const controls = (
    <>
      {choice}
      <WaitFilters />
    </>
  );
  return (
    <>
      <StacksCard title="Off-CPU flame graph" kind="offcpu" controls={controls} replay />
      <LabelsCard kind="offcpu" />
      {status.mode !== 'fleet' && <BlockedCard />}
    </>
  );
}
