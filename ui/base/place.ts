// The page's whole state is its URL, so any view can be shared and Back undoes any step.

import { createContext } from 'preact';
import { useContext, useEffect, useMemo, useState } from 'preact/hooks';

/** New values for parameters; an empty one is removed. */
export type Changes = Record<string, string | number | null | undefined>;

export interface Place {
  path: string;
  params: URLSearchParams;
  get: (name: string) => string;
  href: (changes: Changes, path?: string) => string;
  /** `replace` is for steps that Back should skip, such as each key of a search. */
  go: (href: string, how?: 'push' | 'replace') => void;
  update: (changes: Changes, how?: 'push' | 'replace') => void;
}

export function withChanges(params: URLSearchParams, changes: Changes): URLSearchParams {
  const changed = new URLSearchParams(params);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null || value === undefined || value === '') changed.delete(name);
    else changed.set(name, String(value));
  }
  return changed;
}

/** A file on disk keeps its state after `#`, since browsers let it change nothing else. */
export function usePlaceIn(part: 'search' | 'hash'): Place {
  const [address, setAddress] = useState(location.href);
  useEffect(() => {
    const follow = () => setAddress(location.href);
    addEventListener('popstate', follow);
    return () => removeEventListener('popstate', follow);
  }, []);

  return useMemo(() => {
    const url = new URL(address);
    const params = new URLSearchParams(url[part].slice(1));
    const link = (query: URLSearchParams, path: string) =>
      path + (query.toString() && (part === 'hash' ? '#' : '?')) + query.toString();
    const go: Place['go'] = (href, how = 'push') => {
      if (new URL(href, location.href).href === location.href) return;
      history[how === 'push' ? 'pushState' : 'replaceState'](null, '', href);
      setAddress(location.href);
    };
    return {
      path: url.pathname,
      params,
      get: (name) => params.get(name) ?? '',
      href: (changes, path = url.pathname) => link(withChanges(params, changes), path),
      go,
      // A timer may call this long after its render, so start from the URL as it is now.
      update: (changes, how) => {
        const current = new URLSearchParams(location[part].slice(1));
        go(link(withChanges(current, changes), location.pathname), how);
      },
    };
  }, [address, part]);
}

export const PlaceContext = createContext<Place | null>(null);

export function usePlace(): Place {
  const place = useContext(PlaceContext);
  if (!place) throw new Error('usePlace() needs a PlaceContext');
  return place;
}

/** The option that `value` names, or else the first. */
export function choose<T extends string>(value: string, options: readonly T[]): T {
  return options.find((option) => option === value) ?? options[0];
}
