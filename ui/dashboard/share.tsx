// Hands the page to someone else, exactly as it is: as a link, or as a snapshot.

import { useEffect, useState } from 'preact/hooks';
import { usePlace, withChanges } from '../base/place';
import { createSlot } from '../base/slot';
import { CopyButton, Menu } from '../widgets/controls';
import type { Baseline, Process } from './api/answers';
import { apiPath, BASE, request, useApi } from './api/client';
import { rangeParameters, useScope } from './scope';
import { formatDay, formatRange } from './time/clock';
import { useFoundProcesses } from './views/processes';

/** What the server chose to compare, and might choose otherwise at another time or in a snapshot. */
export const compared = createSlot<Baseline['parameters']>();

/** What the summary compared with. A link needs none of it, but a snapshot needs its samples. */
export const summarized = createSlot<Baseline['parameters']>();

const HOUR = 3600;
const MAX_VALUES = 200;

function ReadOnlyLink({ page }: { page: string }) {
  const { clock } = useScope();
  const [grant, setGrant] = useState<{ token: string; expires: number } | Error>();
  useEffect(() => {
    const path = apiPath('share', new URLSearchParams());
    request<typeof grant>(path, { method: 'POST' }).then(setGrant, setGrant);
  }, []);
  if (grant instanceof Error) return <p class="danger">{grant.message}</p>;
  if (!grant) return <p class="muted">Loading…</p>;
  const query = new URLSearchParams({ token: grant.token, next: page });
  return (
    <div class="offer">
      <CopyButton
        label="Copy read-only link"
        text={() => `${location.origin}${BASE}/login?${query.toString()}`}
      />
      <p class="muted">
        Needs no login. Whoever has it can read all of this server's data, until{' '}
        {formatDay(grant.expires, clock)}.
      </p>
    </div>
  );
}

/** The API has no search, so this selects by what the processes that were found have. */
function narrowTo(query: URLSearchParams, found: readonly Process[]): void {
  const lists = {
    comm: found.map(({ name }) => name),
    cgroup: found.map(({ cgroup }) => cgroup),
    pid: found.map(({ pid, count }) => (count > 1 ? '' : String(pid))),
  };
  for (const [name, list] of Object.entries(lists)) {
    const values = new Set(list);
    if (values.has('') || values.size > MAX_VALUES) continue;
    query.delete(name);
    values.forEach((value) => query.append(name, value));
  }
}

/** The other processes that explain this one's waits; undefined until they are known. */
function usePeers(): number[] | undefined {
  const { pid, query } = useScope();
  const { data, error } = useApi('objects', pid ? query({ group: null }) : null);
  if (!pid || error) return [];
  const pids = data?.objects.flatMap(({ chain }) => chain.map((step) => step.pid));
  return pids && [...new Set(pids)].filter((each) => each && String(each) !== pid);
}

function Snapshot({ page, params }: { page: string; params: URLSearchParams }) {
  const scope = useScope();
  const search = params.get('find');
  const found = useFoundProcesses(Boolean(search)).data?.processes;
  const ranges = [...params].filter(([name]) => /^(from|to|base_.*)$/.test(name));
  const earlier = Object.entries(summarized.useValue() ?? {}).filter(([name]) =>
    name.startsWith('base_'),
  );
  const query = scope.query({
    ...Object.fromEntries([...ranges, ...earlier]),
    group: null,
    open: page,
  });
  if (found) narrowTo(query, found);
  const peers = usePeers();
  if (peers?.length) ['process', 'thread', 'tid'].forEach((name) => query.delete(name));
  peers?.forEach((pid) => query.append('pid', String(pid)));
  const hours = (scope.range.to - scope.range.from) / HOUR;
  const ready = peers && (!search || found?.length);
  return (
    <div class="offer">
      <a
        class="button"
        download="snapshot.db"
        href={ready ? apiPath('snapshot', query) : undefined}
      >
        Download a snapshot
      </a>
      <p class="muted">
        {search ? `The processes that match “${search}”` : 'These processes'} in this range
        {peers?.length ? ', with those that they waited for' : ''}
        {query.has('base_from') && ', and the baseline'}.{' '}
        <code>pilotlight serve --db snapshot.db</code> opens it anywhere, on this page.{' '}
        {hours >= 1 && (
          <strong>
            At this length it holds only the totals of each {hours >= 60 ? 'hour' : 'minute'}: no
            heat map, short waits or trace IDs.
          </strong>
        )}
      </p>
    </div>
  );
}

function Offers() {
  const place = usePlace();
  const { range, clock, status } = useScope();
  const params = withChanges(place.params, { ...rangeParameters(range), ...compared.useValue() });
  const page = `${place.path.slice(BASE.length) || '/'}?${params.toString()}`;
  const [from, to] = ['from', 'to'].map((name) => Number(params.get(name)));
  return (
    <>
      <h3>This page, fixed at {formatRange({ from, to }, clock, status.now)}</h3>
      <div class="offer">
        <CopyButton label="Copy link" text={() => location.origin + BASE + page} />
        <p class="muted">For anyone who can log in here.</p>
      </div>
      {status.can_share && <ReadOnlyLink page={page} />}
      {['daemon', 'serve'].includes(status.mode) && <Snapshot page={page} params={params} />}
    </>
  );
}

export function Share() {
  return (
    <Menu label="Share">
      <Offers />
    </Menu>
  );
}
