// The frame around each view: its title, its loading, error and empty states, how far to trust
// it, and the way to take it elsewhere.

import type { ComponentChildren } from 'preact';
import { formatDuration, plural, sum } from '../base/numbers';
import { Icon } from '../widgets/icon';
import { QualityShares } from '../widgets/quality';
import type { Answer } from './api/answers';
import type { Fetched } from './api/client';
import { useScope } from './scope';
import { Share, type Source } from './share';

export function Problem({ message, retry }: { message: string; retry?: () => void }) {
  return (
    <div class="placeholder" role="alert">
      <p class="danger">
        <Icon name="warning" /> {message}
      </p>
      {retry && <button onClick={retry}>Try again</button>}
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="placeholder">
      <strong>{title}</strong>
      <p class="muted">{children ?? 'Widen the range, or remove a filter.'}</p>
    </div>
  );
}

export function Gaps({ answer }: { answer: Answer }) {
  const { gaps } = answer.quality;
  const gapNs = 1e9 * sum(gaps, (gap) => gap.to - gap.from);
  const reasons = [...new Set(gaps.map((gap) => gap.reason))].join(', ');
  return gapNs > 0 ? <span title={reasons}>{formatDuration(gapNs)} not collected</span> : null;
}

export function Caveats({ answer }: { answer: Answer }) {
  return (
    <span class="quality">
      {' '}
      {answer.quality.notes.map((note) => (
        <span key={note}>{note}</span>
      ))}
      {answer.omitted ? <span>{plural(answer.omitted, 'smaller row')} left out</span> : null}
      <Gaps answer={answer} />
      <QualityShares quality={answer.quality} />
    </span>
  );
}

interface Props<T> {
  title: string;
  subtitle?: string;
  controls?: ComponentChildren;
  source: Source;
  fetched: Fetched<T>;
  /** For a body that has a place of its own for the caveats. */
  bare?: boolean;
  children: (answer: T) => ComponentChildren;
}

export function Card<T extends Answer>({ title, fetched, children, ...props }: Props<T>) {
  const { data, error, loading, retry } = fetched;
  // A live page loads all the time, and must not flicker.
  const stale = !useScope().live && loading;
  return (
    <section class="card" aria-label={title} aria-busy={loading}>
      <header class="toolbar">
        <h2>{title}</h2>
        {props.subtitle && <span class="muted">{props.subtitle}</span>}
        <span class="spacer" />
        {props.controls}
        <Share {...props.source} />
      </header>
      {error && <Problem message={error} retry={retry} />}
      {!error && !data && <div class="placeholder muted">Loading…</div>}
      {data && <div class={stale ? 'body stale' : 'body'}>{children(data)}</div>}
      {data && !props.bare && (
        <footer>
          <Caveats answer={data} />
        </footer>
      )}
    </section>
  );
}
