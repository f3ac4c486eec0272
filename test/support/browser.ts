import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { build } from 'esbuild';
import { findProgram } from 'kube-troupe/testing';
import { chromium } from 'playwright-core';

export const chromiumPath = await findProgram('chromium').catch(() => undefined);

export function launchBrowser() {
  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
  return chromium.launch({ executablePath: chromiumPath, args });
}

/** A page that takes the hosted inspector's place. It collects what the library's own receiver accepts. */
export async function serveReceiver() {
  const contents = `
    import { createBrowserReceiver } from '@statelyai/inspect';
    window.received = [];
    createBrowserReceiver().subscribe((event) => window.received.push(event));`;
  const { outputFiles } = await build({ stdin: { contents, resolveDir: '.' }, bundle: true, write: false });
  const server = createServer(({ url }, response) => {
    if (url === '/receiver.js') response.setHeader('content-type', 'text/javascript').end(outputFiles[0].text);
    else response.setHeader('content-type', 'text/html').end('<script src="/receiver.js"></script>');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  return { url, close: () => server.close().closeAllConnections() };
}
