import { TerminalError } from '../../../api/errors.js';
import type { FullDriver } from '../../../api/external.js';
import { ENSURED_ANNOTATION } from '../../../api/identity.js';
import type { Kind } from '../../../api/kind.js';
import type { Secret } from '../../../api/kinds.js';
import type { KubeObject, Manifest } from '../../../api/types.js';
import type { RunReader } from '../../ports.js';
import type { Children } from '../children/children.js';

/** The kind and the id of the thing whose values a Secret holds. */
const SECRET_OF_ANNOTATION = 'troupe.dev/secret-of';

interface Needs {
  driver: Pick<FullDriver, 'name' | 'secret'>;
  /** Secrets, as the controller declares them. */
  kind: Kind;
  name: string;
  children: Pick<Children, 'apply' | 'ensure' | 'keep' | 'list' | 'checkFree'>;
  reader: Pick<RunReader, 'lookUp'>;
}

const markOn = ({ metadata }: KubeObject): string | undefined => metadata.annotations?.[SECRET_OF_ANNOTATION];

/** The child Secret for the values that `create` gives only once. */
export class OnceSecret {
  constructor(private readonly needs: Needs) {
    needs.children.keep(needs.kind, { name: needs.name });
  }

  /** Call before `create`, whose values would have nowhere to go. */
  checkFree(): Promise<void> {
    return this.needs.children.checkFree(this.manifest(''));
  }

  async write(id: string, values: Record<string, string>): Promise<void> {
    await this.needs.children.apply({ ...this.manifest(id), stringData: values } as Manifest);
  }

  /** Throws unless it holds the values of this thing. One that a person has made in its place counts. */
  async check(id: string, title: string): Promise<void> {
    const { driver, kind, name, children, reader } = this.needs;
    const mark = markOn(this.manifest(id) as KubeObject);
    const isWhole = (it: KubeObject): boolean =>
      driver.secret!.every((key) => (it as Secret).data?.[key] !== undefined);
    const live = (await reader.lookUp(kind, { name }))?.object;
    if (live && isWhole(live) && markOn(live) === undefined) return;
    if (live && isWhole(live) && markOn(live) === mark) return void (await children.ensure(this.manifest(id)));
    const renamed = (await children.list(kind)).find(({ object }) => markOn(object) === mark && isWhole(object));
    if (renamed && !live)
      return void (await children.apply({ ...this.manifest(id), data: (renamed.object as Secret).data } as Manifest));
    const message =
      `the service gave ${driver.secret!.join(', ')} of ${title} (${id}) only once, and the Secret ${name} does not hold that. ` +
      'Delete the thing in the service, and Troupe makes another. If you have the values, make that Secret anew with them';
    throw new TerminalError(message, { reason: 'SecretLost' });
  }

  private manifest(id: string): Manifest {
    const { driver, kind, name } = this.needs;
    const annotations = { [ENSURED_ANNOTATION]: 'true', [SECRET_OF_ANNOTATION]: `${driver.name} ${id}` };
    const labels = kind.selection.selector?.matchLabels;
    return { apiVersion: 'v1', kind: 'Secret', metadata: { name, labels, annotations } };
  }
}
