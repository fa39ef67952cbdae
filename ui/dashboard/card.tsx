// The frame around each view: its title, its loading, error and empty states, how far to trust
// it, and the way to take it elsewhere.

import { createContext, type ComponentChildren } from 'preact';
import { useContext } from 'preact/hooks';
import { formatDuration, formatPercent, plural, sum } from '../base/numbers';
import { usePlace } from '../base/place';
import { Icon } from '../widgets/icon';
import { QualityShares } from '../widgets/quality';
import type { Answer, Range } from './api/answers';
import type { Fetched } from './api/client';
import { Export, type Source } from './export';
import { SAMPLE_FILTERS, useScope } from './scope';
import { formatRange } from './time/clock';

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

/** The answer of the card around a component. */
const AnswerContext = createContext<Answer | undefined>(undefined);

const BEHIND = 'behind';

/** Why an answer may be empty although something ran. */
function whatIsMissing({ quality, from, to }: Answer): string | undefined {
  if (quality.gaps.some((gap) => gap.reason === BEHIND)) {
    return 'The collector has not caught up with this range.';
  }
  if (quality.lost > 0) return 'Samples of this range were lost.';
  if (quality.pending) return 'Samples of this range are still being named.';
  if (sum(quality.gaps, (gap) => gap.to - gap.from) >= to - from) {
    return 'Nothing was collected in this range.';
  }
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  const answer = useContext(AnswerContext);
  const missing = answer && whatIsMissing(answer);
  return (
    <div class="placeholder">
      <strong>{title}</strong>
      {missing && <p class="danger">{missing}</p>}
      <p class="muted">{children ?? 'Widen the range, or remove a filter.'}</p>
    </div>
  );
}

/** What an answer lacks, apart from the shares that every answer has. */
export function Gaps({ answer }: { answer: Answer }) {
  const { pending, thinned } = answer.quality;
  const gaps = answer.quality.gaps.filter((gap) => gap.reason !== BEHIND);
  const behind = answer.quality.gaps.filter((gap) => gap.reason === BEHIND);
  const length = (spans: Range[]) => formatDuration(1e9 * sum(spans, (gap) => gap.to - gap.from));
  const reasons = [...new Set(gaps.map((gap) => gap.reason))].join(', ');
  return (
    <>
      {gaps.length > 0 && <span title={reasons}>{length(gaps)} not collected</span>}
      {behind.length > 0 && (
        <span class="notable" title="The collector is stopped, overloaded or unable to write">
          {length(behind)} not written yet
        </span>
      )}
      {pending ? (
        <span class="notable" title="Samples that will be in a later answer">
          {formatPercent(pending)} still being named
        </span>
      ) : null}
      {thinned ? (
        <span title="New stacks came too fast to keep them all, so these samples have the stack of a similar one">
          {formatPercent(thinned)} thinned
        </span>
      ) : null}
    </>
  );
}

export function Caveats({ answer }: { answer: Answer & { kind?: string } }) {
  return (
    <span class="quality">
      {' '}
      {answer.quality.notes.map((note) => (
        <span key={note}>{note}</span>
      ))}
      {answer.omitted ? <span>{plural(answer.omitted, 'smaller row')} left out</span> : null}
      <Gaps answer={answer} />
      <QualityShares quality={answer.quality} kind={answer.kind} />
    </span>
  );
}

/** Says what an answer's shares are of, and over which time. */
export function Basis({ answer, children }: { answer: Range; children?: string }) {
  const { clock, status } = useScope();
  const when = formatRange(answer, clock, status.now);
  return <span class="basis">{children ? `${children} in ${when}` : when}</span>;
}

/** The page's filters that this card's request does not have. */
function Unfiltered({ query }: Source) {
  const place = usePlace();
  const narrowing = [...SAMPLE_FILTERS, 'thread', 'tid'].filter((name) => name !== 'weight');
  const ignored = narrowing.filter((name) => place.get(name) && !query.has(name));
  return ignored.length > 0 ? (
    <span class="badge">not filtered by {ignored.join(', ')}</span>
  ) : null;
}

interface Props<T> {
  title: string;
  subtitle?: string;
  controls?: ComponentChildren;
  source: Source;
  fetched: Fetched<T>;
  /** What its shares are of, such as "Shares are of 12 s of waiting". The range follows. */
  basis?: (answer: T) => string;
  /** For a body that has a place of its own for the basis and the caveats. */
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
        <Unfiltered {...props.source} />
        <span class="spacer" />
        {props.controls}
        <Export {...props.source} />
      </header>
      {error && <Problem message={error} retry={retry} />}
      {!error && !data && <div class="placeholder muted">Loading…</div>}
      {data && (
        <div class={stale ? 'body stale' : 'body'}>
          <AnswerContext.Provider value={data}>{children(data)}</AnswerContext.Provider>
        </div>
      )}
      {data && !props.bare && (
        <footer>
          <Basis answer={data}>{props.basis?.(data)}</Basis>
          <Caveats answer={data} />
        </footer>
      )}
    </section>
  );
}
