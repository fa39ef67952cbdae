// The one slow request: each thread as a lane over time, and the longest waits.

import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { formatDuration, plural } from '../../base/numbers';
import { usePlace, type Changes } from '../../base/place';
import { Check, Key, SearchField, Segments } from '../../widgets/controls';
import { More } from '../../widgets/table';
import type { Stall, Trace } from '../api/answers';
import { useApi } from '../api/client';
import { Card, Empty } from '../card';
import { STATES } from '../lanes/draw';
import { Lanes } from '../lanes/lanes';
import {
  laneKey,
  lanesOf,
  windowOf,
  within,
  zoomed,
  type Lane,
  type Span,
  type Window,
} from '../lanes/model';
import { SpanDetails } from '../lanes/span';
import { goingToMoment, rangeParameters, useScope, type Scope } from '../scope';
import { formatDay, formatMillisecond } from '../time/clock';
import { WaitedIn, WokenBy } from './wakers';

const FILTERS = ['state', 'reason', 'object', 'label', 'match', 'drop'];
const FIRST_STALLS = 5;
const MAX_STALLS = 100;
/** The URL follows a zoom once it has come to rest. */
const REST_MS = 200;

function showing(scope: Scope, wanted: Window): Changes {
  const whole = windowOf(scope.range);
  const { from, to } = within(wanted, whole);
  if (to - from >= whole.to - whole.from) return { moment: null };
  const start = Math.round(from);
  return goingToMoment(scope, { from: start / 1000, to: (start + Math.round(to - from)) / 1000 });
}

/** The part of the range that is shown, and the function that changes it. */
function useWindow() {
  const place = usePlace();
  const scope = useScope();
  const [moving, setMoving] = useState<Window>();
  const settled = windowOf(scope.moment ?? scope.range);
  const latest = useRef({ place, scope });
  latest.current = { place, scope };
  useEffect(() => {
    if (!moving) return;
    const timer = setTimeout(() => {
      const { place, scope } = latest.current;
      place.update(showing(scope, moving), scope.moment ? 'replace' : 'push');
      setMoving(undefined);
    }, REST_MS);
    return () => clearTimeout(timer);
  }, [moving]);
  const change = (how: (window: Window) => Window) =>
    setMoving((now) => within(how(now ?? settled), windowOf(scope.range)));
  return [moving ?? settled, change] as const;
}

/** Where the whole range's short spans were merged, a zoom asks for its own part and some more. */
function useDetail(whole: Trace): Trace | undefined {
  const { moment, range, query } = useScope();
  const around = moment && within(zoomed(windowOf(moment), 2), windowOf(range));
  const part = around && rangeParameters({ from: around.from / 1000, to: around.to / 1000 });
  return useApi('trace', whole.step_ns > 0 && part ? query(part, FILTERS) : null).data;
}

const byId = ({ thread: a }: Lane, { thread: b }: Lane) => a.pid - b.pid || a.tid - b.tid;

/** The whole range decides which lanes there are and their order, so a zoom moves none. */
function useLanes(whole: Trace, detail: Trace | undefined, order: string): Lane[] {
  const all = useMemo(() => lanesOf(whole), [whole]);
  const finer = useMemo(
    () => new Map(detail && lanesOf(detail).map((lane) => [lane.key, lane])),
    [detail],
  );
  return useMemo(() => {
    const lanes = all.map((lane) => finer.get(lane.key) ?? lane);
    return order === 'id' ? lanes.sort(byId) : lanes;
  }, [all, finer, order]);
}

function Legend() {
  return (
    <div class="toolbar legend">
      <Key entries={STATES.map(({ label, color }) => ({ label, color: `var(--${color})` }))} />
      <div class="key">
        <span title="A tick is a CPU sample, and a short bar a sampled wait. The pale bar is the time that it stands for.">
          <i class="swatch sampled" />
          Sampled
        </span>
        <span title="The thread ran, or was in short waits">
          <i class="swatch unsampled" />
          No sample
        </span>
        <span title="From the thread that ended a wait. Where they crowd, the longest waits have them.">
          ↓ Wake-up
        </span>
      </div>
    </div>
  );
}

function Chart({ whole }: { whole: Trace }) {
  const place = usePlace();
  const [window, change] = useWindow();
  const [picked, setPicked] = useState<Span>();
  const detail = useDetail(whole);
  const covers = detail && windowOf(detail).from <= window.from && windowOf(detail).to >= window.to;
  const lanes = useLanes(whole, covers ? detail : undefined, place.get('lanes'));
  const { gaps, lossy = [] } = whole.quality;
  if (lanes.length === 0) return <Empty title="No threads here" />;
  return (
    <>
      <div class="toolbar">
        <button onClick={() => change((now) => zoomed(now, 0.25))}>Zoom in</button>
        <button onClick={() => change((now) => zoomed(now, 4))}>Zoom out</button>
        <button onClick={() => place.update({ moment: null })}>Whole range</button>
        <span role="status">
          {formatDuration((window.to - window.from) * 1e6)} of {plural(lanes.length, 'thread')}
        </span>
        <span class="spacer" />
        <span class="faint">
          Drag or Ctrl+scroll to zoom, Shift+scroll to move, click for stacks
        </span>
      </div>
      <Lanes
        lanes={lanes}
        window={window}
        missing={[...gaps, ...lossy]}
        focus={place.get('lane')}
        onWindow={change}
        onPick={setPicked}
      />
      <Legend />
      {picked && <SpanDetails span={picked} />}
    </>
  );
}

function LanesCard() {
  const place = usePlace();
  const scope = useScope();
  const query = scope.query({}, FILTERS);
  const shown = scope.query({ ...(scope.moment && rangeParameters(scope.moment)) }, FILTERS);
  const order = (
    <Segments
      label="Order"
      value={place.get('lanes') === 'id' ? 'id' : ''}
      options={[
        ['', 'Busiest first'],
        ['id', 'By ID'],
      ]}
      onChange={(lanes) => place.update({ lanes })}
    />
  );
  return (
    <Card
      title="Threads"
      subtitle="over time"
      controls={order}
      source={{ route: 'trace', query: shown, formats: ['json', 'perfetto'] }}
      fetched={useApi('trace', query)}
    >
      {(whole) => <Chart whole={whole} />}
    </Card>
  );
}

function StallRow({ stall }: { stall: Stall }) {
  const place = usePlace();
  const scope = useScope();
  const from = stall.from * 1000;
  const around = zoomed({ from, to: from + Math.max(2, stall.wait_ns / 1e6) }, 2);
  const day = formatDay(stall.from, scope.clock);
  const show = () => document.querySelector('.lanes')?.scrollIntoView({ block: 'nearest' });
  return (
    <li>
      <div>
        <strong class="figure">
          {stall.at_least && 'at least '}
          {formatDuration(stall.wait_ns)}
        </strong>{' '}
        <span class="badge">{stall.reason}</span>
        {stall.object && <p class="object">on {stall.object}</p>}
        <p>
          <a
            title="Show it on its lane"
            href={place.href({ ...showing(scope, around), lane: laneKey(stall) })}
            onClick={show}
          >
            {day !== formatDay(scope.now, scope.clock) && `${day} `}
            {formatMillisecond(stall.from, scope.clock)}
          </a>
        </p>
      </div>
      <WaitedIn side={stall} />
      {stall.waker && <WokenBy waker={stall.waker} pid={stall.pid} />}
    </li>
  );
}

function StallsCard() {
  const place = usePlace();
  const [shown, setShown] = useState(FIRST_STALLS);
  const withIdle = place.get('idle') === '1';
  const query = useScope().query({ limit: MAX_STALLS, hide_idle: withIdle ? 0 : null }, [
    ...FILTERS,
    'min_wait',
  ]);
  const controls = (
    <>
      <Check checked={withIdle} onChange={(on) => place.update({ idle: on ? 1 : null })}>
        Include waits for work
      </Check>
      <SearchField
        label="Shortest wait"
        placeholder="At least, such as 50ms"
        value={place.get('min_wait')}
        onChange={(min_wait) => place.update({ min_wait })}
      />
    </>
  );
  return (
    <Card
      title="Longest waits"
      controls={controls}
      source={{ route: 'stalls', query, formats: ['json', 'text'] }}
      fetched={useApi('stalls', query)}
    >
      {({ stalls, sampled_below_ns }) => (
        <>
          {stalls.length === 0 && <p class="muted">No thread waited in the middle of its work.</p>}
          <ul class="waits pairs">
            {stalls.slice(0, shown).map((stall, index) => (
              <StallRow key={index} stall={stall} />
            ))}
          </ul>
          <More shown={shown} count={stalls.length} onMore={setShown} />
          {sampled_below_ns > 0 && (
            <p class="muted">
              Waits under {formatDuration(sampled_below_ns)} were sampled, so some of those are
              missing.
            </p>
          )}
        </>
      )}
    </Card>
  );
}

export function ThreadsView() {
  return (
    <>
      <LanesCard />
      <StallsCard />
    </>
  );
}
