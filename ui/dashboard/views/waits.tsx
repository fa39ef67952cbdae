// Why threads wait: off-CPU stacks, and the threads that are blocked now.

import { usePlace } from '../../base/place';
import { Check, Select } from '../../widgets/controls';
import { BlockedCard } from './blocked';
import { StacksCard } from './stacks';

const REASONS = [
  ['', 'Any'],
  ['lock', 'Lock or futex'],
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

export function OffCpuView() {
  return (
    <>
      <StacksCard title="Off-CPU flame graph" kind="offcpu" controls={<WaitFilters />} replay />
      <BlockedCard />
    </>
  );
}
