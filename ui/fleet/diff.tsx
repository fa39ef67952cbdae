// What a fleet's selection is compared with: an earlier time, or its peers at the same time.

import { choose, usePlace, type Changes, type Place } from '../base/place';
import { rangeParameters, useScope } from '../dashboard/scope';
import { Select } from '../widgets/controls';

const EARLIER = { 'An hour earlier': 3600, 'A day earlier': 86400, 'A week earlier': 604800 };
const NONE: Changes = { base_from: null, base_to: null, base_host: null, base_pod: null };

function peersOf(place: Place): Record<string, Changes> {
  const [host, pod] = [place.get('host'), place.get('pod')];
  if (host && !pod) return { 'All other hosts': { base_host: `!${host}` } };
  return pod && !host ? { 'All other pods': { base_pod: `!${pod}` } } : {};
}

export function FleetBaseline() {
  const place = usePlace();
  const { range } = useScope();
  const earlier = Object.entries(EARLIER).map(([label, seconds]): [string, Changes] => [
    label,
    rangeParameters({ from: range.from - seconds, to: range.to - seconds }, 'base_'),
  ]);
  const options = { 'The span before': {}, ...peersOf(place), ...Object.fromEntries(earlier) };
  const isChosen = (parameters: Changes) =>
    Object.keys(NONE).every((name) => String(parameters[name] ?? '') === place.get(name));
  const choices = Object.entries<Changes>(options);
  const chosen = choices.find(([, parameters]) => isChosen(parameters))?.[0];
  const labels = [...(chosen ? [] : ['Your own choice']), ...Object.keys(options)];
  return (
    <section class="card toolbar" aria-label="Baseline">
      <Select
        label="Compared with"
        value={chosen ?? labels[0]}
        options={labels.map((label) => [label, label])}
        onChange={(label) =>
          place.update({
            ...NONE,
            ...rangeParameters(range),
            ...choices.find(([each]) => each === label)?.[1],
          })
        }
      />
      <Select
        label="scaled"
        value={choose(place.get('scale'), ['time', 'total', 'none'])}
        options={[
          ['time', 'To one host or pod'],
          ['total', 'To the same total'],
          ['none', 'Not at all'],
        ]}
        onChange={(scale) => place.update({ scale })}
      />
    </section>
  );
}
