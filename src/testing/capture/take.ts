/** Makes a capture of one actor, and names all that it lacks. */
import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../api/types.js';
import type { Description } from '../../bus/protocol.js';
import type { KubeClient } from '../../kube/client/client.js';
import { titleOf } from '../../kube/objects/paths.js';
import { isSecret } from '../../telemetry/redact.js';
import { Collector } from './collect.js';
import { CAPTURE, type Capture, type Gap, type Read } from './format.js';
import { StandIns } from './stand-ins.js';

const ALWAYS: Gap = { what: "the controller's options, its setup, its messages and the answers of subresources" };

const named = (names: string[]): string => [...new Set(names)].join(', ');

/** What the caller's rights in the home cluster cannot bring. */
function gapsIn({ status, reads, owns, things = [], omitted }: Description, { metadata }: KubeObject): Gap[] {
  const foreign = reads.filter(({ apiVersion }) => !apiVersion);
  const clusters = [...reads, ...owns].flatMap(({ cluster }) => cluster ?? []);
  const outside = [...things, ...foreign.filter(({ name }) => name)].map(({ kind, name }) => `${kind} ${name}`);
  const gaps: Gap[] = [];
  if ((status.generation ?? metadata.generation) !== metadata.generation)
    gaps.push({ what: `generation ${status.generation}, which the last run saw: the object has been edited since` });
  if (omitted.reads)
    gaps.push({ what: `${omitted.reads} further reads: a replica lists only ${reads.length}`, unlisted: true });
  if (omitted.owns)
    gaps.push({ what: `${omitted.owns} further children: a replica lists only ${owns.length}`, needs: 'objects' });
  if (clusters.length || foreign.some(({ name }) => !name))
    gaps.push({ what: `the member clusters${clusters.length ? `: ${named(clusters)}` : ''}`, needs: 'clusters' });
  if (outside.length) gaps.push({ what: `the things outside Kubernetes: ${named(outside)}`, needs: 'things' });
  if (things.length) gaps.push({ what: 'the spec and credentials that each thing was last given' });
  // Its children and status may be from an earlier run, which read more than the last one, or other values.
  if (status.state !== 'ready' || omitted.reads || omitted.owns)
    gaps.push({ what: 'other Secrets and former values that a run may have read: a copy of one is NOT replaced' });
  return gaps;
}

function secretGaps(standIns: StandIns, objects: KubeObject[], gaps: Gap[]): Gap[] {
  const holders = objects
    .map((it) => (isSecret(it) ? { ...it, data: undefined } : it))
    .filter((it) => !isDeepStrictEqual(standIns.value(it), it));
  const titles = named(holders.map((it) => titleOf(it, it.metadata)));
  return [
    objects.some(isSecret) && 'the values of Secrets: code that parses one, or makes one from others, may go otherwise',
    titles && `secret values or digests in ${titles}: they have stand-ins too`,
    standIns.guessed && 'digests that may be of a secret value: a replay may write them anew',
    gaps.some(({ read }) => read && isSecret(read)) &&
      'the values of Secrets that could not be read: a copy of one in another object is NOT replaced',
  ].flatMap((what) => (what ? { what } : []));
}

/** A selector may have been made from a secret value, like the labels that it selects. */
function withSelectorsReplaced(capture: Capture, standIns: StandIns): Capture {
  const replaced = (read: Read): Read => ({ ...read, selector: read.selector && standIns.selector(read.selector) });
  const notCaptured = capture.notCaptured.map((gap): Gap => {
    const { what, read } = gap;
    if (!read?.selector) return gap;
    return { ...gap, what: what.replaceAll(read.selector, standIns.selector(read.selector)), read: replaced(read) };
  });
  return { ...capture, notCaptured, reads: capture.reads.map(replaced) };
}

export async function takeCapture(client: KubeClient, description: Description): Promise<Capture> {
  const { controller, state, reason, message } = description.status;
  const time = new Date().toISOString();
  const { object, objects, kinds, reads, gaps } = await new Collector(client).collect(description);
  const all = [object, ...objects];
  const asked = [...reads, ...gaps.flatMap(({ read }) => read ?? [])];
  const names = asked.flatMap(({ name }) => name ?? []);
  const standIns = isSecret(object) || asked.some(isSecret) ? new StandIns(all, names) : undefined;
  const ofSecrets = standIns ? secretGaps(standIns, all, gaps) : [];
  const [subject, ...others] = all.map((it) => standIns?.object(it) ?? it);
  const capture = {
    ...CAPTURE,
    controller,
    time,
    actor: { state, reason, message: standIns?.value(message) ?? message },
    notCaptured: [...gaps, ...gapsIn(description, object), ...ofSecrets, ALWAYS],
    object: subject!,
    objects: others,
    kinds,
    reads,
  };
  return standIns ? withSelectorsReplaced(capture, standIns) : capture;
}
