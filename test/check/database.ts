/** The database example, with a stand-in for PostgreSQL that knows the statements which it sends. */
import { defineController } from 'kube-troupe';
import database from '../../examples/database.js';

function postgres() {
  const roles = {};
  const databases = {};
  const statements = [
    [/^SELECT .* FROM pg_roles /, (_, [name]) => (name in roles ? [{ mark: roles[name].mark }] : [])],
    [/^SELECT .* FROM pg_database /, (_, [name]) => (name in databases ? [{ mark: roles[databases[name]].mark }] : [])],
    [/^CREATE ROLE "(.*?)"; COMMENT .* IS '(.*)'$/, ([, name, mark]) => add(roles, name, { mark })],
    [/^ALTER ROLE "(.*?)" .* LIMIT (\d+) /, ([, name, limit]) => void (roles[name].limit = limit)],
    [/^CREATE DATABASE "(.*?)" OWNER "(.*)"$/, ([, name, owner]) => add(databases, name, owner)],
    [/^REVOKE /, () => {}],
    [/^DROP DATABASE "(.*?)"/, ([, name]) => drop(databases, name)],
    [/^DROP ROLE "(.*)"$/, ([, name]) => drop(roles, name)],
  ];
  async function query(text, values) {
    const [pattern, run] = statements.find(([it]) => it.test(text));
    return { rows: run(pattern.exec(text), values) };
  }
  return { pool: { query }, created: { inc() {} }, held: { roles, databases } };
}

function add(all, name, value) {
  if (name in all) throw new Error(`${name} already exists`);
  all[name] = value;
}

function drop(all, name) {
  if (!(name in all)) throw new Error(`${name} does not exist`);
  delete all[name];
}

export default defineController({ ...database.spec, check: { setup: postgres, observe: ({ held }) => held } });
