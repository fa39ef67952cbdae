// Which of the viewer's files is a function's source, and which of its lines to show.

const CONTEXT_LINES = 3;
/** Shorter stretches without samples are shown, so that a function reads as a whole. */
const MAX_COLD_LINES = 20;

const partsOf = (path: string) => path.split(/[/\\]/).reverse();

export const baseName = (path = ''): string => partsOf(path)[0];

/** Of the paths with the file's name, the one that shares most of its folders. */
export function closestPath(file: string, paths: Iterable<string>): string | undefined {
  const wanted = partsOf(file);
  let best: { path?: string; shared: number } = { shared: 0 };
  for (const path of paths) {
    const parts = partsOf(path);
    const differs = parts.findIndex((part, index) => part !== wanted[index]);
    const shared = differs < 0 ? parts.length : differs;
    if (shared > best.shared) best = { path, shared };
  }
  return best.path;
}

/** The first and last line of each stretch around the hot ones, counted from 1. */
export function stretches(hot: readonly number[], lineCount: number): [number, number][] {
  const found: [number, number][] = [];
  for (const line of hot.filter((each) => each <= lineCount).sort((a, b) => a - b)) {
    const last = found.at(-1);
    const end = Math.min(lineCount, line + CONTEXT_LINES);
    if (last && line - CONTEXT_LINES <= last[1] + MAX_COLD_LINES) last[1] = end;
    else found.push([Math.max(1, line - CONTEXT_LINES), end]);
  }
  return found;
}

/** Why the text cannot be what was running, if that shows. */
export function mismatch(name: string, hot: readonly number[], lines: readonly string[]) {
  const beyond = hot.find((line) => line > lines.length);
  if (beyond) return `Line ${beyond} has samples, but the file has only ${lines.length} lines.`;
  const blank = hot.find((line) => !lines[line - 1].trim());
  if (blank) return `Line ${blank} has samples, but is blank.`;
  // Lambdas, modules and compilers' clones have names that no source has.
  const word = /(?:^|[.:#])([a-z_]\w*)$/i.exec(name.split(' ')[0])?.[1];
  const isMade = !word || /^(func)?\d+$|^(cold|part|isra|constprop)$/.test(word);
  if (!isMade && !lines.some((line) => line.includes(word))) return `It does not mention ${word}.`;
}
