/** `npm run test:site`: reads the built site in Chromium, as a newcomer would. */
import assert from 'node:assert/strict';
import { findProgram } from 'kube-troupe/testing';
import { chromium } from 'playwright-core';
import { Child } from '../../src/testing/processes/child.js';
import { poll } from '../../src/testing/eventually.js';
import { blocksIn, filesLike } from './blocks.js';

const server = new Child(process.execPath, ['site/build.js', '--serve'], { env: { ...process.env, NO_COLOR: '1' } });
const browser = await chromium.launch({ executablePath: await findProgram('chromium') });
try {
  const giveUp = (): void => server.assertRunning('the site');
  const url = await poll(() => /http:\/\/127\S+/.exec(server.tail.join('\n'))?.[0], { timeout: 600_000, giveUp });
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  const problems = [];
  page.on('pageerror', ({ message }) => problems.push(`${page.url()}: ${message}`));
  page.on(
    'request',
    (request) => /^(data|blob):/.test(request.url()) || request.url().startsWith(url) || problems.push(request.url()),
  );

  await page.goto(url);
  await page.locator('.VPSidebar').getByRole('link', { name: 'Tutorial' }).click();
  await page.getByRole('heading', { name: 'Make a project' }).waitFor();

  const sought = {
    UnnamedChildren: 'reference/reasons',
    defineExternal: 'reference/api/',
    'lease-duration': 'reference/cli',
  };
  await page.keyboard.press('/');
  for (const [word, place] of Object.entries(sought)) {
    await page.locator('#localsearch-input').fill(word);
    await page.locator(`a.result[href*="${place}"]`).first().waitFor();
  }

  let diagrams = 0;
  for (const file of filesLike('docs/*.md')) {
    const count = blocksIn(file).filter(({ language }) => language === 'mermaid').length;
    if (!count) continue;
    await page.goto(url + file.replace(/^docs\/(.*)\.md$/, '$1.html'));
    await page
      .locator('.diagram svg')
      .nth(count - 1)
      .waitFor();
    diagrams += count;
  }
  assert.deepEqual(problems, []);
  console.log(`the navigation and the search work, and ${diagrams} diagrams are drawn`);
} finally {
  await browser.close();
  server.kill('SIGKILL');
}
