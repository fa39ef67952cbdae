// Asks the daemon to probe a process, and knows which probes it has already.

import { useEffect, useState } from 'preact/hooks';
import { usePlace, type Changes } from '../../base/place';
import type { ProbeSession } from '../api/answers';
import { apiPath, request } from '../api/client';
import { useScope } from '../scope';

const ARMED_SECONDS = 30;
const FOLLOWS_FREES = ['live', 'histogram', 'blocks'];

export interface Probes {
  /** The sources that are armed on the process. */
  sources: string[];
  error: string;
  arm: (source: string, then: Changes) => void;
}

export function useProbes(pid: string | number | undefined): Probes {
  const place = usePlace();
  const { live, status } = useScope();
  // What was just asked for, until the status has had time to list it.
  const [asked, setAsked] = useState<ProbeSession>();
  const [error, setError] = useState('');
  useEffect(() => {
    const timer = asked && setTimeout(() => setAsked(undefined), ARMED_SECONDS * 1000);
    return () => clearTimeout(timer);
  }, [asked]);
  const arm = async (source: string, then: Changes) => {
    const query = new URLSearchParams({ pid: String(pid), seconds: String(ARMED_SECONDS), source });
    setError('');
    setAsked(await request<ProbeSession>(apiPath('alloc', query), { method: 'POST' }));
    place.update({ ...then, ...(!live && { from: null, to: null, moment: null }) });
  };
  const sessions = [...(status.collector?.alloc ?? []), ...(asked ? [asked] : [])];
  return {
    sources: sessions
      .filter((session) => session.pid === Number(pid) && session.state !== 'ending')
      .flatMap(({ source }) => source ?? []),
    error,
    arm: (source, then) => void arm(source, then).catch(({ message }: Error) => setError(message)),
  };
}

function Refusal({ probes }: { probes: Probes }) {
  if (!probes.error) return null;
  return (
    <span class="danger" role="alert">
      {probes.error}
    </span>
  );
}

export function ArmButton({ probes }: { probes: Probes }) {
  const armed = probes.sources.length > 0;
  return (
    <>
      <Refusal probes={probes} />
      <button
        class="primary"
        disabled={armed}
        title="Probes run under the daemon's allocation budget, and end by themselves"
        onClick={() => probes.arm('auto', { kind: 'alloc' })}
      >
        {armed ? 'Probes are armed' : `Arm probes for ${ARMED_SECONDS} s`}
      </button>
    </>
  );
}

/** Gets better evidence of what a running process holds. */
export function FollowButton({ pid, runtime }: { pid: number; runtime: string }) {
  const probes = useProbes(pid);
  const following = probes.sources.some((source) => FOLLOWS_FREES.includes(source));
  const [offer, busy, cost] =
    runtime === 'jvm'
      ? [
          'Find the growing class (pauses the JVM)',
          'Waiting for the second histogram',
          `Two class histograms, ${ARMED_SECONDS} s apart. Each is a full collection.`,
        ]
      : [
          `Follow malloc and free for ${ARMED_SECONDS} s`,
          'Following malloc and free',
          `The probes end early if they have cost the process ${ARMED_SECONDS / 10} s of CPU time.`,
        ];
  if (!useScope().status.can_control) return null;
  return (
    <>
      <button
        class="primary"
        disabled={following}
        title={cost}
        onClick={() => probes.arm('live', { view: 'alloc', kind: 'inuse' })}
      >
        {following ? busy : offer}
      </button>
      <Refusal probes={probes} />
    </>
  );
}
