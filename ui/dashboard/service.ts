// The process that a /pid/ page is about, and the other runs of its service.

import { useMemo } from 'preact/hooks';
import { usePlace, withChanges } from '../base/place';
import type { Process, Range } from './api/answers';
import { useApi } from './api/client';
import { history, rangeParameters, useScope, type Scope } from './scope';

export interface Service {
  loading: boolean;
  error?: string;
  process?: Process;
  /** Oldest first, with `process` among them. */
  runs: Process[];
}

const MAX_RUNS = 1000;
/** These queries span all history, so they follow the clock only once a minute. */
const REFRESH_SECONDS = 60;

export function lifetime(process: Process, now: number): Range {
  return { from: process.started, to: process.exited ?? now };
}

export function overlap(a: Range, b: Range): Range | undefined {
  const range = { from: Math.max(a.from, b.from), to: Math.min(a.to, b.to) };
  return range.from < range.to ? range : undefined;
}

export function everQuery(scope: Scope, filters: Record<string, string>): URLSearchParams {
  const to = Math.ceil(scope.now / REFRESH_SECONDS) * REFRESH_SECONDS;
  const always = rangeParameters({ from: history(scope).from, to });
  return withChanges(new URLSearchParams(), { ...always, ...filters, limit: MAX_RUNS });
}

/** Of the processes that had one PID, the newest that ran in the range, or else the newest. */
export function likeliest(holders: readonly Process[], { range, now }: Scope) {
  const newest = [...holders].sort((a, b) => b.started - a.started);
  return newest.find((each) => overlap(lifetime(each, now), range)) ?? newest.at(0);
}

export function useService(): Service {
  const scope = useScope();
  const { pid } = scope;
  const id = usePlace().get('process');
  const holders = useApi('processes', pid ? everQuery(scope, { pid, process: id }) : null);
  const process = likeliest(holders.data?.processes ?? [], scope);

  // A unit or a workload outlives a deploy that moves the binary; without one, the path is the best sign.
  const inService = process?.unit.endsWith('.service');
  const kin = process && {
    comm: process.name,
    ...(process.workload
      ? { workload: process.workload, namespace: process.namespace }
      : inService
        ? { unit: process.unit }
        : { exe: process.exe }),
  };
  const others = useApi('processes', kin ? everQuery(scope, kin) : null);
  const runs = useMemo(() => {
    const rest = others.data?.processes.filter((run) => run.id !== process?.id) ?? [];
    return process ? [...rest, process].sort((a, b) => a.started - b.started) : [];
  }, [others.data, process]);
  const pending = [holders, others].some(({ loading, data }) => loading && !data);
  return { loading: pending, error: holders.error, process, runs };
}
