import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import test from 'ava';

async function packagesLoadedBy(file) {
  const env = { NODE_DEBUG: 'esm,module' };
  const { stderr } = await promisify(execFile)(process.execPath, [file], { env, maxBuffer: Infinity });
  return [...new Set([...stderr.matchAll(/node_modules\/([\w-]+)\//g)].map(([, name]) => name))].sort();
}

test('the client, which the watchdog loads against the clock, leaves the parsers of kubeconfigs for later', async (t) => {
  t.deepEqual(await packagesLoadedBy('dist/kube/client/client.js'), ['fastest-levenshtein', 'lossless-json']);
  t.deepEqual(await packagesLoadedBy('dist/kube/config/target.js'), ['yaml', 'zod']);
});
