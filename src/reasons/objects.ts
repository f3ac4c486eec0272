import type { Subject } from './entry.js';

export const reads: Subject = {
  title: 'Reading other objects',
  about: 'A read that fails never looks like an absence. See [Reading](../guides/reading.md).',
  reasons: {
    NotWatched: {
      seen: ['stalled'],
      meaning:
        'The run read something that the replica does not watch. No declaration of the controller covers the read, or it lies outside `--watch-namespaces`.',
      remedy:
        'Read with the selection that the controller declares, or add to `reads` what the read needs. For another namespace, add that to `--watch-namespaces`.',
    },
    InvalidDependency: {
      seen: ['stalled', 'event'],
      meaning:
        'An object that the run read fails its schema. A `get` of it throws, and a list leaves it out. Such a run deletes nothing.',
      remedy: 'Mend the object that the message names. This object then runs again by itself.',
    },
    IndexFailed: {
      seen: ['stalled', 'event'],
      meaning: 'An index function threw for some object, so a list left that object out. Such a run deletes nothing.',
      remedy: 'Mend the object that the message names, or the function.',
    },
    KindMissing: {
      seen: ['stalled'],
      meaning: 'The run needs a kind that the API server does not have.',
      remedy: "Check the kind's name and version, or install its CRD. Troupe notices by itself when it is there.",
    },
    KindUnavailable: {
      seen: ['stalled'],
      meaning: 'The run needs a kind that the API server cannot list. Other kinds are not affected.',
      remedy: "Mend that kind's conversion webhook or aggregated API. Troupe keeps trying to list it.",
    },
  },
};

export const children: Subject = {
  title: 'Children, and other objects that a run changes',
  about:
    'A child is an object that a controller makes for one of its own. See [Children](../guides/children.md) and [Changing other objects](../guides/changing-other-objects.md).',
  reasons: {
    UnnamedChildren: {
      seen: ['stalled'],
      meaning:
        'The run succeeded, but left a child or an outside thing that it neither named nor pruned. Troupe cannot tell which was meant, and deletes nothing.',
      remedy:
        'Return `ctx.wait` if the work is not done, call `ctx.keep` for a child that must stay, or call `ctx.prune()` to delete it. A child that holds data goes only if you pass its kind to `ctx.prune`. Keep a kind in `owns` or `clusters.owns` until its children have gone.',
    },
    Clash: {
      seen: ['stalled', 'event'],
      meaning:
        "What the run wants to make exists already and may be someone else's, so Troupe leaves it alone. That can be a child, an outside thing, or the Secret for a thing's values.",
      remedy:
        'Choose another name or id, or remove what is in the way. To take it over, the controller must pass `adopt: true`, and an outside thing also needs the annotation `adopt.troupe.dev/NAME`.',
    },
    ChildTerminating: {
      seen: ['waiting'],
      meaning: 'A child that the run wants is being deleted. Troupe makes it again when it has gone.',
      remedy: "Wait. If it lasts, look at the child's finalizers.",
    },
    NamespaceTerminating: {
      seen: ['waiting'],
      meaning: 'A child cannot be made, because its namespace is being deleted. Troupe keeps trying.',
      remedy: 'Take that namespace out of the spec, or make it again once it has gone.',
    },
    DisruptionBudget: {
      seen: ['waiting'],
      meaning: 'A PodDisruptionBudget does not allow `ctx.evict` just now. Troupe tries again in 10 s.',
      remedy: 'Wait. If it lasts, look at the budget in the message, and at why too few of its Pods are ready.',
    },
    WorkloadPaused: {
      seen: ['waiting', 'event'],
      meaning: 'A Deployment needs a restart, but its rollout is paused.',
      remedy: 'Run `kubectl rollout resume` for that Deployment.',
    },
    RestartOnDelete: {
      seen: ['event'],
      meaning:
        "Troupe has changed a workload's template to restart it. Its update strategy is `OnDelete`, so its Pods stay as they are.",
      remedy: 'Delete its Pods when that suits you.',
    },
    RestartUnsupported: {
      seen: ['event'],
      meaning: 'A Pod needs a restart, but does not belong to a Deployment, a StatefulSet or a DaemonSet.',
      remedy: 'Replace the Pod yourself.',
    },
  },
};
