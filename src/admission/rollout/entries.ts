/**
 * A `Fail` webhook has two entries in the manifests. Its own matches nothing, and the interim one matches its requests
 * with `Ignore`. Replicas put it in force by adding fields that the manifests leave out: a match to the first, and a
 * false condition to the second. So an apply neither conflicts with that nor undoes it, and can still remove both.
 */
import { hash } from 'node:crypto';
import type { KubeObject } from '../../api/types.js';
import { commonMatch, type Condition, type Match } from '../matching/match.js';
import { interimName } from '../names.js';
import type { Limits } from './census.js';

/** A digest of each match that replicas have written, by the entry's name. The API server may store it in another form. */
const IN_FORCE_ANNOTATION = 'troupe.dev/in-force';
const WRITTEN = 'troupe.dev/in-force-';
const SUPERSEDED: Condition = { name: 'troupe.dev/superseded', expression: 'false' };

export interface Entry extends Partial<Match> {
  name: string;
  failurePolicy?: string;
  clientConfig: { caBundle?: string; url?: string; service?: { path?: string } };
}

export interface Configuration extends KubeObject {
  webhooks?: Entry[];
}

export interface Revision {
  webhooks: Entry[];
  annotations: Record<string, string>;
  /** For the log. */
  news: string[];
  /** The entries that are left to their interim ones. */
  waiting: string[];
}

function pathOf({ clientConfig: { url, service } }: Entry): string {
  return /\/[^/]+\/[^/]+$/.exec(url ?? service?.path ?? '')?.[0] ?? '';
}

function withConditions(entry: Entry, isKept: (it: Condition) => boolean, added: Condition[] = []): Entry {
  const { matchConditions: present = [], ...rest } = entry;
  const matchConditions = [...present.filter(isKept), ...added];
  return matchConditions.length ? { ...rest, matchConditions } : rest;
}

const isDeclared = ({ name }: Condition): boolean => !name.startsWith(WRITTEN);

function matching(entry: Entry, match: Match | undefined): Entry {
  const { rules, ...bare } = { ...entry, namespaceSelector: {}, objectSelector: {} };
  const { matchConditions = [], ...fields } = match ?? {};
  const expressions = [...new Set(matchConditions.map(({ expression }) => expression))];
  const written = expressions.map((expression, index) => ({ name: `${WRITTEN}${index}`, expression }));
  return withConditions({ ...bare, ...fields }, isDeclared, written);
}

const digestOf = (match: Match): string => hash('sha256', JSON.stringify(match)).slice(0, 12);

/** The configuration with each `Fail` webhook in force for the requests that every replica can serve. */
export function revisedEntries(
  configuration: Configuration,
  limits: Limits,
  isTrusted: (entry: Entry) => boolean,
): Revision {
  const { [IN_FORCE_ANNOTATION]: text = '{}', ...others } = configuration.metadata.annotations ?? {};
  const before = JSON.parse(text) as Record<string, string>;
  const after: Record<string, string> = {};
  const entries = new Map((configuration.webhooks ?? []).map((entry) => [entry.name, entry]));
  const news: string[] = [];
  const waiting: string[] = [];
  for (const entry of configuration.webhooks ?? []) {
    const { name } = entry;
    const interim = entries.get(interimName(name));
    if (!interim) {
      // The manifests have taken the entry over, and an apply does not remove what it never had.
      if (before[name]) entries.set(name, withConditions(entry, isDeclared));
      continue;
    }
    const wasInForce = Boolean(entry.rules?.length);
    const isDue = !limits.hasStranger && (wasInForce || (limits.mayAdd && isTrusted(entry)));
    const match = isDue ? commonMatch(limits.offers.map(({ webhooks }) => webhooks[pathOf(entry)])) : undefined;
    if (match) after[name] = digestOf(match);
    else waiting.push(name);
    if (Boolean(match) !== wasInForce)
      news.push(match ? `${name} is in force` : `${name} is out of force, since some replica may not serve it`);
    if (Boolean(match) !== wasInForce || after[name] !== before[name]) entries.set(name, matching(entry, match));
    entries.set(
      interim.name,
      withConditions(interim, (it) => it.name !== SUPERSEDED.name, match ? [SUPERSEDED] : []),
    );
  }
  const annotations = Object.keys(after).length ? { ...others, [IN_FORCE_ANNOTATION]: JSON.stringify(after) } : others;
  return { webhooks: [...entries.values()], annotations, news, waiting };
}

/** For a replica with no listener under manifests that have no interim entries. Applying those again undoes it. */
export function withoutFailing({ webhooks = [], metadata }: Configuration): Revision {
  const isLone = ({ name, failurePolicy }: Entry): boolean =>
    failurePolicy === 'Fail' && !webhooks.some((it) => it.name === interimName(name));
  return {
    webhooks: webhooks.map((entry) => (isLone(entry) ? { ...entry, failurePolicy: 'Ignore' } : entry)),
    annotations: metadata.annotations ?? {},
    news: webhooks.filter(isLone).map(({ name }) => `${name} is out of force, since this replica serves no webhooks`),
    waiting: [],
  };
}
