// Requests to the server that sent this page.

import { useEffect, useState } from 'preact/hooks';
import type { Answers } from './answers';

/** The path under which a proxy serves the dashboard; the server fills it in. */
export const BASE = document.querySelector<HTMLMetaElement>('meta[name=base]')?.content ?? '';

export function apiPath(route: string, query: URLSearchParams): string {
  return `${BASE}/api/v1/${route}${query.toString() && '?'}${query.toString()}`;
}

export const NO_ANSWER = 'The server does not answer. Check that pilotlight is running.';
export const NOT_LOGGED_IN =
  'This browser is not logged in. Run “sudo pilotlight url” on the host, and open its link.';

async function failure(response: Response): Promise<string> {
  if (response.status === 401) return NOT_LOGGED_IN;
  const isOurs = response.headers.get('Content-Type')?.includes('json');
  return isOurs
    ? ((await response.json()) as { error: string }).error
    : `The server answered ${response.status} ${response.statusText}.`;
}

export async function request<T>(path: string, init: RequestInit): Promise<T> {
  const response = await fetch(path, init).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (!response.ok) throw new Error(await failure(response));
  return (await response.json()) as T;
}

export interface Fetched<T> {
  /** While `loading`, the answer to the request before. */
  data?: T;
  error?: string;
  loading: boolean;
  retry: () => void;
}

/** Fetches whenever `path` changes, and abandons the request before. */
export function useFetched<T>(path: string | null): Fetched<T> {
  const [attempt, setAttempt] = useState(0);
  const [last, setLast] = useState<{ path: string; attempt: number; data?: T; error?: string }>();
  useEffect(() => {
    if (path === null) {
      setLast(undefined);
      return;
    }
    const controller = new AbortController();
    const finish = (result: { data?: T; error?: string }) => {
      if (!controller.signal.aborted) setLast({ path, attempt, ...result });
    };
    request<T>(path, { signal: controller.signal }).then(
      (data) => finish({ data }),
      (error: Error) => finish({ error: error.message }),
    );
    return () => controller.abort();
  }, [path, attempt]);

  const retry = () => setAttempt((count) => count + 1);
  if (path === null) return { loading: false, retry };
  const loading = last?.path !== path || last.attempt !== attempt;
  return { data: last?.data, error: loading ? undefined : last.error, loading, retry };
}

export function useApi<Route extends keyof Answers>(route: Route, query: URLSearchParams | null) {
  return useFetched<Answers[Route]>(query && apiPath(route, query));
}
