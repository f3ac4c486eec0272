import { Deployment, type Reader, StatefulSet, z } from '../../index.js';
import { Environment } from './env.js';
import { type PodTemplate, podTemplate, type ScaledObject } from './resources.js';
import { type DataSource, invalid, missing, type Problem, type Value } from './values.js';

type TargetRef = ScaledObject['spec']['scaleTargetRef'];

/** What is scaled: a pod template, and the environments of its containers. */
export class Target {
  readonly #environments = new Map<string | undefined, Promise<Environment>>();

  constructor(
    /** Such as `Deployment shop/web`. */
    readonly name: string,
    readonly template: PodTemplate,
    readonly data: DataSource,
    private readonly defaultContainer?: string,
  ) {}

  get hasContainers(): boolean {
    return Boolean(this.template.spec?.containers?.length);
  }

  async environment(containerName?: string): Promise<Environment | Problem> {
    if (!this.hasContainers) return Environment.of({}, this.data, `${this.name}, which has no containers,`);
    const wanted = containerName || this.defaultContainer;
    const container = this.template.spec?.containers?.find(({ name }) => !wanted || name === wanted);
    if (!container) return missing(`${this.name} has no container ${wanted}`);
    const { name } = container;
    const env =
      this.#environments.get(name) ?? Environment.of(container, this.data, `container ${name} of ${this.name}`);
    this.#environments.set(name, env);
    return env;
  }

  async variable(name: string, containerName?: string): Promise<Value> {
    const env = await this.environment(containerName);
    return env instanceof Environment ? env.need(name) : env;
  }
}

/** A kind that is found by discovery may hold anything. */
const workload = z.object({
  spec: z
    .object({
      template: z.looseObject({}).optional().catch(undefined).pipe(podTemplate.optional()),
      workloadRef: z.object({ apiVersion: z.string(), kind: z.string(), name: z.string() }).optional().catch(undefined),
    })
    .optional(),
});

export async function findTarget(
  reader: Reader,
  ref: TargetRef,
  data: DataSource,
  follow = true,
): Promise<Target | Problem> {
  const apiVersion = ref.apiVersion || 'apps/v1';
  const kindName = ref.kind || 'Deployment';
  const declared = [Deployment, StatefulSet].find((kind) => kind.apiVersion === apiVersion && kind.kind === kindName);
  const kind = declared ?? (await reader.discover(apiVersion, kindName));
  const name = `${kindName} ${data.namespace}/${ref.name}`;
  const object = ref.name && (await reader.get(kind, { name: ref.name, namespace: data.namespace }));
  if (!object) return missing(`${name} does not exist`);

  const parsed = workload.safeParse(object);
  const issue = parsed.error?.issues[0];
  if (issue) return invalid(`${name} has no usable pod template: ${issue.path.join('.')}: ${issue.message}`);
  const { template = {}, workloadRef } = parsed.data?.spec ?? {};
  if (follow && workloadRef && kind.group === 'argoproj.io' && kind.kind === 'Rollout') {
    return findTarget(reader, { ...ref, ...workloadRef }, data, false);
  }
  return new Target(name, template, data, ref.envSourceContainerName);
}
