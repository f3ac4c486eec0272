import type { Subject } from './entry.js';

export const apiServer: Subject = {
  title: 'Refusals by the API server',
  about:
    "When the API server refuses a request, the run fails with the server's own reason and message, and Troupe tries again later. The server can also give [`Invalid`](#invalid), [`Conflict`](#conflict) and [`Timeout`](#timeout), and an admission webhook can give any reason that it likes.",
  isPassedOn: true,
  reasons: {
    Forbidden: {
      seen: ['backoff', 'stalled'],
      meaning:
        'The API server does not allow a request of the run. The replica lacks a right, or a quota or an admission rule refuses the write.',
      remedy:
        'Read the message. If a right is missing, declare the kind in the controller or add to its `rules`, and apply the output of `troupe manifests` again.',
    },
    Unauthorized: {
      seen: ['backoff'],
      meaning: "The API server does not accept the replica's credentials.",
      remedy: "Check that the replica's ServiceAccount still exists, or renew the credentials in its kubeconfig.",
    },
    NotFound: {
      seen: ['backoff'],
      meaning: 'A request named something that does not exist, such as the namespace for a new object.',
      remedy: 'Make what the message names, or correct its name.',
    },
    AlreadyExists: {
      seen: ['backoff'],
      meaning: 'The run called `ctx.create` for an object that exists.',
      remedy: 'A run can be repeated at any time. So look for the object first, or use `ctx.ensure` or `ctx.apply`.',
    },
    TooManyRequests: {
      seen: ['backoff'],
      meaning: 'The API server is turning requests away, because it is overloaded or still starting.',
      remedy: "Wait. If it lasts, look at the API server's load, and at its priority and fairness settings.",
    },
    InternalError: {
      seen: ['backoff'],
      meaning: 'The API server failed to handle a request. A common cause is a webhook that does not answer.',
      remedy: "Mend the webhook if the message names one. Otherwise read the API server's log.",
    },
    ServiceUnavailable: {
      seen: ['backoff'],
      meaning: 'The API server, or an aggregated API behind it, cannot serve the request just now.',
      remedy: 'Wait. If it lasts, run `kubectl get apiservices`, and mend the one that is not available.',
    },
    ServerTimeout: {
      seen: ['backoff'],
      meaning: 'The API server could not finish a request in good time.',
      remedy: 'Wait. If it lasts, look at the health of the API server and of etcd.',
    },
    StorageReadError: {
      seen: ['backoff'],
      meaning: 'The API server cannot decrypt or decode an object that etcd holds.',
      remedy: "Give the message to the cluster's administrator, who has to repair or remove that object.",
    },
    Expired: {
      seen: ['backoff'],
      meaning: 'A request referred to a version of the data that the API server no longer keeps.',
      remedy: 'Wait for the next try.',
    },
    Gone: {
      seen: ['backoff'],
      meaning: 'The API server no longer has what a request asked for.',
      remedy: 'Wait for the next try. If it lasts, check that the cluster still serves that version of the kind.',
    },
    BadRequest: {
      seen: ['backoff'],
      meaning: 'An admission webhook denied a write as a bad request.',
      remedy: 'Correct what the message names, in the object or in the code.',
    },
    RequestEntityTooLarge: {
      seen: ['backoff'],
      meaning: 'An admission policy or webhook denied a write as too large.',
      remedy: 'Make the object that the message names smaller.',
    },
    MethodNotAllowed: {
      seen: ['backoff'],
      meaning: 'The API server does not support this verb for this resource.',
      remedy: 'Use a call that the resource supports. For `defineSubresource`, check its `verb`.',
    },
    UnsupportedMediaType: {
      seen: ['backoff'],
      meaning: 'The API server does not take this type of patch for this kind.',
      remedy: 'Use another type of patch. A strategic patch works only for built-in kinds.',
    },
    NotAcceptable: {
      seen: ['backoff'],
      meaning: 'The API server cannot answer in the format that was asked for.',
      remedy: 'Check that the resource, or the aggregated API that serves it, can answer in JSON.',
    },
  },
};
