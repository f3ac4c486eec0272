// Writes the manual's page of reasons from src/reasons. With --check, it only tells whether that page is stale.
import { readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { reasonSubjects } from '../dist/internals.js';

const { values } = parseArgs({
  options: { check: { type: 'boolean' }, page: { type: 'string', default: 'docs/reference/reasons.md' } },
});

const OPENING = `# Reasons

<!-- "npm run generate" writes this page from src/reasons. Make your changes there. -->

A _reason_ is one word that says why an object is in its state. You meet it in the object's conditions and Events, in the replicas' logs, and in \`troupe status\`. This page has every reason that Troupe or a built-in controller gives. \`troupe describe\` and the dashboard show the same advice for an object that is not ready.

A controller can also choose reasons of its own, with \`ctx.wait\`, a \`TerminalError\`, a condition or the name of a chart's state. Such a reason means what its author meant, even if this page has one of the same name, so Troupe gives no advice for it.

A _run_ is one call of the controller for one object. Each entry begins with where you see the reason:

| Seen as     | Means                                                             |
| ----------- | ----------------------------------------------------------------- |
| \`waiting\`   | the object waits for something, and runs again when that changes  |
| \`Stalled\`   | it is \`waiting\`, with the condition \`Stalled\` and a Warning Event |
| \`backoff\`   | its run failed, and Troupe tries again after a pause              |
| \`pending\`   | its next run has not begun                                        |
| a condition | only its status has the reason                                    |

[Statecharts](../internals/statecharts.md) has the other states, and [Stuck objects](../guides/stuck-objects.md) shows how to find an object's reason.`;

const PLACES = { stalled: '`Stalled`', event: 'a Warning Event', notice: 'a Normal Event', condition: 'a condition' };

/** The first reason of a name has that name as its anchor. A controller's of the same name says whose it is. */
function headingOf(reason, subject) {
  const first = reasonSubjects.find(({ reasons }) => reason in reasons);
  return first === subject ? `### ${reason}` : `### ${reason} (${subject.title})`;
}

function sectionOf(subject) {
  const entries = Object.entries(subject.reasons).flatMap(([reason, { seen, meaning, remedy }]) => [
    headingOf(reason, subject),
    `Seen as ${seen.map((place) => PLACES[place] ?? `\`${place}\``).join(' or ')}. ${meaning}`,
    `**What to do:** ${remedy}`,
  ]);
  return [`## ${subject.title}`, subject.about, ...entries];
}

const page = `${[OPENING, ...reasonSubjects.flatMap(sectionOf)].join('\n\n')}\n`;
if (!values.check) writeFileSync(values.page, page);
else if (readFileSync(values.page, 'utf8') !== page) {
  console.error(`${values.page} is stale; run "npm run generate"`);
  process.exitCode = 1;
}
