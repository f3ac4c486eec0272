/**
 * Provisions a database through an outside service, and drops it when the Database is deleted. The service takes
 * `PUT /databases/NAME`, which creates or updates and gives `{ host }`, and `DELETE /databases/NAME`.
 *
 *   troupe run --controllers examples/database.ts --database-service https://databases.example.com
 */
import { randomBytes } from 'node:crypto';
import { defineController, defineResource, type ObjectMeta, Secret, TerminalError, z } from 'kube-troupe';

export const Database = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Database',
  spec: z.object({ gigabytes: z.int().min(1).default(1) }),
  status: z.object({ host: z.string() }),
});

// The object decides the name, so a run that is repeated after a crash finds the same database.
const urlOf = (service: string, { namespace, name }: ObjectMeta): URL =>
  new URL(`/databases/${namespace}.${name}`, service);

const failure = async (response: Response): Promise<string> =>
  `the database service answered ${response.status}: ${await response.text()}`;

export default defineController({
  name: 'database',
  options: z.object({ service: z.url().describe("the database service's address") }),
  for: Database,
  owns: [Secret],
  // There is no `effects: 'kubernetes'`, because the fence cannot stop a call to the service.
  // No watch sees the service either, so look at it now and then.
  resync: 600_000,

  async sync({ metadata, spec }, ctx) {
    // The password is stored before the service hears of it, so no crash can lose it.
    const secret = await ctx.ensure({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: `${metadata.name}-password` },
      stringData: { password: randomBytes(24).toString('base64url') },
    });
    if (!secret.data?.password) throw new TerminalError(`Secret ${secret.metadata.name} has no password; delete it`);
    const password = Buffer.from(secret.data.password, 'base64').toString();

    const response = await fetch(urlOf(ctx.options.service, metadata), {
      method: 'PUT',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ gigabytes: spec.gigabytes, password }),
      signal: ctx.signal,
    });
    if (response.status === 422) throw new TerminalError(await failure(response), { reason: 'Refused' });
    if (!response.ok) throw new Error(await failure(response));
    ctx.setStatus(z.object({ host: z.string() }).parse(await response.json()));
  },

  async finalize({ metadata }, ctx) {
    const response = await fetch(urlOf(ctx.options.service, metadata), { method: 'DELETE', signal: ctx.signal });
    // An earlier run may have dropped it and crashed before the finalizer was removed.
    if (!response.ok && response.status !== 404) throw new Error(await failure(response));
  },
});
