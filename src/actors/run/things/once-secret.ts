import { type TerminalError, TroupeError } from '../../../api/errors.js';
import type { FullDriver } from '../../../api/external.js';
import {
  CONTROLLER_LABEL,
  ENSURED_ANNOTATION,
  OWNER_ANNOTATION,
  OWNER_LABEL,
  SECRET_OF_ANNOTATION,
} from '../../../api/identity.js';
import type { Kind } from '../../../api/kind.js';
import type { Secret } from '../../../api/kinds.js';
import type { KubeObject, Manifest } from '../../../api/types.js';
import { type Entry, titleOfEntry } from '../../external/record.js';
import type { RunReader } from '../../ports.js';
import type { Children } from '../children/children.js';

/** Which `create` gave the values. */
type Source = Pick<Entry, 'nonce'> & { id: string };

interface Needs {
  driver: Pick<FullDriver, 'name' | 'secret'>;
  /** Secrets, as the controller declares them. */
  kind: Kind;
  name: string;
  children: Pick<Children, 'apply' | 'ensure' | 'keep' | 'list' | 'checkFree'>;
  reader: Pick<RunReader, 'lookUp'>;
}

const markOn = ({ metadata }: KubeObject): string | undefined => metadata.annotations?.[SECRET_OF_ANNOTATION];

/** The merge patch after which the Secret is nobody's child, and as if a person had made it. */
export function settingFree({ metadata }: KubeObject): object {
  const annotations = { [ENSURED_ANNOTATION]: null, [SECRET_OF_ANNOTATION]: null, [OWNER_ANNOTATION]: null };
  const labels = { [OWNER_LABEL]: null, [CONTROLLER_LABEL]: null };
  return {
    metadata: { annotations, labels, ownerReferences: metadata.ownerReferences?.filter((it) => !it.controller) },
  };
}

/** The child Secret for the values that `create` gives only once. */
export class OnceSecret {
  constructor(private readonly needs: Needs) {
    needs.children.keep(needs.kind, { name: needs.name });
  }

  get name(): string {
    return this.needs.name;
  }

  checkUnclaimed(title: string, entries: readonly Entry[]): void {
    const other = entries.find((it) => it.secret === this.name && titleOfEntry(it) !== title);
    if (other) throw this.clash(`the values of ${titleOfEntry(other)}`);
  }

  /** Call before `create`, whose values would have nowhere to go, or would replace those of a thing that was left. */
  async checkFree(exists: (id: string) => Promise<boolean>): Promise<void> {
    const { driver, kind, name, children, reader } = this.needs;
    await children.checkFree(this.manifest({ id: '' }));
    const live = (await reader.lookUp(kind, { name }))?.object;
    if (!live) return;
    const [, maker, id] = /^(\S+) (.*) \S*$/s.exec(markOn(live) ?? '') ?? [];
    if (id === undefined) throw this.clash('another child of this object');
    if (maker === driver.name && !(await exists(id))) return;
    const message = `the Secret ${name} holds the only copy of the values of ${maker} ${id}, which a new ${driver.name} would replace. Adopt or delete that thing, or move the Secret away`;
    throw new TroupeError(message, { reason: 'Clash' });
  }

  async write(source: Source, values: Record<string, string>): Promise<void> {
    await this.needs.children.apply({ ...this.manifest(source), stringData: values } as Manifest);
  }

  /** Throws unless it holds the values of this thing. One that a person has made in its place counts. */
  async check(source: Source, title: string): Promise<void> {
    const { driver, kind, name, children, reader } = this.needs;
    const manifest = this.manifest(source);
    const mark = markOn(manifest as KubeObject)!;
    // A record that was lost, and made anew by `find`, has no nonce.
    const isOfSource = (it: KubeObject): boolean => Boolean(markOn(it)?.startsWith(mark));
    const isWhole = (it: KubeObject): boolean =>
      driver.secret!.every((key) => (it as Secret).data?.[key] !== undefined);
    const live = (await reader.lookUp(kind, { name }))?.object;
    if (live && isWhole(live) && markOn(live) === undefined) return;
    if (live && isWhole(live) && isOfSource(live)) return void (await children.ensure(manifest));
    const renamed = (await children.list(kind)).find(({ object }) => isOfSource(object) && isWhole(object));
    if (renamed && !live)
      return void (await children.apply({ ...manifest, data: (renamed.object as Secret).data } as Manifest));
    const message =
      `the service gave ${driver.secret!.join(', ')} of ${title} (${source.id}) only once, and the Secret ${name} does not hold that. ` +
      'Delete the thing in the service, and Troupe makes another. If you have the values, make that Secret anew with them';
    throw new TroupeError(message, { reason: 'SecretLost' });
  }

  private clash(what: string): TerminalError {
    const { driver, name } = this.needs;
    const message = `the Secret ${name} is in use for ${what}. Give each ${driver.name} a Secret of its own`;
    return new TroupeError(message, { reason: 'Clash' });
  }

  private manifest({ id, nonce = '' }: Source): Manifest {
    const { driver, kind, name } = this.needs;
    const annotations = { [ENSURED_ANNOTATION]: 'true', [SECRET_OF_ANNOTATION]: `${driver.name} ${id} ${nonce}` };
    const labels = kind.selection.selector?.matchLabels;
    return { apiVersion: 'v1', kind: 'Secret', metadata: { name, labels, annotations } };
  }
}
