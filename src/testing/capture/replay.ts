/** Gives `runOnce` a capture, and refuses the verdict of a run that has asked for more than the capture knows. */
import { isRegistration } from '../../actors/clusters/registry.js';
import type { Blueprint } from '../../actors/definition/blueprint.js';
import { formatRecord, parseRecord, recordKeyOf } from '../../actors/external/record.js';
import { readOf } from '../../actors/object/describe.js';
import type { ReadBy, Topic } from '../../actors/read/tracking.js';
import { UsageError } from '../../api/errors.js';
import { ownerIdOf } from '../../api/identity.js';
import { makeKind } from '../../api/kind.js';
import type { KubeObject } from '../../api/types.js';
import { formatRef } from '../../inspector/summary.js';
import { kindId } from '../../kube/cache/cache.js';
import { merged } from '../memory/documents.js';
import { arrange, type Arranged, withTimersNearer } from '../run-once/arrange.js';
import type { RunOptions } from '../run-once/report.js';
import { TEST_SEAL_KEY } from '../run-once/services.js';
import { readYamlFile } from '../yaml.js';
import { askedBy, type Capture, covers, type Gap, isCapture, parseCapture, readOfObject } from './format.js';

function captureIn(documents: unknown[]): Capture {
  if (documents.length === 1 && isCapture(documents[0])) return parseCapture(documents[0]);
  throw new Error('it must hold one document, as `troupe capture` writes it. Give other objects in `objects`');
}

export class Replay {
  readonly arranged: Arranged;
  private readonly capture: Capture;
  /** Before the run. */
  private readonly present: KubeObject[];

  constructor(
    private readonly blueprint: Blueprint,
    private readonly file: string | URL,
    private readonly given: RunOptions,
  ) {
    this.capture = readYamlFile(file, captureIn);
    const { controller, object, objects, kinds, time, notCaptured } = this.capture;
    if (controller !== blueprint.name && controller !== blueprint.identity)
      throw new UsageError(`${String(file)} is a capture of ${controller}, and not of ${blueprint.name}`);
    // Each timer has as long to go as it had then.
    const subject = this.resealed(withTimersNearer(object, Date.parse(time) - Date.now()));
    const options = { ...given, kinds: [...(given.kinds ?? []), ...kinds.map((it) => makeKind(it))] };
    this.arranged = arrange(blueprint, subject, options, objects);
    this.present = this.arranged.cluster.storage.everything();
    const lacking = notCaptured.find((gap) => !this.isMadeUpFor(gap));
    if (lacking) throw this.refusal(lacking.what, `Give that in runOnce's \`${lacking.needs}\``);
  }

  /** Throws if the run has taken something for absent that may have existed. */
  checkReads(topics: ReadonlyMap<Topic, ReadBy>): void {
    const { reads, notCaptured } = this.capture;
    const known = [...reads, ...this.present.map(readOfObject)];
    const unlisted = notCaptured.find((it) => it.unlisted);
    for (const [topic, by] of topics) {
      const { kind, cluster } = topic.source;
      if (cluster || isRegistration(kind)) {
        if (this.given.clusters) continue;
        throw this.refusal('the member clusters', "Give them in runOnce's `clusters`");
      }
      const read = askedBy(readOf(topic));
      if (known.some((it) => covers(it, read) && (read.name || !it.name))) continue;
      const gap = notCaptured.find((it) => it.read && covers(it.read, read)) ?? unlisted;
      // Mended code may make a child that the captured run never came to.
      if (!gap && by === 'runtime' && this.blueprint.owns.some((it) => kindId(it) === kindId(kind))) continue;
      const entry = `add ${JSON.stringify(read)} to the file's \`reads\``;
      const remedy = read.name
        ? `Give it in runOnce's \`objects\`, or if it was absent, ${entry}`
        : `Give those in runOnce's \`objects\`, and ${entry}`;
      throw this.refusal(gap?.read ? gap.what : `${formatRef(read)}: it is not among the captured reads`, remedy);
    }
  }

  private isMadeUpFor({ needs, read }: Gap): boolean {
    if (!needs) return true;
    return read ? this.present.some((it) => covers(read, readOfObject(it))) : this.given[needs] !== undefined;
  }

  /** The record of its things has the seal of its own group, which would make each of them a stranger's here. */
  private resealed(object: KubeObject): KubeObject {
    const { identity, for: kind } = this.blueprint;
    const key = recordKeyOf(identity);
    const text = object.metadata.annotations?.[key];
    if (text === undefined) return object;
    const ownerId = ownerIdOf(identity, kind, object.metadata);
    const { revision, things } = parseRecord(text, ownerId, undefined);
    // These digests have the group's key too, so that each spec and login would seem changed.
    const unkeyed = things.map((it) => ({ ...it, spec: it.spec && undefined, seenWith: undefined }));
    const record = formatRecord(ownerId, { revision, things: unkeyed }, TEST_SEAL_KEY);
    return merged(object, { metadata: { annotations: { [key]: record } } });
  }

  private refusal(what: string, remedy: string): UsageError {
    return new UsageError(`the run needs what ${String(this.file)} has not captured: ${what}. ${remedy}`);
  }
}
