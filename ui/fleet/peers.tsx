// The hosts and pods of a service, those that differ first, with the way to each host's own daemon.

import { formatLoad } from '../base/numbers';
import { usePlace, withChanges, type Changes } from '../base/place';
import { useApi } from '../dashboard/api/client';
import { Card, Empty } from '../dashboard/card';
import { useScope, viewLink } from '../dashboard/scope';
import { Table, type Column } from '../widgets/table';
import type { Peer } from './answers';
import { loadColumns } from './services';

const MAX_PEERS = 500;

const only = ({ host, pod }: Peer): Changes => (pod ? { pod, host: null } : { host, pod: null });

const againstPeers = (peer: Peer): Changes => ({
  ...only(peer),
  ...(peer.pod ? { base_pod: `!${peer.pod}` } : { base_host: `!${peer.host}` }),
  kind: peer.differences.at(0)?.type === 'wait' ? 'offcpu' : null,
});

/** The same range and processes, on the dashboard of the peer's host. */
function DaemonLink({ peer, view }: { peer: Peer; view: string }) {
  const { status, query } = useScope();
  const home = (status.host_url ?? '').replaceAll('{host}', encodeURIComponent(peer.host));
  const params = withChanges(query({ view, group: null }, ['object']), {
    host: null,
    pod: peer.pod,
  });
  return (
    <a href={`${home.replace(/\/$/, '')}/?${params.toString()}`} target="_blank" rel="noreferrer">
      Open on the host
    </a>
  );
}

function Peers({ peers, hostView }: { peers: Peer[]; hostView: string }) {
  const place = usePlace();
  if (peers.length === 0) return <Empty title="No host runs this" />;
  const name = (id: 'host' | 'pod', title: string): Column<Peer> => ({
    id,
    title,
    kind: 'wide',
    width: '17%',
    sortBy: (peer) => peer[id],
    cell: (peer) => (
      <a href={viewLink(place, 'cpu', { [id]: peer[id] })} title={peer[id]}>
        {peer[id]}
      </a>
    ),
  });
  const columns: Column<Peer>[] = [
    name('host', 'Host'),
    ...(peers.some(({ pod }) => pod) ? [name('pod', 'Pod')] : []),
    ...loadColumns(peers),
    {
      id: 'differences',
      title: 'How it differs',
      cell: ({ differences }) =>
        differences.map(({ text }) => (
          <p key={text} style={{ whiteSpace: 'normal' }}>
            {text}
          </p>
        )),
    },
    {
      id: 'links',
      title: 'More',
      cell: (peer) => (
        <span class="named">
          <a href={viewLink(place, 'diff', againstPeers(peer))}>Compare with peers</a>
          <DaemonLink peer={peer} view={hostView} />
        </span>
      ),
    },
  ];
  return <Table label="Peers" rows={peers} columns={columns} sortParameter="peers_by" />;
}

/** `detail` is a view that only a host has, and to which the links then lead. */
export function PeersCard({ detail }: { detail?: { view: string; title: string } }) {
  const query = useScope().query({ group: null, thread: null, limit: MAX_PEERS });
  return (
    <Card
      title="Hosts and pods"
      subtitle={
        detail
          ? `“${detail.title}” needs one host's detail: open it on a host`
          : 'those that differ from most come first'
      }
      basis={({ usual_cores }) => `The median uses ${formatLoad(usual_cores)} cores`}
      source={{ route: 'peers', query, formats: ['json', 'text'] }}
      fetched={useApi('peers', query)}
    >
      {({ peers }) => <Peers peers={peers} hostView={detail?.view ?? 'why'} />}
    </Card>
  );
}
