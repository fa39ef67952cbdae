// The keys, and what the server is.

import { Fragment } from 'preact';
import { formatBytes, plural } from '../base/numbers';
import { Menu } from '../widgets/controls';
import { apiPath } from './api/client';
import { useScope } from './scope';
import { formatMoment } from './time/clock';

const KEYS = [
  ['1 … 0', 'Go to a tab'],
  ['t', 'Type a time'],
  ['[  ]  -', 'Earlier, later, wider'],
  ['l', 'Follow live, or stop'],
  [',  .', 'Step a replay'],
  ['/', 'Search'],
  ['i', 'Invert the flame graph'],
  ['Arrows', 'Walk a flame graph or the heat map'],
  ['Enter  Esc', 'Zoom to a frame, and out'],
  ['f  c', 'Callers and callees; copy the stack'],
  ['+  -', 'Zoom the lanes of threads'],
  ['Ctrl + wheel', 'Zoom freely'],
];

export function Help() {
  const { status, clock } = useScope();
  const { oldest, size_bytes } = status.store;
  const since = oldest ? `, since ${formatMoment(oldest, clock, status.now)}` : '';
  return (
    <div class="help">
      <Menu label="Help" quiet>
        <dl class="keys">
          {KEYS.map(([keys, action]) => (
            <Fragment key={keys}>
              <dt>
                <code>{keys}</code>
              </dt>
              <dd>{action}</dd>
            </Fragment>
          ))}
        </dl>
        <p class="muted">
          pilotlight {status.version} · {plural(status.cpus, 'CPU')} · {formatBytes(size_bytes)}{' '}
          stored{since}
        </p>
        <a href={apiPath('status', new URLSearchParams())} target="_blank">
          Own cost and every loss counter
        </a>
      </Menu>
    </div>
  );
}
