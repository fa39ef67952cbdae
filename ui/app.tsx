// The dashboard: follows the URL and the server's clock, and hands both to the page.

import { render } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { PlaceContext, usePlaceIn, type Place } from './base/place';
import { ThemeContext, useChosenTheme } from './base/theme';
import { BASE } from './dashboard/api/client';
import { Problem } from './dashboard/card';
import { HealthContext, useServerHealth } from './dashboard/health';
import { Notices } from './dashboard/notices';
import { Page } from './dashboard/page';
import { clockOf, readScope, ScopeContext } from './dashboard/scope';
import { FleetPage } from './fleet/page';

/** A long range changes slowly and costs more to ask for. */
const REFRESHES_A_RANGE = 100;
const DASHBOARD_LINK = /^\/(pid\/\d+)?(\?|$)/;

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

/** A snapshot's front page leads once to the page that it was taken on. */
function useSnapshotPage({ path, params, go }: Place, link?: string): boolean {
  const opened = useRef(false);
  const isFront = [BASE, `${BASE}/`].includes(path) && !params.toString();
  const page =
    !opened.current && isFront && link !== '/' && DASHBOARD_LINK.test(link ?? '') && link;
  useEffect(() => {
    if (link) opened.current = true;
    if (page) go(BASE + page, 'replace');
  }, [link, page, go]);
  return Boolean(page);
}

function App() {
  const place = usePlaceIn('search');
  const theme = useChosenTheme(place.get('theme'));
  const periodSeconds = useRef(0);
  const health = useServerHealth(() => periodSeconds.current);
  const leaving = useSnapshotPage(place, health.shown?.snapshot?.link);
  const read = health.shown && !leaving ? readScope(place, health.shown) : undefined;
  const scope = typeof read === 'object' ? read : undefined;
  periodSeconds.current = scope?.live ? (scope.range.to - scope.range.from) / REFRESHES_A_RANGE : 0;
  useLinks(place);

  return (
    <PlaceContext.Provider value={place}>
      <ThemeContext.Provider value={theme}>
        <HealthContext.Provider value={health}>
          <Notices clock={clockOf(place)} />
          {typeof read === 'string' && (
            <div class="placeholder">
              <Problem message={read} />
              <a href={`${BASE}/`}>Go to the front page</a>
            </div>
          )}
          {scope && (
            <ScopeContext.Provider value={scope}>
              {scope.status.mode === 'fleet' ? (
                <FleetPage key={place.get('service')} />
              ) : (
                <Page key={`${place.path} ${place.get('process')}`} />
              )}
            </ScopeContext.Provider>
          )}
        </HealthContext.Provider>
      </ThemeContext.Provider>
    </PlaceContext.Provider>
  );
}

render(<App />, document.getElementById('app') ?? document.body);
