// A trace as lanes that can be searched by time. Times here are Unix milliseconds.

import type { Cause, Trace, TracedThread, Waker } from '../api/answers';

export interface Window {
  from: number;
  to: number;
}

export interface Lane {
  key: string;
  thread: TracedThread;
  trace: Trace;
  starts: Float64Array;
  /** Where what was measured ends. A CPU sample is an instant. */
  ends: Float64Array;
  /** Where what a sample stands for ends: after its weight, or at the next span. */
  reaches: Float64Array;
}

export interface Span extends Window {
  thread: TracedThread;
  cause: Cause & { merged: boolean };
  lengthNs: number;
  weightNs: number;
  function: string;
  stack: string[];
  waker?: Waker;
}

const NS_PER_MS = 1e6;

export const laneKey = ({ process, tid }: { process: number; tid: number }) => `${process}:${tid}`;

export const windowOf = ({ from, to }: Window): Window => ({
  from: Math.round(from * 1000),
  to: Math.round(to * 1000),
});

function laneOf(trace: Trace, thread: TracedThread): Lane {
  const { start_ns, length_ns, weight_ns } = thread.spans;
  const origin = windowOf(trace).from;
  const starts = Float64Array.from(start_ns, (ns) => origin + ns / NS_PER_MS);
  const ends = starts.map((start, index) => start + length_ns[index] / NS_PER_MS);
  const reaches = starts.map((start, index) => {
    const next = starts[index + 1] ?? thread.to * 1000;
    return Math.max(ends[index], Math.min(start + weight_ns[index] / NS_PER_MS, next));
  });
  return { key: laneKey(thread), thread, trace, starts, ends, reaches };
}

export const lanesOf = (trace: Trace): Lane[] =>
  trace.threads.map((thread) => laneOf(trace, thread));

/** The first span that reaches `time` or beyond; the number of spans if there is none. */
export function firstReaching({ reaches }: Lane, time: number): number {
  let [low, high] = [0, reaches.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reaches[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The span at `time`, or else the nearest within `slack` of it. */
export function spanNear(lane: Lane, time: number, slack: number): number | undefined {
  const after = firstReaching(lane, time);
  const untilAfter = (lane.starts[after] ?? Infinity) - time;
  const sinceBefore = time - (lane.reaches[after - 1] ?? -Infinity);
  if (Math.min(untilAfter, sinceBefore) > slack) return undefined;
  return untilAfter <= sinceBefore ? after : after - 1;
}

export function spanAt({ thread, trace, starts, reaches }: Lane, index: number): Span {
  const named = (position: number) => ({
    function: trace.frames[trace.stacks[position].function],
    stack: trace.stacks[position].frames.map((frame) => trace.frames[frame]),
  });
  const { spans } = thread;
  const position = spans.waker[index];
  const waker = position === null ? undefined : trace.wakers[position];
  return {
    thread,
    from: starts[index],
    to: reaches[index],
    cause: trace.causes[spans.cause[index]],
    lengthNs: spans.length_ns[index],
    weightNs: spans.weight_ns[index],
    ...named(spans.stack[index]),
    waker: waker && { ...waker, ...named(waker.stack) },
  };
}

/** `window`, moved and cut to lie within `whole`, and a millisecond long at least. */
export function within(window: Window, whole: Window): Window {
  const length = Math.min(Math.max(window.to - window.from, 1), whole.to - whole.from);
  const middle = (window.from + window.to) / 2;
  const from = Math.max(whole.from, Math.min(middle - length / 2, whole.to - length));
  return { from, to: from + length };
}

/** Keeps the time `at` where it is. */
export function zoomed({ from, to }: Window, factor: number, at = (from + to) / 2): Window {
  const limited = Math.max(factor, 1 / (to - from));
  return { from: at - (at - from) * limited, to: at + (to - at) * limited };
}

export function panned({ from, to }: Window, share: number): Window {
  return { from: from + (to - from) * share, to: to + (to - from) * share };
}
