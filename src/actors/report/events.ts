import { hash } from 'node:crypto';
import { messageOf } from '../../api/errors.js';
import type { KubeObject } from '../../api/types.js';
import type { Origin } from '../definition/origin.js';
import type { Notice, ReportWriter } from '../ports.js';
import { clip } from '../verdict.js';

const MAX_NOTE_BYTES = 1024;
const MAX_PER_RUN = 20;
const NONE: readonly string[] = [];

interface Needs {
  object: KubeObject;
  ownerId: string;
  origin: Origin;
  reports: Pick<ReportWriter, 'event'>;
  /** The Events of the last run, if there was one on this replica. */
  earlier: readonly string[] | undefined;
  /** The last owner sent these, though they may have expired since. */
  alreadySent: boolean;
}

/** Gives the Events' names. A name is a hash of the object and the content, so that no replica sends one twice. */
export async function sendEvents(notices: readonly Notice[], needs: Needs): Promise<readonly string[]> {
  const { object, ownerId, origin, reports, earlier, alreadySent } = needs;
  const names: string[] = [];
  // In a fixed order, so that every run picks the same ones.
  for (const given of notices.toSorted((a, b) => a.note.localeCompare(b.note)).slice(0, MAX_PER_RUN)) {
    const notice = { ...given, note: clip(origin.redactor.text(given.note), MAX_NOTE_BYTES) };
    const name = `troupe.${hash('sha256', JSON.stringify([ownerId, object.metadata.uid, notice])).slice(0, 32)}`;
    if (names.includes(name)) continue;
    try {
      if (!alreadySent && !earlier?.includes(name)) await reports.event(object, name, notice, earlier !== undefined);
      names.push(name);
    } catch (error) {
      // An Event is a courtesy, and cannot even be made in a namespace that is being deleted.
      origin.log.debug(`could not send the Event ${notice.reason}: ${messageOf(error)}`);
    }
  }
  return names.length ? names : NONE;
}
