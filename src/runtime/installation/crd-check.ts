import { explainCrdRefusal } from '../../api/resources/crd-rules.js';
import { hasCode, UsageError } from '../../api/errors.js';
import { CustomResourceDefinition } from '../../api/kinds.js';
import { APPLY, type KubeClient } from '../../kube/client/client.js';

type Crd = {
  kind: string;
  metadata: { name: string };
  spec: { names: { kind: string }; versions: { name: string }[] };
};

/** Only an API server can say whether a rule compiles, and what it may cost. This asks in dry runs. */
export async function checkCrds(client: Pick<KubeClient, 'patch'>, objects: readonly object[]): Promise<void> {
  const faults: string[] = [];
  for (const body of (objects as Crd[]).filter(({ kind }) => kind === CustomResourceDefinition.kind)) {
    const query = { dryRun: 'All', force: true, fieldManager: 'troupe-check' };
    const applied = client.patch(CustomResourceDefinition, body.metadata, body, { contentType: APPLY, query });
    await applied.catch((error: unknown) => {
      if (!hasCode(error, 422) || !error.causes.length) throw error;
      const lines = explainCrdRefusal(
        error.causes,
        body.spec.versions.map(({ name }) => name),
      );
      faults.push(...[...new Set(lines)].map((line) => `${body.spec.names.kind}: ${line}`));
    });
  }
  if (faults.length) throw new UsageError(['the API server refuses these definitions:', ...faults].join('\n  '));
}
