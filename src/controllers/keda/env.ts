import { ApiError, ConfigMap, Secret } from '../../index.js';
import type { Container } from './resources.js';
import { type DataSource, invalid, missing, type Problem, problemsIn, unsupported, type Value } from './values.js';

/** A source that may not be read blocks only a trigger that needs it, even if it is optional: it may well exist. */
function forbidden(error: unknown): { unreadable: Problem } {
  if (error instanceof ApiError && error.code === 403) return { unreadable: missing(error.message) };
  throw error;
}

/** Each variable can repeat the one before it twice, so a short list could otherwise fill the memory. */
const EXPANSION_LIMIT = 4 * 2 ** 20;

/**
 * Expands `$(NAME)` and `$$` in a variable's value, as the kubelet does. A reference for which `lookup` gives
 * `undefined` stays as it is written, and so does an unclosed one. What `lookup` gives is not expanded again.
 *
 * @example
 * ```ts
 * import { expandEnv } from 'kube-troupe/scaled-object';
 *
 * expandEnv('$(HOST):$(PORT)', (name) => (name === 'HOST' ? 'db' : undefined)); // 'db:$(PORT)'
 * ```
 * @category Resolving triggers
 */
export function expandEnv(text: string, lookup: (name: string) => string | undefined): string {
  // No reference ends after the last bracket, and looking for one from each `$(` there would take quadratic time.
  const end = text.lastIndexOf(')') + 1;
  const head = text
    .slice(0, end)
    .replace(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) => (name === undefined ? '$' : (lookup(name) ?? match)));
  return head + text.slice(end).replaceAll('$$', () => '$');
}

/** One container's variables. */
export class Environment {
  readonly variables = new Map<string, Value>();
  /** Required `envFrom` sources that are missing. Which names they would set is not known. */
  readonly #gaps: { prefix: string; problem: Problem }[] = [];
  readonly #skipped = new Set<string>();
  #expanded = 0;

  private constructor(private readonly where: string) {}

  /** `where` names the container in messages. */
  static async of(container: Container, data: DataSource, where: string): Promise<Environment> {
    const env = new Environment(where);
    for (const source of container.envFrom ?? []) await env.#addAll(source, data);
    for (const variable of container.env ?? []) await env.#add(variable, data);
    return env;
  }

  get problems(): Problem[] {
    return [...this.#gaps.map(({ problem }) => problem), ...problemsIn(this.variables.values())];
  }

  /** A variable that a trigger cannot do without. */
  need(name: string): Value {
    if (this.#skipped.has(name) && !this.variables.has(name)) {
      return missing(`variable ${name} of ${this.where} is known only inside a Pod`);
    }
    return this.#find(name) ?? missing(`${this.where} has no variable ${name}`);
  }

  #find(name: string): Value | undefined {
    if (this.variables.has(name) || this.#skipped.has(name)) return this.variables.get(name);
    const messages = this.#gaps.filter(({ prefix }) => name.startsWith(prefix)).map(({ problem }) => problem.message);
    return messages.length ? missing(messages.join('; ')) : undefined;
  }

  async #addAll(source: NonNullable<Container['envFrom']>[number], data: DataSource): Promise<void> {
    const { prefix = '', configMapRef, secretRef } = source;
    const ref = configMapRef ?? secretRef;
    if (!ref) return;
    const found = await data.all(configMapRef ? ConfigMap : Secret, ref.name).catch(forbidden);
    if ('unreadable' in found) {
      // It may set any name with its prefix, over what came before it.
      for (const name of this.variables.keys()) if (name.startsWith(prefix)) this.variables.set(name, found.unreadable);
      this.#gaps.push({ prefix, problem: found.unreadable });
    } else if (found instanceof Map) for (const [key, value] of found) this.variables.set(prefix + key, value);
    else if (!ref.optional) this.#gaps.push({ prefix, problem: found });
  }

  async #add({ name, value, valueFrom = {} }: NonNullable<Container['env']>[number], data: DataSource): Promise<void> {
    const [source] = Object.keys(valueFrom);
    const ref = valueFrom.configMapKeyRef ?? valueFrom.secretKeyRef;
    if (value || !source) {
      this.variables.set(name, this.#expand(name, value ?? ''));
    } else if (ref) {
      const found = await data.one(valueFrom.configMapKeyRef ? ConfigMap : Secret, ref).catch(forbidden);
      if (typeof found === 'object' && 'unreadable' in found) this.variables.set(name, found.unreadable);
      else if (typeof found === 'string' || !ref.optional) this.variables.set(name, found);
    } else if (source === 'fieldRef' || source === 'resourceFieldRef') {
      this.#skipped.add(name);
    } else {
      this.variables.set(name, unsupported(`${source}, in variable ${name} of ${this.where},`));
    }
  }

  #expand(name: string, text: string): Value {
    let problem: Problem | undefined;
    const expanded = expandEnv(text, (reference) => {
      const value = problem ?? this.#find(reference);
      if (typeof value === 'object') problem = value;
      else if (value && (this.#expanded += value.length) > EXPANSION_LIMIT) {
        problem = invalid(`the references in ${this.where} expand to more than 4 MiB, at variable ${name}`);
      } else return value;
      return undefined;
    });
    return problem ?? expanded;
  }
}
