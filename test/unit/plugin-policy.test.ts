import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { runPlugin } from '../../src/kube/config/exec-plugin.js';
import { allowedProgram } from '../../src/kube/config/plugin-policy.js';
import { scratchFolder } from '../../src/testing/processes/child.js';

const { path: folder } = scratchFolder();
const [plugin, ran, KUBERC] = ['login', 'ran', 'kuberc'].map((name) => join(folder, name));
writeFileSync(plugin, `#!/bin/sh\n: > ${ran}\necho '{"status":{"token":"t"}}'`, { mode: 0o700 });
const HEAD = 'apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n';
const allowing = (entry) => `${HEAD}credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist:\n  - ${entry}\n`;
const DENIES = `${HEAD}credentialPluginPolicy: DenyAll\n`;

test.serial("a login plugin runs only if the user's kuberc allows it", (t) => {
  for (const [text, refusal, env] of [
    [HEAD],
    [`${HEAD}credentialPluginPolicy: AllowAll`],
    [allowing('name: login')],
    [allowing(`command: ${plugin}`)],
    [DENIES, undefined, { KUBERC: 'off' }],
    [DENIES, undefined, { KUBECTL_KUBERC: 'false' }],
    [DENIES, /not allowed: .*DenyAll/],
    [`\uFEFF# mine\n---\n---\n${DENIES}`.replaceAll('\n', '\r\n'), /DenyAll/],
    [allowing('name: /elsewhere/login'), /not allowed: .*Allowlist/],
    [allowing('name: login').replace('credentialPluginPolicy: Allowlist\n', ''), /needs credentialPluginPolicy/],
    [`${HEAD}credentialPluginPolicy: denyAll`, /cannot be read: credentialPluginPolicy/],
    [HEAD, /cannot be read: ENOENT/, { KUBERC: join(folder, 'absent') }],
  ]) {
    writeFileSync(KUBERC, text);
    for (const command of ['login', plugin]) {
      const check = () => allowedProgram(command, { PATH: folder, KUBERC, ...env });
      if (refusal) t.throws(check, { message: refusal });
      else t.notThrows(check, text);
    }
  }
});

test.serial('a plugin that is forbidden is never started', async (t) => {
  const login = () => runPlugin({ command: plugin }, {}, undefined, new AbortController().signal);
  process.env.KUBERC = KUBERC;
  writeFileSync(KUBERC, DENIES);
  await t.throwsAsync(login, { message: /DenyAll/ });
  t.false(existsSync(ran));
  writeFileSync(KUBERC, allowing(`name: ${plugin}`));
  t.like(await login(), { token: 't' });
  t.true(existsSync(ran));
});
