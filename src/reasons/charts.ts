import type { Subject } from './entry.js';

export const charts: Subject = {
  title: 'Charts',
  about:
    "A chart is a controller's statechart, whose state Troupe stores in the object's status. An object with a chart can also have the name of its state as its reason. See [Charts](../guides/charts.md) and [Changing a chart](../guides/changing-a-chart.md).",
  reasons: {
    SpecNotTaken: {
      seen: ['stalled'],
      meaning: 'Someone edited the spec, but the chart has come to rest and no state has taken that edit.',
      remedy:
        "Give the state a transition for `spec.changed`. If `sync` covers every edit, the line `on: { 'spec.changed': {} }` is enough. A chart in a top-level final state takes no edit, so restart it, or use `tags: 'ready'` for that state.",
    },
    UnknownState: {
      seen: ['stalled'],
      meaning:
        'The stored state does not fit the chart that this replica runs. The chart lacks that state, a key of its context was renamed, or a newer version stored it.',
      remedy:
        "Map the stored state in `migrate`, and raise the machine's `version`. During a rolling upgrade, wait until the object reaches a new replica.",
    },
    ChartStateLost: {
      seen: ['stalled'],
      meaning:
        'The chart has begun, but its stored state is missing, as after a restore that dropped the status. Troupe does not start it afresh, since that could repeat what was aborted.',
      remedy:
        'Put `status.chart` back from a backup. Or restart the chart, by removing the annotation `troupe.dev/chart-begun`.',
    },
    InvalidChart: {
      seen: ['stalled'],
      meaning: 'Someone has edited `status.chart`, and it is not well formed.',
      remedy:
        'Correct it. Or restart the chart, by removing `status.chart` and then the annotation `troupe.dev/chart-begun`.',
    },
    InvalidContext: {
      seen: ['stalled'],
      meaning: 'The chart wants to store a value that is too large, is not JSON, or holds a secret value.',
      remedy: 'Change the value that the message names, or the code that stores it.',
    },
    ChartError: {
      seen: ['stalled'],
      meaning:
        'A guard, an `assign` or a delay threw or was async, or the chart used a part of XState that cannot be stored.',
      remedy: "Read the message, and change the object's spec or the chart's code.",
    },
    TwoContents: {
      seen: ['stalled'],
      meaning:
        'In one state of the chart, the same child was applied with two different contents. Or one run called `ctx.applyFields` twice for an object, with different fields.',
      remedy:
        'Apply that child in one place only: in `sync`, or in one step. Give `ctx.applyFields` all the fields in one call.',
    },
    Loop: {
      seen: ['backoff'],
      meaning:
        'The chart took 100 transitions in one run, not counting events, and did not come to rest. Troupe waits twice as long before each further try.',
      remedy: 'Break the cycle through the state in the message, with a guard or with an `after`.',
    },
    ChartNotKept: {
      seen: ['backoff'],
      meaning: 'The CRD cannot hold `status.chart`. Troupe keeps trying.',
      remedy:
        'Apply the CRD from `troupe manifests`. A CRD of your own needs the status subresource, and `x-kubernetes-preserve-unknown-fields: true` on `status.chart`.',
    },
    EventBacklog: {
      seen: ['waiting'],
      meaning: 'Many events wait for the chart. Troupe takes them in batches, and lets other objects run in between.',
      remedy: 'Wait. If it lasts, find out who is sending so many.',
    },
  },
};

export const droppedEvents: Subject = {
  title: 'Events that a chart dropped',
  about:
    'People send events, such as an approval, to a chart. One that the chart cannot take at once is dropped, and never kept for later. See [Approvals](../guides/approvals.md).',
  reasons: {
    EventNotAccepted: {
      seen: ['event'],
      meaning: "The chart's present state has no transition for the event.",
      remedy:
        'Send it again when the chart is in a state that accepts it. `troupe describe` lists what it accepts now.',
    },
    EventForOtherSpec: {
      seen: ['event'],
      meaning: 'The event was for another generation of the object, or arrived together with an edit.',
      remedy:
        'Review the present spec, and send the event again for its generation. Declare an event with `forAnySpec` if it should hold for every spec.',
    },
    EventUnknown: {
      seen: ['event'],
      meaning: "The event's type is not in the controller's `events`.",
      remedy: 'Correct its spelling, or declare it.',
    },
    EventMalformed: {
      seen: ['event'],
      meaning: 'The event has a wrong or unknown field, has no type, or is not JSON.',
      remedy: 'Correct what the message names, and send it again.',
    },
    EventRepeated: {
      seen: ['event'],
      meaning: 'The event has the id of an annotation that came earlier.',
      remedy: 'Send it with a new id.',
    },
    EventFailed: {
      seen: ['event'],
      meaning: 'Taking the event made the chart throw, or would have made it store too much.',
      remedy: "Read the message. Change the event's fields or the chart's code, and send it again.",
    },
    EventsDropped: {
      seen: ['event'],
      meaning:
        'More than ten events were dropped together. The first ten have a Warning each, and this one stands for the rest.',
      remedy: 'Read the other Warnings. `status.chart.dropped` has the ids of the latest events that were dropped.',
    },
  },
};
