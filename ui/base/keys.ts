// Single-key shortcuts that hold anywhere on the page, except while typing.

import { useEffect, useRef } from 'preact/hooks';

const TAKES_TEXT = 'input[type=text], input[type=search], select';

export type KeyActions = Partial<Record<string, () => void>>;

/** Runs the action for this key, if there is one, in place of the browser's. */
export function dispatchKey(event: KeyboardEvent, actions: KeyActions): void {
  const action = actions[event.key];
  if (!action || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

export function useShortcuts(actions: KeyActions): void {
  const latest = useRef(actions);
  latest.current = actions;
  useEffect(() => {
    const listen = (event: KeyboardEvent) => {
      const typing = event.target instanceof Element && event.target.matches(TAKES_TEXT);
      if (!typing) dispatchKey(event, latest.current);
    };
    addEventListener('keydown', listen);
    return () => removeEventListener('keydown', listen);
  }, []);
}
