// Chooses the range: typed, from presets, stepped, widened, or following live.

import { useRef, useState } from 'preact/hooks';
import { useShortcuts } from '../../base/keys';
import { clamp } from '../../base/numbers';
import { usePlace } from '../../base/place';
import { Menu } from '../../widgets/controls';
import { Icon } from '../../widgets/icon';
import type { Range } from '../api/answers';
import { useHealth, whyNotLive } from '../health';
import { goingTo, history, useScope } from '../scope';
import { formatRange, zoneName } from './clock';
import { parseDuration, parseRange } from './parse';

const PRESETS = [
  ['1m', 'Last minute'],
  ['5m', 'Last 5 minutes'],
  ['15m', 'Last 15 minutes'],
  ['1h', 'Last hour'],
  ['6h', 'Last 6 hours'],
  ['1d', 'Last day'],
  ['7d', 'Last 7 days'],
];

interface FieldProps {
  label: string;
  range: Range;
  onRange: (range: Range) => void;
  /** For "15m"; without it, that is the range that ends now. */
  onDuration?: (seconds: number) => void;
  shortcut?: string;
}

export function RangeField({ label, range, onRange, onDuration, shortcut }: FieldProps) {
  const { clock, now, status } = useScope();
  const field = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useState<string>();
  const [refused, setRefused] = useState('');
  const shown = formatRange(range, clock, status.now);
  useShortcuts(shortcut ? { [shortcut]: () => field.current?.focus() } : {});

  const submit = () => {
    const text = (draft ?? shown).trim();
    const seconds = parseDuration(text);
    const typed = seconds
      ? { from: Math.max(0, now - seconds), to: now }
      : parseRange(text, clock, now);
    if (typeof typed === 'string') return setRefused(typed);
    if (seconds && onDuration) onDuration(Math.min(seconds, now));
    else onRange(typed);
    field.current?.blur();
  };
  const reset = () => {
    setDraft(undefined);
    setRefused('');
  };
  return (
    <span class="range-field">
      <input
        type="text"
        ref={field}
        aria-label={label}
        aria-invalid={Boolean(refused)}
        spellcheck={false}
        size={Math.max(shown.length, 19)}
        value={draft ?? shown}
        onFocus={({ currentTarget }) => {
          setDraft(shown);
          currentTarget.select();
        }}
        onBlur={reset}
        onInput={({ currentTarget }) => setDraft(currentTarget.value)}
        onKeyDown={({ key, currentTarget }) => {
          if (key === 'Enter') submit();
          if (key === 'Escape') currentTarget.blur();
        }}
      />
      {draft !== undefined && (
        <span class="popover" role={refused ? 'alert' : undefined}>
          {refused && <strong class="danger">{refused}</strong>}
          <span class="muted">
            Try 02:14, 02:10 to 02:20, yesterday 23:50 or 1h30m, or paste a log's timestamp
          </span>
        </span>
      )}
    </span>
  );
}

export function RangePicker() {
  const place = usePlace();
  const scope = useScope();
  const { range, now, live, clock } = scope;
  const health = useHealth();
  const stalled = live ? whyNotLive(health) : undefined;
  const length = range.to - range.from;
  const show = (next: Range) => place.update(goingTo(next));
  const last = (duration: string) => place.update({ from: `-${duration}`, to: null, moment: null });
  const follow = (seconds: number) => last(`${clamp(Math.round(seconds), 1, now)}s`);
  const ending = (to: number, seconds: number) =>
    show({ from: Math.max(0, Math.min(to, now) - seconds), to: Math.min(to, now) });

  const earlier = () => ending(range.from, length);
  const later = () => ending(range.to + length, length);
  const widen = () => (live ? follow(length * 3) : ending(range.to + length, length * 3));
  const toggleLive = () => (live ? show(range) : follow(length));
  useShortcuts({ '[': earlier, ']': later, '-': widen, l: toggleLive });

  return (
    <div class="toolbar time" role="group" aria-label="Time">
      <div class="segments">
        <button aria-label="Earlier" title="Earlier  [" onClick={earlier}>
          <Icon name="left" />
        </button>
        <button class="widen" aria-label="Widen" title="Widen  -" onClick={widen}>
          <Icon name="widen" />
        </button>
        <button aria-label="Later" title="Later  ]" disabled={range.to >= now} onClick={later}>
          <Icon name="right" />
        </button>
      </div>
      <RangeField
        label="Time range"
        range={range}
        onRange={show}
        onDuration={follow}
        shortcut="t"
      />
      <button
        class="quiet"
        title="Switch between your time zone and UTC"
        onClick={() => place.update({ tz: clock.utc ? null : 'utc' })}
      >
        {zoneName(range.to, clock)}
      </button>
      <Menu label="Last">
        <div class="choices">
          {PRESETS.map(([duration, caption]) => (
            <button key={duration} class="closes" onClick={() => last(duration)}>
              {caption}
            </button>
          ))}
          <button class="closes" onClick={() => show(history(scope))}>
            All history
          </button>
        </div>
      </Menu>
      {scope.status.mode !== 'serve' && (
        <button
          class={stalled ? 'live stalled' : 'live'}
          aria-pressed={live}
          title={
            stalled === 'Held' ? 'The page holds still under the pointer, and while it loads' : ''
          }
          onClick={toggleLive}
        >
          {stalled ?? 'Live'}
        </button>
      )}
    </div>
  );
}
