// A function's source with the weight of each line. The viewer supplies the file, and it never
// leaves the browser.

import { useEffect, useState } from 'preact/hooks';
import { formatBytes, largest, ratio } from '../base/numbers';
import type { Units } from '../base/weights';
import type { FunctionRow } from './functions';
import { baseName, closestPath, mismatch, stretches } from './listing';

const MAX_FILES = 200_000;
const MAX_FILE_BYTES = 16 << 20;
const MAX_COLUMNS = 400;

/** By path, oldest first. They last until the page is loaded again, and are read when shown. */
const supplied = new Map<string, File>();

function supply(path: string, file: File): void {
  supplied.delete(path);
  supplied.set(path, file);
  for (const oldest of supplied.keys()) {
    if (supplied.size <= MAX_FILES) break;
    supplied.delete(oldest);
  }
}

/** The file's lines, or why it cannot be shown. */
function useLines(file?: File): string[] | string | undefined {
  const [read, setRead] = useState<{ file: File; result: string[] | string }>();
  useEffect(() => {
    if (!file) return;
    const finish = (result: string[] | string) => setRead({ file, result });
    if (file.size > MAX_FILE_BYTES) return finish(`It is over ${formatBytes(MAX_FILE_BYTES)}.`);
    file.text().then(
      (text) =>
        finish(text.includes('\0') ? 'It is not text.' : text.replace(/\r?\n$/, '').split(/\r?\n/)),
      () => finish('It cannot be read, or has changed since it was chosen.'),
    );
  }, [file]);
  return read?.file === file ? read?.result : undefined;
}

function Listing({ lines, rows, units }: { lines: string[]; rows: FunctionRow[]; units: Units }) {
  const weights = new Map<number, { self: number; total: number }>();
  for (const { line = 0, self, total } of rows) {
    const known = weights.get(line) ?? { self: 0, total: 0 };
    weights.set(line, { self: known.self + self, total: known.total + total });
  }
  const hottest = largest([...weights.values()], ({ total }) => total);
  const row = (number: number) => {
    const { self = 0, total = 0 } = weights.get(number) ?? {};
    return (
      <tr key={number} style={{ '--heat': `${Math.round(45 * ratio(total, hottest))}%` }}>
        <td>{total > 0 && units.format(total)}</td>
        <td>{self > 0 && units.format(self)}</td>
        <td class="faint">{number}</td>
        <td>
          <code>{lines[number - 1].slice(0, MAX_COLUMNS)}</code>
        </td>
      </tr>
    );
  };
  return (
    <div class="listing">
      <table aria-label="Source">
        <thead>
          <tr>
            <th>Total</th>
            <th>Self</th>
            <th>Line</th>
            <th />
          </tr>
        </thead>
        {stretches([...weights.keys()], lines.length).map(([first, last]) => (
          <tbody key={first}>
            {Array.from({ length: last - first + 1 }, (_, index) => row(first + index))}
          </tbody>
        ))}
      </table>
    </div>
  );
}

interface Props {
  name: string;
  /** The function's, one for each line. */
  rows: readonly FunctionRow[];
  units: Units;
}

export function Source({ name, rows, units }: Props) {
  const [, setChoices] = useState(0);
  const placed = rows.filter(({ file, line }) => file && line).sort((a, b) => b.total - a.total);
  const path = placed.at(0)?.file ?? '';
  const own = placed.filter(({ file }) => file === path);
  const file = supplied.get(closestPath(path, supplied.keys()) ?? '');
  const lines = useLines(file);
  if (!path) return null;

  // A single file is taken at the viewer's word, whatever its name.
  const take = (list?: FileList | null) => {
    for (const each of list ?? []) {
      const isAlone = list?.length === 1 && !each.webkitRelativePath;
      supply(isAlone ? path : each.webkitRelativePath || each.name, each);
    }
    setChoices((count) => count + 1);
  };
  const chooser = (label: string, attributes: object) => (
    <label class="button">
      {label}
      <input
        type="file"
        {...attributes}
        onChange={({ currentTarget }) => {
          take(currentTarget.files);
          currentTarget.value = '';
        }}
      />
    </label>
  );
  const hot = own.map(({ line = 0 }) => line);
  const doubt = Array.isArray(lines) && mismatch(name, hot, lines);
  return (
    <section
      class="source"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => {
        event.preventDefault();
        take(event.dataTransfer?.files);
      }}
    >
      <div class="toolbar">
        <h3>Source</h3>
        <span class="muted" title={path}>
          {file
            ? `your ${file.webkitRelativePath || file.name}, as ${path}`
            : `Choose or drop your copy of ${baseName(path)} to see its hot lines. It stays in this browser.`}
        </span>
        <span class="spacer" />
        {chooser('Choose the file', {})}
        {chooser('Choose a folder', { webkitdirectory: true })}
      </div>
      {(doubt || typeof lines === 'string') && (
        <p class="doubt" role="alert">
          {doubt ? `This may not be the version that ran. ${doubt}` : lines}
        </p>
      )}
      {Array.isArray(lines) && <Listing lines={lines} rows={own} units={units} />}
    </section>
  );
}
