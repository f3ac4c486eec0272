/** The children that the garbage collector does not know of, when their owner goes. */
import { OWNER_ANNOTATION } from '../../api/identity.js';
import type { KubeObject } from '../../api/types.js';
import { labelOnlyOwner } from '../definition/ownership.js';
import type { Findings } from './findings.js';
import type { Found, Reader, Writer } from './ports.js';
import { removeAll } from './prune.js';

interface Needs {
  reader: Pick<Reader, 'children' | 'refresh'>;
  writer: Pick<Writer, 'delete' | 'merge'>;
  findings: Pick<Findings, 'fail'>;
}

const hasReference = ({ object }: Found): boolean =>
  Boolean(object.metadata.ownerReferences?.some((it) => it.controller));

/** The collector takes the finalizer `orphan` off at once, so its work is the lasting sign: a child with no link left. */
async function isOrphaning(owner: KubeObject | undefined, reader: Needs['reader']): Promise<boolean> {
  if (owner?.metadata.finalizers?.includes('orphan')) return true;
  const linked = reader.children().find(hasReference);
  if (linked) await reader.refresh(linked.kind, linked.object.metadata);
  return reader
    .children()
    .some((child) => !hasReference(child) && !child.object.metadata.annotations?.[OWNER_ANNOTATION]);
}

/** Deletes them, or after `--cascade=orphan` cuts their link, so that no later sweep finds them. */
export async function settleLeftovers(
  owner: KubeObject | undefined,
  { reader, writer, findings }: Needs,
): Promise<void> {
  const leftovers = reader.children().filter(({ object }) => labelOnlyOwner(object));
  if (!leftovers.length) return;
  if (!(await isOrphaning(owner, reader))) return removeAll(leftovers, writer, findings);
  const unlink = { metadata: { annotations: { [OWNER_ANNOTATION]: null } } };
  for (const { kind, object } of leftovers) {
    await writer.merge(kind, object, unlink).catch((error: unknown) => findings.fail(error));
  }
}
