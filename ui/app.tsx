// The dashboard: follows the URL and the server's clock, and hands both to the page.

import { render } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { PlaceContext, usePlaceIn, type Place } from './base/place';
import { ThemeContext, useChosenTheme } from './base/theme';
import type { Status } from './dashboard/api/answers';
import { BASE, useApi } from './dashboard/api/client';
import { Problem } from './dashboard/card';
import { Page } from './dashboard/page';
import { readScope, ScopeContext, type Scope } from './dashboard/scope';
import { Icon } from './widgets/icon';

const MIN_REFRESH_MS = 5000;
/** A long range changes slowly and costs more to ask for. */
const REFRESHES_A_RANGE = 100;
/** Nothing moves under the pointer, and a slow answer is not overtaken by the next request. */
const HOLDS = ':is(canvas, .chart, main a, .table button, .popover):hover, [aria-busy=true]';

/** Links within the dashboard change the page without loading it again. */
function useLinks({ go }: Place): void {
  useEffect(() => {
    const onClick = (event: MouseEvent) => {
      const link = (event.target as Element).closest<HTMLAnchorElement>('a[href]');
      const modified = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
      if (!link || link.download || link.target || modified) return;
      event.preventDefault();
      if (link.pathname !== location.pathname) scrollTo(0, 0);
      go(link.href);
    };
    addEventListener('click', onClick);
    return () => removeEventListener('click', onClick);
  }, [go]);
}

/** Asks for the time again, which moves a live range on and with it every view. */
function useRefresh(scope: Scope | undefined, refresh: () => void): void {
  const latest = useRef(refresh);
  latest.current = refresh;
  const seconds = scope?.live ? scope.range.to - scope.range.from : 0;
  const periodMs = Math.max(MIN_REFRESH_MS, Math.round(seconds / REFRESHES_A_RANGE) * 1000);
  const running = scope?.status.mode === 'daemon';
  useEffect(() => {
    if (!running) return;
    const timer = setInterval(() => {
      if (!document.hidden && !document.querySelector(HOLDS)) latest.current();
    }, periodMs);
    return () => clearInterval(timer);
  }, [running, periodMs]);
}

function App() {
  const place = usePlaceIn('search');
  const theme = useChosenTheme(place.get('theme'));
  const { data, error, retry } = useApi('status', new URLSearchParams());
  // What is on screen stays there while the daemon restarts.
  const known = useRef<Status>();
  const status = (known.current = data ?? known.current);
  const read = status && readScope(place, status);
  const scope = typeof read === 'object' ? read : undefined;
  useLinks(place);
  useRefresh(scope, retry);

  return (
    <PlaceContext.Provider value={place}>
      <ThemeContext.Provider value={theme}>
        {error && <Problem message={error} retry={retry} />}
        {status?.problems.map((message) => (
          <p key={message} class="danger banner" role="alert">
            <Icon name="warning" /> {message}
          </p>
        ))}
        {typeof read === 'string' && (
          <div class="placeholder">
            <Problem message={read} />
            <a href={`${BASE}/`}>Go to the front page</a>
          </div>
        )}
        {scope && (
          <ScopeContext.Provider value={scope}>
            <Page key={`${place.path} ${place.get('process')}`} />
          </ScopeContext.Provider>
        )}
      </ThemeContext.Provider>
    </PlaceContext.Provider>
  );
}

render(<App />, document.getElementById('app') ?? document.body);
