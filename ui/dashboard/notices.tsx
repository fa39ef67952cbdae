// What the page cannot know. It stays in view wherever the reader has scrolled to.

import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { formatDuration, formatPercent, sum } from '../base/numbers';
import { createSlot } from '../base/slot';
import { Icon } from '../widgets/icon';
import type { Answer, Range } from './api/answers';
import { NOT_LOGGED_IN } from './api/client';
import { useHealth } from './health';
import { useScope } from './scope';
import { formatMoment, type Clock } from './time/clock';

export function Notice({ children }: { children: ComponentChildren }) {
  return (
    <p class="notice" role="alert">
      <Icon name="warning" /> {children}
    </p>
  );
}

/** About the server. The top bar sticks below them. */
export function Notices({ clock }: { clock: Clock }) {
  const { latest, shown, error } = useHealth();
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const { style } = document.documentElement;
    const observer = new ResizeObserver(([{ contentRect }]) =>
      style.setProperty('--notices-height', `${contentRect.height}px`),
    );
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  return (
    <div class="notices" ref={box}>
      {error && (
        <Notice>
          {error}{' '}
          {shown && `This page is as of ${formatMoment(shown.now, clock, Date.now() / 1000)}.`}{' '}
          {error === NOT_LOGGED_IN && (
            <a href={location.href} target="_self">
              Log in
            </a>
          )}
        </Notice>
      )}
      {!error && latest?.collector?.paused && (
        <Notice>
          Collection is paused, so nothing is being recorded. <code>POST /api/v1/resume</code>{' '}
          starts it again.
        </Notice>
      )}
      {!error && latest?.problems.map((problem) => <Notice key={problem}>{problem}</Notice>)}
    </div>
  );
}

/** The answer of the tab's chart, which spans the whole range. */
export const charted = createSlot<Answer>();

const NOTABLE_SHARE = 0.02;
/** A live range ends at the next whole second. */
const NOTABLE_SECONDS = 2;

function lacks({ from, to, quality }: Answer): [text: string, title: string][] {
  const found: [string, string][] = [];
  const note = (gaps: (Range & { reason: string })[], what: string, least: number) => {
    const seconds = sum(gaps, (gap) => gap.to - gap.from);
    const reasons = [...new Set(gaps.map(({ reason }) => reason))].join(', ');
    if (seconds < least) return;
    found.push([`${formatDuration(seconds * 1e9)} ${what}`, `Of this range: ${reasons}`]);
  };
  const behind = quality.gaps.filter(({ reason }) => reason === 'behind');
  const others = quality.gaps.filter(({ reason }) => reason !== 'behind');
  note(others, 'not collected', NOTABLE_SHARE * (to - from));
  note(behind, 'not written yet', NOTABLE_SECONDS);
  if (quality.lost >= NOTABLE_SHARE) {
    found.push([`${formatPercent(quality.lost)} lost`, "Of this range's samples"]);
  }
  return found;
}

/** What the range and the host lack, for the top bar. */
export function Coverage() {
  const { status } = useScope();
  const answer = charted.useValue();
  return (
    <span class="coverage" role="group" aria-label="Coverage">
      {status.mode === 'serve' && (
        <span class="badge" title="Nothing is being collected">
          {status.snapshot ? 'snapshot' : 'stored data'}
        </span>
      )}
      {status.collector?.features.whole_host === false && (
        <span
          class="badge"
          title="The daemon profiles only the processes and cgroups that it was given"
        >
          part of the host
        </span>
      )}
      {answer &&
        lacks(answer).map(([text, title]) => (
          <span key={text} class="badge notable" title={title}>
            {text}
          </span>
        ))}
    </span>
  );
}
