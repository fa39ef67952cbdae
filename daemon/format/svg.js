// Zoom, search and animation for the flame graph that svg.c writes.
'use strict';
const MOVE_MS = 700;
const HOLD_MS = 1500;
const byId = (id) => document.getElementById(id);
const graph = byId('boxes');
const left = Number(graph.dataset.left);
const fullWidth = Number(graph.dataset.width);
// One number for each slice. `0*40` stands for forty zeros.
const readSeries = (text) =>
  text.split(' ').flatMap((word) => {
    const [value, count = 1] = word.split('*').map(Number);
    return Array(count).fill(value);
  });
const boxes = Array.from(graph.children, (node) => ({
  node,
  name: node.firstChild.textContent.replace(/ \([^(]*\)$/, ''),
  depth: Number(node.dataset.depth),
  starts: readSeries(node.dataset.start),
  weights: readSeries(node.dataset.weight),
}));
const boxOf = new Map(boxes.map((box) => [box.node, box]));
const root = boxes[0];
const slices = root.weights.length;
let zoomed = root;
let slice = 0;
let move = 0;
let player = 0;
let pattern = null;

function fitted(name, width) {
  const characters = Array.from(name);
  const room = Math.floor((width - 4) / Number(graph.dataset.character));
  if (room < 3) return '';
  return characters.length <= room ? name : characters.slice(0, room - 2).join('') + '..';
}

// Draws the way from slice `from` to the current one. All slices share one scale.
function draw(from = slice, progress = 1) {
  const blend = (values) => values[from] + (values[slice] - values[from]) * progress;
  const pixels = fullWidth / (Math.max(...zoomed.weights) || 1);
  for (const box of boxes) {
    const isCaller = box.node.classList.contains('caller');
    const x = left + (isCaller ? 0 : (blend(box.starts) - blend(zoomed.starts)) * pixels);
    const width = isCaller ? fullWidth : blend(box.weights) * pixels;
    const [, rect, text] = box.node.children;
    rect.setAttribute('x', x);
    rect.setAttribute('width', width);
    text.setAttribute('x', x + 3);
    text.textContent = fitted(box.name, width);
  }
}

// Each box comes before its callees, so its subtree is the run of deeper boxes after it.
function zoom(target) {
  const index = boxes.indexOf(target);
  let isInside = true;
  for (const box of boxes.slice(index)) {
    isInside &&= box === target || box.depth > target.depth;
    box.node.classList.remove('caller');
    box.node.classList.toggle('hidden', !isInside);
  }
  let depth = target.depth;
  for (const box of boxes.slice(0, index).reverse()) {
    box.node.classList.toggle('caller', box.depth < depth);
    box.node.classList.toggle('hidden', box.depth >= depth);
    depth = Math.min(depth, box.depth);
  }
  zoomed = target;
  draw();
}

const share = (weight) => `${((100 * weight) / (root.weights[slice] || 1)).toFixed(2)}%`;

// A match above another match adds nothing to the matched share.
function showStatus() {
  let matched = 0;
  let countedDepth = Infinity;
  for (const box of boxes) {
    const isFound = box !== root && pattern !== null && pattern.test(box.name);
    box.node.classList.toggle('found', isFound);
    if (box.depth <= countedDepth) countedDepth = isFound ? box.depth : Infinity;
    if (box.depth === countedDepth) matched += box.weights[slice];
  }
  const parts = [
    pattern && `Matched ${share(matched)}`,
    slices > 1 && `Step ${slice + 1} of ${slices}`,
  ];
  byId('status').textContent = parts.filter(Boolean).join(', ');
}

function search() {
  const text = window.prompt('Regular expression; leave it empty to clear', pattern?.source ?? '');
  if (text === null) return;
  try {
    pattern = text ? new RegExp(text) : null;
    showStatus();
  } catch (error) {
    byId('status').textContent = error.message;
  }
}

function step(direction) {
  const from = slice;
  const started = performance.now();
  const tick = () => {
    const progress = Math.min(1, (performance.now() - started) / MOVE_MS);
    draw(from, progress);
    if (progress < 1) move = requestAnimationFrame(tick);
  };
  slice = (slice + direction + slices) % slices;
  cancelAnimationFrame(move);
  showStatus();
  tick();
}

function setPlaying(isPlaying) {
  clearInterval(player);
  player = isPlaying ? setInterval(() => step(1), MOVE_MS + HOLD_MS) : 0;
  byId('play').textContent = isPlaying ? 'Pause' : 'Play';
  if (isPlaying) step(1);
}

function stepByHand(direction) {
  setPlaying(false);
  step(direction);
}

function describe(box) {
  if (slices === 1) return box.node.firstChild.textContent;
  const weight = box.weights[slice];
  return `${box.name} (${weight} ${graph.dataset.unit}, ${share(weight)} of this step)`;
}

graph.onclick = (event) => zoom(boxOf.get(event.target.closest('g')));
graph.onmouseover = (event) => {
  byId('details').textContent = describe(boxOf.get(event.target.closest('g')));
};
graph.onmouseout = () => (byId('details').textContent = '');
byId('reset').onclick = () => zoom(root);
byId('search').onclick = search;
if (slices > 1) {
  byId('play').onclick = () => setPlaying(!player);
  byId('step').onclick = () => stepByHand(1);
  byId('back').onclick = () => stepByHand(-1);
}
window.onkeydown = (event) => {
  if (event.key === 'Escape') zoom(root);
  if (event.key !== '/' && !(event.ctrlKey && event.key === 'f')) return;
  event.preventDefault();
  search();
};
showStatus();
