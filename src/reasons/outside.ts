import type { Subject } from './entry.js';

const FORGET = 'have Troupe forget the thing with the annotation in the message';

export const outside: Subject = {
  title: 'Things outside Kubernetes',
  about:
    'A thing is something in another service, such as a bucket, which a controller manages through a driver. To _forget_ a thing is to have Troupe drop it from its record, and delete nothing. Things can also give [`Clash`](#clash), [`Contested`](#contested), [`UnnamedChildren`](#unnamedchildren) and [`Vanished`](#vanished). See [Things outside Kubernetes](../guides/outside.md).',
  reasons: {
    AwaitingService: {
      seen: ['waiting'],
      meaning: 'The outside service is busy, or has asked for a pause. Troupe repeats the run when there is room.',
      remedy: 'Wait.',
    },
    Unobserved: {
      seen: ['waiting'],
      meaning: 'The outside service has not answered for this thing yet, so Troupe does not know its state.',
      remedy: 'Read the error in the message. Troupe keeps asking.',
    },
    PollFailed: {
      seen: ['condition', 'event'],
      meaning:
        'Troupe has failed at least twice in a row to observe a thing, and goes on with its last known state. The condition `Observed` is false, and `Ready` stays as it was.',
      remedy: 'Read the error in the message, and mend the service or the credentials.',
    },
    CreatePending: {
      seen: ['waiting'],
      meaning:
        'An earlier `create` gave no answer, and may have made the thing. Troupe waits for it to show before it tries again.',
      remedy: 'Wait.',
    },
    NotVisible: {
      seen: ['waiting'],
      meaning: 'The service does not show the thing yet. Many services lag for a while after a change.',
      remedy: 'Wait.',
    },
    Updating: {
      seen: ['waiting'],
      meaning: 'Troupe has sent an update, which the service does not show yet.',
      remedy: 'Wait.',
    },
    Deleting: {
      seen: ['waiting'],
      meaning: 'Troupe is deleting a thing, and does not know yet that it has gone.',
      remedy: 'Wait.',
    },
    CreateUnknown: {
      seen: ['stalled'],
      meaning:
        'A `create` was cut short, and the driver has neither `find` nor `id` to tell whether it made something. Troupe makes no second one.',
      remedy: `Look in the service, and adopt or delete what the call made. If nothing is there, ${FORGET}.`,
    },
    Duplicates: {
      seen: ['stalled'],
      meaning: "The driver's `find` gives more than one thing for the same key. Troupe deletes none of them.",
      remedy: 'Delete all but one in the service.',
    },
    AdoptionRefused: {
      seen: ['stalled'],
      meaning: 'The object has an annotation that asks to adopt a thing, and the controller does not allow that.',
      remedy: 'Remove the annotation. To allow adoption, the controller must pass `adopt: true` to `ctx.manage`.',
    },
    Missing: {
      seen: ['stalled'],
      meaning:
        'A thing that was adopted, or is to be, does not exist. Or Troupe has made a thing, and `observe` has never found it.',
      remedy: `Correct the id in the annotation \`adopt.troupe.dev/NAME\`. For a thing that never showed, check the driver's \`observe\`, or ${FORGET}.`,
    },
    Immutable: {
      seen: ['stalled'],
      meaning: 'The thing would have to change, and cannot. Its id would be another, or its driver has no `update`.',
      remedy: 'Undo the edit, or the change that someone made in the service.',
    },
    SecretLost: {
      seen: ['stalled'],
      meaning: 'The service gave a value only once, when it made the thing, and that value is not in its Secret.',
      remedy: 'Delete the thing in the service, so that Troupe makes a new one. Or make the Secret by hand.',
    },
    CredentialsMissing: {
      seen: ['waiting'],
      meaning: 'The Secret with the credentials for a thing does not exist.',
      remedy:
        'Make that Secret. To let a deletion finish and leave the thing behind, annotate the object with `troupe.dev/keep=true`.',
    },
    CredentialsChanged: {
      seen: ['stalled'],
      meaning:
        'The thing is not found with credentials that have never seen it. They may be of another account, so Troupe does not believe that it has gone.',
      remedy: `Go back to the earlier credentials. If the thing has gone, or may be left behind, ${FORGET}.`,
    },
    InvalidRecord: {
      seen: ['stalled'],
      meaning:
        "The annotation in which Troupe records the object's outside things, or its member clusters, is damaged.",
      remedy: 'Put the annotation back as it was, for example from a backup.',
    },
  },
};

export const clusters: Subject = {
  title: 'Member clusters',
  about:
    'A member cluster is another cluster in which a controller reads and writes. See [Several clusters](../guides/clusters.md) and [Joining clusters](../guides/joining-clusters.md).',
  reasons: {
    AwaitingCluster: {
      seen: ['waiting'],
      meaning:
        "A member cluster is slow to answer. Or it has no fence, so this replica waits for the Lease of the object's last replica to run out.",
      remedy: 'Wait.',
    },
    ClusterUnreachable: {
      seen: ['waiting'],
      meaning:
        'A member cluster does not answer, or does not accept the credentials. The run deletes nothing anywhere.',
      remedy:
        'Mend the cluster or the way to it, or run `troupe join` again if its token has expired. If it has gone for good, run `troupe leave`.',
    },
    ClusterRefused: {
      seen: ['waiting'],
      meaning: "Troupe does not accept a member cluster's Secret, or the cluster that it leads to.",
      remedy: 'Follow the message, which says what is wrong.',
    },
    ClusterMissing: {
      seen: ['waiting'],
      meaning: 'No member cluster has the name that the code gave.',
      remedy: 'Register the cluster with `troupe join`, or correct the name.',
    },
    ChildrenLeft: {
      seen: ['event'],
      meaning:
        'The object is being deleted, and has children in a member cluster that is no longer registered. Those children stay.',
      remedy: 'Delete them in that cluster yourself, if it still exists.',
    },
  },
};
