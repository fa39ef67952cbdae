// Asks the server how it is, all the time, and moves the page's clock on when that disturbs nobody.

import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import type { Status } from './api/answers';
import { apiPath, NO_ANSWER, request } from './api/client';

const POLL_MS = 5000;
/** A stopped collector makes the answer take a few seconds. */
const PATIENCE_MS = 10_000;
/** Nothing moves under the pointer, and a slow answer is not overtaken by the next request. */
const HOLDS = ':is(canvas, .chart, main a, .table button, .popover):hover, [aria-busy=true]';

export interface Health {
  /** The last answer, which stays while the daemon restarts. */
  latest?: Status;
  /** The answer whose time the page shows. */
  shown?: Status;
  error?: string;
  /** The page should have moved on well before now. */
  held?: boolean;
}

function next(before: Health, latest: Status, periodSeconds: number): Health {
  const overdue = latest.now - (before.shown?.now ?? 0) - periodSeconds;
  const isDue = overdue > 0 || latest.now < (before.shown?.now ?? 0);
  if (!before.shown || (isDue && !document.querySelector(HOLDS))) return { latest, shown: latest };
  return { latest, shown: before.shown, held: overdue > (3 * POLL_MS) / 1000 };
}

/** `periodSeconds` gives the time that the page's clock stands still at least. */
export function useServerHealth(periodSeconds: () => number): Health {
  const [health, setHealth] = useState<Health>({});
  const period = useRef(periodSeconds);
  period.current = periodSeconds;
  useEffect(() => {
    let asking = false;
    const fail = (error: string) => setHealth((before) => ({ ...before, error }));
    const ask = () => {
      if (asking) return;
      asking = true;
      const late = setTimeout(() => fail(NO_ANSWER), PATIENCE_MS);
      const signal = AbortSignal.timeout(3 * PATIENCE_MS);
      void request<Status>(apiPath('status', new URLSearchParams()), { signal })
        .then(
          (latest) => setHealth((before) => next(before, latest, period.current())),
          (error: Error) => fail(error.message),
        )
        .finally(() => {
          clearTimeout(late);
          asking = false;
        });
    };
    const askIfSeen = () => document.hidden || ask();
    const timer = setInterval(askIfSeen, POLL_MS);
    document.addEventListener('visibilitychange', askIfSeen);
    ask();
    return () => {
      clearInterval(timer);
      document.removeEventListener('visibilitychange', askIfSeen);
    };
  }, []);
  return health;
}

export const HealthContext = createContext<Health>({});

export const useHealth = (): Health => useContext(HealthContext);

/** One word for why a page that follows the present does not show it. */
export function whyNotLive({ latest, error, held }: Health): string | undefined {
  if (error) return 'Offline';
  if (latest?.collector?.paused) return 'Paused';
  if (latest?.mode === 'daemon' && !latest.collector) return 'Behind';
  return held ? 'Held' : undefined;
}
