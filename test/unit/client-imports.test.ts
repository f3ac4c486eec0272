import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import test from 'ava';

/** In the copy that tests run from, where each package is a file of its own. The bundle loads no more than that. */
async function packagesLoadedBy(module) {
  const file = fileURLToPath(import.meta.resolve(`../../src/${module}`));
  const env = { NODE_DEBUG: 'esm,module' };
  const { stderr } = await promisify(execFile)(process.execPath, [file], { env, maxBuffer: Infinity });
  return [...new Set([...stderr.matchAll(/node_modules\/([\w-]+)\//g)].map(([, name]) => name))].sort();
}

test('the client, which the watchdog loads against the clock, leaves the parsers of kubeconfigs for later', async (t) => {
  t.deepEqual(await packagesLoadedBy('kube/client/client.js'), ['fastest-levenshtein', 'lossless-json']);
  t.deepEqual(await packagesLoadedBy('kube/config/target.js'), ['fastest-levenshtein', 'yaml', 'zod']);
});
