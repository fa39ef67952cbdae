// One node in words and figures: the tooltip, the bar over a zoomed graph, and a stack to copy.

import { formatFactor, formatSigned } from '../base/numbers';
import { spellOut, type Units } from '../base/weights';
import { CopyButton } from '../widgets/controls';
import { frameOf, functionOf, isCode, stackOf, type FunctionRef, type Tree } from './tree';

export function stackText(tree: Tree, node: number): string {
  return stackOf(tree, node)
    .map((frame) => frame.name)
    .join('\n');
}

function weightRows({ total, self, base }: Tree, node: number): [string, number][] {
  const own: [string, number][] = [
    ['Total', total[node]],
    ['Self', self[node]],
  ];
  return base ? [...own, ['Baseline', base.total[node]]] : own;
}

function againstBaseline(weight: number, base: number): string {
  if (base === 0) return 'Not in the baseline';
  return weight === 0 ? 'Only in the baseline' : `${formatFactor(weight / base)} its baseline`;
}

/** A diff's function in one line, which is the same wherever the function is shown. */
export function changeText({ total, base }: Tree, units: Units): string | undefined {
  if (!base) return undefined;
  const of = units.name === 'percent' ? " of the selection's total" : '';
  const weights = `${units.format(base.total[0])} → ${spellOut(units, total[0])}${of}`;
  return `${againstBaseline(total[0], base.total[0])}: ${weights}`;
}

export function NodeDetails({ tree, node, units }: { tree: Tree; node: number; units: Units[] }) {
  const frame = frameOf(tree, node);
  const facts = [frame.file ?? frame.module, frame.tier, frame.inlined && 'inlined'];
  const change = tree.base && tree.total[node] - tree.base.total[node];
  return (
    <>
      <strong class="name">{frame.name}</strong>
      <p class="muted">{[...facts, frame.unnamed && 'no symbol'].filter(Boolean).join(' · ')}</p>
      <table>
        {weightRows(tree, node).map(([label, weight]) => (
          <tr key={label}>
            <th>{label}</th>
            {units.map((each) => (
              <td key={each.name}>{spellOut(each, weight)}</td>
            ))}
          </tr>
        ))}
        {change !== undefined && (
          <tr>
            <th>Change</th>
            {units.map((each) => (
              <td key={each.name}>{formatSigned(change, (weight) => spellOut(each, weight))}</td>
            ))}
          </tr>
        )}
      </table>
      {tree.base && (
        <p class="muted">
          {againstBaseline(tree.total[node], tree.base.total[node])}. Percentages are of the
          selection's total.
        </p>
      )}
    </>
  );
}

interface ZoomBarProps {
  tree: Tree;
  node: number;
  units: Units[];
  onReset: () => void;
  onFunction: (focus: FunctionRef) => void;
}

export function ZoomBar({ tree, node, units, onReset, onFunction }: ZoomBarProps) {
  const frame = frameOf(tree, node);
  return (
    <div class="zoom-bar">
      <strong class="name">{frame.name}</strong>
      <span class="muted">{units.map((each) => spellOut(each, tree.total[node])).join(' · ')}</span>
      <span class="spacer" />
      {node > 0 && isCode(frame) && (
        <button onClick={() => onFunction(functionOf(frame))}>Callers and callees</button>
      )}
      {node > 0 && <CopyButton label="Copy stack" text={() => stackText(tree, node)} />}
      {node > 0 && <button onClick={onReset}>Reset zoom</button>}
    </div>
  );
}
