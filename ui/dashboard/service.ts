// The process that a /pid/ page is about, and the other runs of its service.

import { useMemo } from 'preact/hooks';
import { usePlace, withChanges } from '../base/place';
import type { Process, Range } from './api/answers';
import { useApi } from './api/client';
import { history, rangeParameters, useScope } from './scope';

export interface Service {
  loading: boolean;
  process?: Process;
  /** Oldest first, with `process` among them. */
  runs: Process[];
}

const MAX_RUNS = 50;
/** These queries span all history, so they follow the clock only once a minute. */
const REFRESH_SECONDS = 60;

export function lifetime(process: Process, now: number): Range {
  return { from: process.started, to: process.exited ?? now };
}

export function overlap(a: Range, b: Range): Range | undefined {
  const range = { from: Math.max(a.from, b.from), to: Math.min(a.to, b.to) };
  return range.from < range.to ? range : undefined;
}

export function useService(): Service {
  const scope = useScope();
  const { pid, range, now } = scope;
  const id = usePlace().get('process');
  const always = rangeParameters({
    from: history(scope).from,
    to: Math.ceil(now / REFRESH_SECONDS) * REFRESH_SECONDS,
  });
  const lookup = (filters: Record<string, string>) =>
    withChanges(new URLSearchParams(), { ...always, ...filters, limit: MAX_RUNS });

  const holders = useApi('processes', pid ? lookup({ pid, process: id }) : null);
  const newest = [...(holders.data?.processes ?? [])].sort((a, b) => b.started - a.started);
  const process = newest.find((each) => overlap(lifetime(each, now), range)) ?? newest.at(0);

  // A unit outlives a deploy that moves the binary; without one, the path is the best sign.
  const inService = process?.unit.endsWith('.service');
  const kin = process && {
    comm: process.name,
    ...(inService ? { unit: process.unit } : { exe: process.exe }),
  };
  const others = useApi('processes', kin ? lookup(kin) : null);
  const runs = useMemo(() => {
    const rest = others.data?.processes.filter((run) => run.id !== process?.id) ?? [];
    return process ? [...rest, process].sort((a, b) => a.started - b.started) : [];
  }, [others.data, process]);
  const pending = [holders, others].some(({ loading, data }) => loading && !data);
  return { loading: pending, process, runs };
}
