// The program's own labels: what each value costs, and the field that selects by one.

import { choose, usePlace, withChanges, type Place } from '../../base/place';
import { formatPercent, ratio, sum } from '../../base/numbers';
import { amountUnits, describeWeight } from '../../base/weights';
import { NO_ZOOM } from '../../flame/options';
import { Check, SearchField, Select } from '../../widgets/controls';
import { Meter, numberColumn, Table } from '../../widgets/table';
import type { Answers } from '../api/answers';
import { useApi } from '../api/client';
import { Card } from '../card';
import { LABELLED_VIEWS, SAMPLE_FILTERS, useScope, viewLink } from '../scope';

type Row = Answers['labels']['labels'][number];

const GROUP_PREFIX = 'label:';
const MAX_LABELS = 5000;

/** A bare ID, or a W3C `traceparent`. */
const TRACE_ID = /^(?:[\da-f]{2}-)?([\da-f]{32})(?:-[\da-f]{16}-[\da-f]{2})?$/i;
const SPAN_ID = /^[\da-f]{16}$/i;

/** The link that selects by this label, in place of any other value of its key. */
function selecting(place: Place, key: string, value: string): string {
  const others = [...place.params].filter(
    ([name, each]) => name !== 'label' || !each.startsWith(`${key}=`),
  );
  const params = withChanges(
    new URLSearchParams([...others, ['label', `${key}=${value}`]]),
    NO_ZOOM,
  );
  return `${place.path}?${params.toString()}`;
}

/** One request is shown on the wall clock, which has both its CPU time and its waits. */
export function LabelField({ view }: { view: string }) {
  const place = usePlace();
  const isLabelled = LABELLED_VIEWS.includes(view);
  const select = (typed: string) => {
    const text = typed.trim();
    const equals = text.indexOf('=');
    if (equals > 0) {
      const [key, value] = [text.slice(0, equals), text.slice(equals + 1)];
      place.go(isLabelled ? selecting(place, key, value) : viewLink(place, 'cpu', { label: text }));
    } else if (text) {
      const id = TRACE_ID.exec(text)?.[1].toLowerCase();
      const label = SPAN_ID.test(text) ? `span_id=${text.toLowerCase()}` : `trace_id=${id ?? text}`;
      place.go(viewLink(place, 'wall', { label }));
    }
  };
  return (
    <SearchField
      key={place.params.getAll('label').join()}
      label="Filter by label"
      placeholder="A trace ID, or label=value"
      value=""
      onChange={select}
    />
  );
}

/** A route says most about a service; failing that, the key that splits it furthest. */
function keysOf(rows: Row[]): string[] {
  const keys = [...new Set(rows.map(({ key }) => key))];
  const rank = (key: string) =>
    /route|endpoint|handler/i.test(key) ? Infinity : sum(rows, (row) => Number(row.key === key));
  return keys.sort((first, second) => rank(second) - rank(first) || 0);
}

function Values({ answer, labelKey }: { answer: Answers['labels']; labelKey: string }) {
  const place = usePlace();
  const { format } = amountUnits(answer);
  const rows = answer.labels.filter(({ key }) => key === labelKey);
  const rest = answer.omitted ? 0 : answer.total - sum(rows, ({ weight }) => weight);
  const all =
    rest > answer.total / 1000 ? [...rows, { key: labelKey, value: '', weight: rest }] : rows;
  return (
    <Table
      label="Labels"
      sortParameter="labels_by"
      pageRows={6}
      rows={all}
      columns={[
        {
          id: 'value',
          title: labelKey,
          kind: 'wide',
          sortBy: ({ value }) => value,
          cell: ({ key, value }) => (
            <a href={selecting(place, key, value)} title={value}>
              {value || `[no ${key}]`}
            </a>
          ),
        },
        numberColumn<Row>('weight', 'Total', (row) => row.weight, format),
        numberColumn<Row>('share', 'Share', (row) => row.weight, String, {
          cell: ({ weight }) => (
            <Meter share={ratio(weight, answer.total)}>
              {formatPercent(ratio(weight, answer.total))}
            </Meter>
          ),
        }),
      ]}
    />
  );
}

/** It is there only if the selected samples have labels. */
export function LabelsCard({ kind }: { kind: string }) {
  const place = usePlace();
  const query = useScope().query({ kind, limit: MAX_LABELS }, SAMPLE_FILTERS);
  const fetched = useApi('labels', query);
  const keys = keysOf(fetched.data?.labels ?? []);
  if (keys.length === 0) return null;
  const group = place.get('group');
  const splits = group.startsWith(GROUP_PREFIX);
  const key = choose(splits ? group.slice(GROUP_PREFIX.length) : place.get('label_key'), keys);
  const show = (label_key: string, split: boolean) =>
    place.update({
      label_key,
      ...(split || splits ? { ...NO_ZOOM, group: split ? GROUP_PREFIX + label_key : null } : {}),
    });
  const controls = (
    <>
      <Check checked={splits} onChange={(split) => show(key, split)}>
        Split the flame graph
      </Check>
      <Select
        label="Key"
        value={key}
        options={keys.map((each) => [each, each])}
        onChange={(each) => show(each, splits)}
      />
    </>
  );
  return (
    <Card
      title="By label"
      basis={(answer) => `Shares are of ${describeWeight(answer, answer.total)}`}
      controls={controls}
      source={{ route: 'labels', query }}
      fetched={fetched}
    >
      {(answer) => <Values answer={answer} labelKey={key} />}
    </Card>
  );
}

/** The entry that "Group by" needs while a label splits the stacks. */
export function labelGroups(place: Place): [string, string][] {
  const group = place.get('group');
  return group.startsWith(GROUP_PREFIX)
    ? [[group, `Label ${group.slice(GROUP_PREFIX.length)}`]]
    : [];
}
