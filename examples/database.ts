/**
 * Gives each Database a PostgreSQL database, with a role of the same name and its password in a Secret. Both go when the
 * object is deleted and no Deployment uses it, and both stay after `kubectl delete --cascade=orphan`. A role or a
 * database that someone else made is never touched. The administrator's password comes from PGPASSWORD.
 *
 *   npm install pg
 *   troupe run --controllers examples/database.ts --database-server postgres://admin@db.example.com/postgres
 */
import { randomBytes } from 'node:crypto';
import type { ContextOf, CreateCall, ObjectRef } from 'kube-troupe';
import {
  defineController,
  defineExternal,
  defineResource,
  Deployment,
  legalName,
  Secret,
  TerminalError,
  z,
} from 'kube-troupe';
import { escapeIdentifier as quoted, escapeLiteral, Pool } from 'pg';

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

const nameOf = ({ namespace, name }: ObjectRef): string => legalName(`${namespace}.${name}`);
const markOf = ({ namespace, name }: ObjectRef): string => `Database ${namespace}/${name}`;
const MARKED = "shobj_description(pg_roles.oid, 'pg_authid') = $1";
const rows = async (pool: Pool, query: string, ...values: string[]) => (await pool.query(query, values)).rows;

const login = z.object({ connections: z.int(), password: z.string() });
const loginOf = ({ connections, password }: z.output<typeof login>): string =>
  `LOGIN CONNECTION LIMIT ${connections} PASSWORD ${escapeLiteral(password)}`;

export const PgRole = defineExternal({
  name: 'role',
  spec: login,
  grace: 2000,
  id: (_, { owner }) => nameOf(owner),
  // Statements that are sent together are one transaction, so no crash leaves the role without its mark.
  async create(spec, { id, owner, setup }: CreateCall<Pool>) {
    const mark = escapeLiteral(markOf(owner));
    await setup.query(`CREATE ROLE ${quoted(id)} ${loginOf(spec)}; COMMENT ON ROLE ${quoted(id)} IS ${mark}`);
  },
  find: async (_, { owner, setup }) =>
    (await rows(setup, `SELECT rolname FROM pg_roles WHERE ${MARKED}`, markOf(owner))).map((it) => it.rolname),
  observe: async (id, { setup }) =>
    (await rows(setup, 'SELECT rolconnlimit AS connections FROM pg_roles WHERE rolname = $1', id))[0],
  // PostgreSQL does not show the password. Troupe sends an update when that changes all the same.
  matches: (spec, state) => spec.connections === state.connections,
  update: (id, spec, { setup }) => setup.query(`ALTER ROLE ${quoted(id)} ${loginOf(spec)}`),
  delete: (id, { setup }) => setup.query(`DROP ROLE IF EXISTS ${quoted(id)}`),
});

const OWNED = `SELECT datname FROM pg_database JOIN pg_roles ON datdba = pg_roles.oid AND datname = rolname WHERE ${MARKED}`;
const OPEN = "SELECT has_database_privilege('public', oid, 'CONNECT') AS open FROM pg_database WHERE datname = $1";
const close = (id: string, pool: Pool) => pool.query(`REVOKE ALL ON DATABASE ${quoted(id)} FROM PUBLIC`);

export const PgDatabase = defineExternal({
  name: 'database',
  spec: z.object({ open: z.literal(false) }),
  grace: 2000,
  id: (_, { owner }) => nameOf(owner),
  async create(_, { id, setup }: CreateCall<Pool>) {
    await setup.query(`CREATE DATABASE ${quoted(id)} OWNER ${quoted(id)}`).then(() => close(id, setup));
  },
  find: async (_, { owner, setup }) => (await rows(setup, OWNED, markOf(owner))).map((it) => it.datname),
  observe: async (id, { setup }) => (await rows(setup, OPEN, id))[0],
  update: (id, _, { setup }) => close(id, setup),
  delete: (id, { setup }) => setup.query(`DROP DATABASE IF EXISTS ${quoted(id)} WITH (FORCE)`),
});

const declared = { for: Database, reads: [Clients], owns: [Secret, PgRole, PgDatabase] };

async function clientsOf({ namespace, name }: ObjectRef, ctx: Pick<ContextOf<typeof declared>, 'list'>) {
  return (await ctx.list(Clients, { namespace, indexKey: name })).map(({ metadata }) => metadata.name).join(', ');
}

export default defineController({
  name: 'database',
  ...declared,
  options: z.object({
    server: z.url({ protocol: /^postgres(ql)?$/ }).describe("PostgreSQL, as an administrator's URL"),
  }),
  setup({ options, log }) {
    const pool = new Pool({
      connectionString: options.server,
      connectionTimeoutMillis: 5000,
      statement_timeout: 30_000,
    });
    return pool.on('error', ({ message }) => log.warn(`an idle connection broke: ${message}`));
  },
  teardown: (pool) => pool.end(),

  async sync({ metadata, spec: { connections } }, ctx) {
    // The password is stored before PostgreSQL hears of it, so no crash can lose it.
    const secret = await ctx.ensure({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: `${metadata.name}-password` },
      stringData: { password: randomBytes(24).toString('base64url') },
    });
    if (!secret.data?.password) throw new TerminalError(`Secret ${secret.metadata.name} has no password; delete it`);
    const password = Buffer.from(secret.data.password, 'base64').toString();
    await ctx.manage(PgRole, 'main', { connections, password });
    const { id } = await ctx.manage(PgDatabase, 'main', { open: false });
    ctx.setStatus({ name: id, connections });

    const clients = await clientsOf(metadata, ctx);
    if (clients) ctx.setCondition({ type: 'InUse', status: true, reason: 'HasClients', message: clients });
    else ctx.removeCondition('InUse');
  },

  // Once this has returned, Troupe drops the database and then the role.
  async finalize({ metadata }, ctx) {
    const clients = !ctx.orphaning && (await clientsOf(metadata, ctx));
    if (clients) return ctx.wait('InUse', `these Deployments still use it: ${clients}`);
  },
});
