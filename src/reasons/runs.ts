import type { Subject } from './entry.js';

export const runs: Subject = {
  title: 'Runs',
  about: 'Any object can show these. [Status](../guides/status.md) explains how a run ends.',
  reasons: {
    Synced: {
      seen: ['ready'],
      meaning: 'The last run succeeded, so the controller has acted on the present spec.',
      remedy: 'Nothing needs doing.',
    },
    Failed: {
      seen: ['backoff'],
      meaning: 'The run threw an error. Troupe tries again, and waits longer after each failure.',
      remedy: 'Read the message, and mend what it names. To try again at once, run `troupe poke` for the object.',
    },
    Timeout: {
      seen: ['backoff'],
      meaning:
        "The run took longer than the controller's `timeout`, or the API server did not finish a request in time. Troupe tries again.",
      remedy:
        'Read the message, and find the call that is slow. If the work is meant to take long, return `ctx.wait` until it is done, or raise `timeout`.',
    },
    Invalid: {
      seen: ['stalled', 'backoff'],
      meaning:
        'Something is not valid: the object fails its schema, or a write or a call of the run was refused as it stands. This is also the reason of a `TerminalError` that names no other.',
      remedy: 'Correct what the message names, in the object or in the code. An edit of the object starts a new run.',
    },
    Paused: {
      seen: ['waiting'],
      meaning: 'The object has the annotation `troupe.dev/paused=true`, so Troupe calls none of the code for it.',
      remedy: 'To let it go on, remove the annotation: `kubectl annotate KIND NAME troupe.dev/paused-`.',
    },
    Terminating: {
      seen: ['waiting'],
      meaning:
        "The object is being deleted, and this controller has finished with it. Someone else's finalizer still holds it.",
      remedy: 'Look at the controller that is responsible for the finalizer in the message.',
    },
    AwaitingShard: {
      seen: ['pending'],
      meaning:
        'This replica has taken the object over from one that did not hand it over. That one may still be running, so this one waits for its Lease to run out.',
      remedy:
        "Wait for one Lease duration, which is 10 s by default. A controller that declares `effects: 'kubernetes'` need not wait while the fence is proven.",
    },
    RunStillGoing: {
      seen: ['pending'],
      meaning:
        'The last run has ended, for example at its timeout, but one of its calls has not returned. An object never has two runs at once, so the next one waits.',
      remedy: 'Pass `ctx.signal` to whatever the controller calls, so that the call ends with its run.',
    },
    Restarting: {
      seen: ['restarting'],
      meaning: 'Troupe is rolling the workloads for which the run called `ctx.restart`.',
      remedy: 'Wait. If many workloads queue up, raise `--restarts-per-second`.',
    },
    Pending: {
      seen: ['condition'],
      meaning:
        "Several controllers write this object's status, and one of the others has not acted on the present spec yet. `Ready` waits for all of them.",
      remedy: 'Wait. If it lasts, run `troupe describe` for the controller that the message names.',
    },
    NotReady: {
      seen: ['waiting', 'stalled'],
      meaning: 'A controller set a condition that keeps the object from being `Ready`, and gave it no reason.',
      remedy: "Read the condition's message. In the code, pass a `reason` to `ctx.setCondition`.",
    },
    Unknown: {
      seen: ['condition'],
      meaning: 'The controller gave a reason that is empty, or that has no character which a condition allows.',
      remedy: 'Read the message. In the code, use one word of letters and digits as the reason.',
    },
    DryRun: {
      seen: ['waiting'],
      meaning:
        'In `troupe run --dry-run`, the run failed after Troupe had made up an outside thing that does not exist yet.',
      remedy: 'Nothing needs doing. What the rest of that run would change cannot be shown until the thing exists.',
    },
    Finalized: {
      seen: ['gone'],
      meaning: 'The object was deleted, and the controller has finished cleaning up after it.',
      remedy: 'Nothing needs doing.',
    },
    Filtered: {
      seen: ['released'],
      meaning: "The object no longer passes its controller's `filter`, so no replica looks after it.",
      remedy: 'Nothing needs doing if that was meant. Otherwise undo the change to the object, or change `filter`.',
    },
    Vanished: {
      seen: ['gone', 'event'],
      meaning:
        'In a status message: the object was deleted while the subscriber could not hear of it, at some time between `goneAfter` and `time`. In an Event: someone has deleted an outside thing of the object, and Troupe makes it again.',
      remedy:
        'The status message needs nothing. After the Event, find out who deleted the thing, and restore any data that it held.',
    },
  },
};

export const loops: Subject = {
  title: 'Runs that repeat or block',
  about: '[Stuck objects](../guides/stuck-objects.md) explains how Troupe notices these.',
  reasons: {
    Conflict: {
      seen: ['backoff'],
      meaning:
        "Someone else changed an object between the run's read and its write, so the run starts again. That is routine now and then. From the fifth such run in a row, it counts as a failure and shows in the status.",
      remedy: 'If it lasts, find the other writer, for example with `kubectl get -o yaml --show-managed-fields`.',
    },
    Contested: {
      seen: ['backoff', 'stalled'],
      meaning:
        'A write never settles. In Kubernetes, the same write was undone 8 times, each within 30 s, or 100 writes were each answered by a change within 1 s. For an outside thing, an `update` does not take effect.',
      remedy:
        'Stop one of the two writers, or make the code write the same value each time. If an outside service stores a field in another form than you sent it, give the driver `matches`.',
    },
    MessageLoop: {
      seen: ['backoff'],
      meaning:
        'Objects keep each other running with messages, and write nothing. Troupe pauses at every 100th message of such a chain, and loses none.',
      remedy: 'Change the code so that it sends a message only when it has news.',
    },
    HeldBack: {
      seen: ['stalled'],
      meaning:
        "The controller's code for this object blocked the event loop until two replicas had lost their Leases. Troupe calls none of the code for it any more.",
      remedy: 'Edit the object to give it one more try. Or mend the code, and then run the command in the message.',
    },
  },
};

export const mistakes: Subject = {
  title: "Mistakes in a controller's code",
  about: 'Troupe stops at these, where going on would hide the mistake or delete something.',
  reasons: {
    WaitNotReturned: {
      seen: ['stalled'],
      meaning: 'The code called `ctx.wait` and did not return its result. Troupe pruned nothing.',
      remedy: 'Put `return` before `ctx.wait`.',
    },
    NotAwaited: {
      seen: ['stalled'],
      meaning:
        'The code returned before one of its `ctx` calls had ended or begun, or never awaited one. Troupe prunes nothing meanwhile.',
      remedy:
        'Put `await` before the call that the message names, and before each async function that leads to it. `forEach` awaits nothing, so use `for … of` or `Promise.all`.',
    },
    InvalidResult: {
      seen: ['stalled'],
      meaning: 'The code returned `{ requeue }` or `{ requeueAfter }`, which Troupe does not act on.',
      remedy: 'Call `ctx.requeueAfter(ms)`, or return `ctx.wait`.',
    },
    InvalidStatus: {
      seen: ['stalled'],
      meaning: 'The CRD refused a field that the run gave to `ctx.setStatus`. Troupe stored only the conditions.',
      remedy:
        "Correct the field that the message names. If the status's schema has changed, apply the manifests again.",
    },
    StatusIgnored: {
      seen: ['stalled'],
      meaning: 'The run put a `status` into an ordinary write to another object, and the API server dropped it.',
      remedy: "Use `ctx.patchStatus`, and list that kind in the controller's `statuses`.",
    },
    UndeclaredChild: {
      seen: ['stalled'],
      meaning: 'A `ctx.create` or a patch would have made a child that no run names, so Troupe refused it.',
      remedy:
        'Use `ctx.ensure` or `ctx.apply`, with `adopt: true` for an object that exists. For an object that should only be deleted with yours, give an ownerReference without `controller: true`.',
    },
    FilterFailed: {
      seen: ['stalled'],
      meaning: "The controller's `filter` threw for this object, or is async. Troupe calls no other code for it.",
      remedy: 'Mend the object or the function. A `filter` must return true or false at once.',
    },
  },
};
