// A view's downloads and its curl command.

import { traitsOf } from '../base/kinds';
import { withChanges } from '../base/place';
import { CopyButton, Menu } from '../widgets/controls';
import { apiPath } from './api/client';
import { useScope } from './scope';

export interface Source {
  route: string;
  query: URLSearchParams;
  /** The route's formats, its default first. Without them it answers JSON alone. */
  formats?: readonly string[];
}

const FORMATS: Record<string, [caption: string, extension: string]> = {
  folded: ['Folded', 'folded'],
  html: ['HTML', 'html'],
  svg: ['SVG', 'svg'],
  png: ['PNG', 'png'],
  animated: ['Animated SVG', 'svg'],
  pprof: ['pprof', 'pb.gz'],
  speedscope: ['speedscope', 'speedscope.json'],
  cpuprofile: ['.cpuprofile', 'cpuprofile'],
  json: ['JSON', 'json'],
  text: ['Text', 'txt'],
  perfetto: ['Perfetto', 'pftrace'],
};

export const PROFILE_FORMATS = Object.keys(FORMATS).filter((format) => format !== 'perfetto');

function foldedUnit(query: URLSearchParams): string {
  const { counted = 'samples', hasWaits, load } = traitsOf(query.get('kind') ?? 'cpu');
  if (query.get('weight') === 'count' || load === 'Cores') return counted.toLowerCase();
  return hasWaits ? 'microseconds' : 'bytes';
}

export function Export({ route, formats, ...source }: Source) {
  // The page's limit is about its own room.
  const query = withChanges(source.query, { limit: null });
  const scope = useScope();
  const fileName = (extension: string) => `${route}-${scope.pid ?? 'host'}.${extension}`;
  // The query is percent-encoded, so it holds no quote that could end the shell's.
  const curl = `curl -H "Authorization: Bearer $TOKEN" '${location.origin}${apiPath(route, query)}'`;
  return (
    <Menu label="Export" quiet>
      <h3>Download</h3>
      <div class="toolbar">
        {(formats ?? ['json']).map((format) => (
          <a
            key={format}
            class="button"
            download={fileName(FORMATS[format][1])}
            href={apiPath(route, withChanges(query, { format: formats && format }))}
          >
            {FORMATS[format][0]}
          </a>
        ))}
      </div>
      {formats?.includes('folded') && <p class="muted">Folded weights are {foldedUnit(query)}.</p>}
      <h3>From a terminal</h3>
      <pre class="command">{curl}</pre>
      <p class="muted">
        The token is in <code>token.read</code>, beside the store.
      </p>
      <div class="toolbar">
        <CopyButton label="Copy command" text={() => curl} />
      </div>
    </Menu>
  );
}
