// Ways into the staged daemon: through the browser, and through curl.

import { execFileSync } from 'node:child_process';
import { settle, stage } from './browser.js';

/** The range of one scene, or of all. */
export function during(scene) {
  const spans = scene ? [stage.spans[scene]] : Object.values(stage.spans);
  return { from: Math.floor(spans[0][0]), to: Math.ceil(spans.at(-1)[1]) };
}

export async function logIn(page) {
  await page.request.get(`${stage.url}/login?token=${stage.token}`);
}

export async function open(page, path, parameters = during()) {
  await logIn(page);
  await page.goto(`${stage.url}${path}?${new URLSearchParams(parameters)}`);
  await settle(page);
}

export const card = (page, title) => page.getByRole('region', { name: title, exact: true });

export async function follow(page, locator) {
  await locator.click();
  await settle(page);
}

const tab = (page, name) =>
  page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name, exact: true });

/** Opens a tab, through the menu if it is there. */
export async function openTab(page, name) {
  const more = page.getByRole('button', { name: 'More', exact: true });
  if (!(await tab(page, name).isVisible())) await more.click();
  await follow(page, tab(page, name));
}

export async function filter(page, label, text) {
  await page.getByRole('button', { name: 'Filter', exact: true }).click();
  await page.getByLabel(label).fill(text);
  await page.keyboard.press('Enter');
}

/** Of one scene, or of all, on the CPU tab. */
export const cpuDuring = (scene) => ({ ...during(scene), view: 'cpu' });

export const processRow = (page, name) =>
  card(page, 'Processes').getByRole('link', { name, exact: true });

/** Asks the page itself: page.url() is a copy, which lags behind a drag or a key. */
export const parameter = (page, name) =>
  page.evaluate((key) => new URLSearchParams(location.search).get(key), name);

export function curl(route, parameters) {
  const url = `${stage.url}/api/v1/${route}?${new URLSearchParams({ ...during(), ...parameters })}`;
  const header = `Authorization: Bearer ${stage.token}`;
  return execFileSync('curl', ['-sSf', '--noproxy', '*', '-H', header, url], {
    maxBuffer: Infinity,
  }).toString();
}

export const curlJson = (route, parameters) => JSON.parse(curl(route, parameters));
