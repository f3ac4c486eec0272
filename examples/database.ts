/**
 * Gives each Database a PostgreSQL database, with a role of the same name and its password in a Secret. Both go when the
 * object is deleted and no Deployment uses it, and both stay after `kubectl delete --cascade=orphan`. A role or a
 * database that someone else made is never touched. The administrator's password comes from PGPASSWORD.
 *
 *   npm install pg
 *   troupe run --controllers examples/database.ts --database-server postgres://admin@db.example.com/postgres
 */
import { randomBytes } from 'node:crypto';
import {
  type ContextOf,
  defineController,
  defineResource,
  Deployment,
  legalName,
  type ObjectMeta,
  Secret,
  TerminalError,
  z,
} from 'kube-troupe';
import { escapeIdentifier, escapeLiteral, Pool } from 'pg';

export const Database = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Database',
  categories: ['storage'],
  scale: { replicas: 'spec.connections', statusReplicas: 'status.connections' },
  spec: z.object({ connections: z.int().min(0).max(1000).default(20).describe('How many clients it takes at once.') }),
  status: z.object({ name: z.string(), connections: z.int() }),
});

/** A Deployment says which Database it uses. A change to it wakes that one alone. */
const Clients = Deployment.select({
  fields: [],
  index: ({ metadata }) => metadata.annotations?.['example.com/database'],
});

const declared = { for: Database, reads: [Clients], owns: [Secret] };

// The object decides the name, so a run that is repeated after a crash finds the same database.
const nameOf = ({ namespace, name }: ObjectMeta): string => legalName(`${namespace}.${name}`);

/** The comment on a role that this controller made. The role's database is the one that it owns. */
const markOf = ({ namespace, name }: ObjectMeta): string => `Database ${namespace}/${name}`;

type Whose = 'ours' | 'theirs' | undefined;

async function lookUp(pool: Pool, metadata: ObjectMeta): Promise<{ role: Whose; database: Whose }> {
  const whose = async (from: string): Promise<Whose> => {
    const query = `SELECT shobj_description(pg_roles.oid, 'pg_authid') AS mark FROM ${from} = $1`;
    const [row] = (await pool.query<{ mark: string | null }>(query, [nameOf(metadata)])).rows;
    return row && (row.mark === markOf(metadata) ? 'ours' : 'theirs');
  };
  return {
    role: await whose('pg_roles WHERE rolname'),
    database: await whose('pg_database JOIN pg_roles ON datdba = pg_roles.oid WHERE datname'),
  };
}

async function clientsOf(
  { namespace, name }: ObjectMeta,
  ctx: Pick<ContextOf<typeof declared>, 'list'>,
): Promise<string> {
  const clients = await ctx.list(Clients, { namespace, indexKey: name });
  return clients.map(({ metadata }) => metadata.name).join(', ');
}

export default defineController({
  name: 'database',
  ...declared,
  options: z.object({
    server: z.url({ protocol: /^postgres(ql)?$/ }).describe("PostgreSQL, as an administrator's URL"),
  }),
  // There is no `effects: 'kubernetes'`, because the fence cannot stop a statement.
  // No watch sees PostgreSQL either, so look at it now and then.
  resync: 600_000,

  setup({ options, metrics, log }) {
    const pool = new Pool({
      connectionString: options.server,
      connectionTimeoutMillis: 5000,
      statement_timeout: 30_000,
    });
    pool.on('error', ({ message }) => log.warn(`an idle connection broke: ${message}`));
    return {
      pool,
      created: metrics.counter({ name: 'databases_created_total', help: 'Databases that were created.' }),
    };
  },
  teardown: ({ pool }) => pool.end(),

  async sync({ metadata, spec: { connections } }, ctx) {
    const { pool, created } = ctx.setup;
    const name = nameOf(metadata);
    // The password is stored before PostgreSQL hears of it, so no crash can lose it.
    const secret = await ctx.ensure({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: `${metadata.name}-password` },
      stringData: { password: randomBytes(24).toString('base64url') },
    });
    if (!secret.data?.password) throw new TerminalError(`Secret ${secret.metadata.name} has no password; delete it`);
    const password = Buffer.from(secret.data.password, 'base64').toString();

    const { role, database } = await lookUp(pool, metadata);
    if (role === 'theirs' || database === 'theirs') {
      const message = `PostgreSQL has a ${role === 'theirs' ? 'role' : 'database'} ${name} that someone else made`;
      throw new TerminalError(message, { reason: 'Clash' });
    }
    const id = escapeIdentifier(name);
    // Statements that are sent together are one transaction, so no crash leaves the role without its mark.
    if (!role) await pool.query(`CREATE ROLE ${id}; COMMENT ON ROLE ${id} IS ${escapeLiteral(markOf(metadata))}`);
    await pool.query(`ALTER ROLE ${id} LOGIN CONNECTION LIMIT ${connections} PASSWORD ${escapeLiteral(password)}`);
    if (!database) {
      await pool.query(`CREATE DATABASE ${id} OWNER ${id}`);
      created.inc();
    }
    await pool.query(`REVOKE ALL ON DATABASE ${id} FROM PUBLIC`);
    ctx.setStatus({ name, connections });

    const clients = await clientsOf(metadata, ctx);
    if (clients) ctx.setCondition({ type: 'InUse', status: true, reason: 'HasClients', message: clients });
    else ctx.removeCondition('InUse');
  },

  async finalize({ metadata }, ctx) {
    if (ctx.orphaning) return;
    const clients = await clientsOf(metadata, ctx);
    if (clients) return ctx.wait('InUse', `these Deployments still use it: ${clients}`);
    const { pool } = ctx.setup;
    // An earlier run may have dropped one and crashed before the finalizer was removed.
    const { role, database } = await lookUp(pool, metadata);
    const id = escapeIdentifier(nameOf(metadata));
    if (database === 'ours') await pool.query(`DROP DATABASE ${id} WITH (FORCE)`);
    if (role === 'ours') await pool.query(`DROP ROLE ${id}`);
  },
});
