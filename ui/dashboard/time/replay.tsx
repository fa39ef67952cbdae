// Steps a flame graph through its range, one slice at a time.

import { useEffect, useRef, useState } from 'preact/hooks';
import { useShortcuts } from '../../base/keys';
import { clamp } from '../../base/numbers';
import { usePlace } from '../../base/place';
import { Icon } from '../../widgets/icon';
import { goingToMoment, useScope } from '../scope';
import { formatRange } from './clock';

const MAX_SLICES = 30;
const HOLD_MS = 700;

/** `ready` says that the current slice is on screen, so a slow server slows the replay down. */
export function Replay({ ready }: { ready: boolean }) {
  const place = usePlace();
  const scope = useScope();
  const { range, moment } = scope;
  const [playing, setPlaying] = useState(false);
  const length = range.to - range.from;
  const count = clamp(Math.round(length), 2, MAX_SLICES);
  const index = moment ? Math.round(((moment.from - range.from) / length) * count) : -1;

  const show = (wanted: number) => {
    const from = range.from + (clamp(wanted, 0, count - 1) * length) / count;
    const slice = { from, to: from + length / count };
    place.update(goingToMoment(scope, slice), moment ? 'replace' : 'push');
  };
  const play = () => {
    if (!moment || index === count - 1) show(0);
    setPlaying(true);
  };
  const advance = useRef(() => {});
  advance.current = () => (moment && index < count - 1 ? show(index + 1) : setPlaying(false));
  useEffect(() => {
    if (!playing || !ready) return;
    const timer = setTimeout(() => advance.current(), HOLD_MS);
    return () => clearTimeout(timer);
  }, [playing, ready, index]);
  useShortcuts({ ',': () => show(index - 1), '.': () => show(index + 1) });

  if (!moment) {
    return (
      <button onClick={play}>
        <Icon name="play" />
        Replay
      </button>
    );
  }
  return (
    <div class="toolbar" role="group" aria-label="Replay">
      <output class="figure">{formatRange(moment, scope.clock, moment.from)}</output>
      <input
        type="range"
        aria-label="Slice"
        min={0}
        max={count - 1}
        value={index}
        onInput={({ currentTarget }) => show(currentTarget.valueAsNumber)}
      />
      <div class="segments">
        <button aria-label="Previous slice" onClick={() => show(index - 1)}>
          <Icon name="left" />
        </button>
        <button
          aria-label={playing ? 'Pause' : 'Play'}
          onClick={playing ? () => setPlaying(false) : play}
        >
          <Icon name={playing ? 'pause' : 'play'} />
        </button>
        <button aria-label="Next slice" onClick={() => show(index + 1)}>
          <Icon name="right" />
        </button>
        <button aria-label="End the replay" onClick={() => place.update({ moment: null })}>
          <Icon name="close" />
        </button>
      </div>
    </div>
  );
}
