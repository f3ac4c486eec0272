/** What each path of the webhook listener does with a request's JSON. */
import type { Attributes, Tracer } from '@opentelemetry/api';
import { z, type ZodType } from 'zod';
import { callFor, newOrigin } from '../../actors/definition/origin.js';
import { breathe } from '../../actors/time/breathe.js';
import { messageOf } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import type { KubeObject } from '../../api/types.js';
import { kindId } from '../../kube/cache/cache.js';
import { keyOf } from '../../kube/objects/paths.js';
import type { Log } from '../../telemetry/log.js';
import { Redactor } from '../../telemetry/redact.js';
import { serverTrace } from '../../telemetry/trace.js';
import { converterOf } from '../conversion.js';
import type { Hook } from '../hooks.js';
import { ruleOf } from '../matching/hook-match.js';
import type { Phase, Site } from '../names.js';
import { type AdmissionRequest, type Decision, requestSchema, responseOf, review } from '../review.js';
import { HttpError, type Route } from './listener.js';
import type { HookReads } from './reads.js';

const MEBIBYTE = 2 ** 20;
/** The API server takes objects of 3 MiB, and sends the new one with the old. */
const ADMISSION_LIMIT = 7 * MEBIBYTE;
/** It sends a whole list at once. */
const CONVERSION_LIMIT = 128 * MEBIBYTE;

const convertible = z.custom<KubeObject>(
  (value) => z.object({ apiVersion: z.string(), kind: z.string(), metadata: z.object({}) }).safeParse(value).success,
);
const admissionReview = z.object({ kind: z.literal('AdmissionReview'), request: requestSchema });
const conversionReview = z.object({
  kind: z.literal('ConversionReview'),
  request: z.object({ uid: z.string(), desiredAPIVersion: z.string(), objects: z.array(convertible) }),
});

function requestIn<T>(body: unknown, schema: ZodType<{ request: T }>): T {
  const { data, error } = schema.safeParse(body);
  if (error)
    throw new HttpError(400, `the review is not valid at ${z.core.toDotPath(error.issues[0]!.path) || 'its root'}`);
  return data.request;
}

function reviewWith(response: object): object {
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
}

/** Whether the definition asks for this request. The manifests may be those of another version of it. */
function isAskedFor(hook: Hook, phase: Phase, { resource, subResource, operation }: AdmissionRequest): boolean {
  const { apiGroups, apiVersions, resources, operations } = ruleOf(hook, phase);
  if (!operations.includes(operation)) return false;
  if (!resource) return true;
  const name = subResource ? `${resource.resource}/${subResource}` : resource.resource;
  return apiGroups.includes(resource.group) && apiVersions.includes(resource.version) && resources.includes(name);
}

/** For a webhook that only another version of the group has. This version has nothing against the request. */
export function foreignRoute(log: Log): (path: string) => Route | undefined {
  let isSaid = false;
  const routeAt = (path: string): Route => ({
    limit: ADMISSION_LIMIT,
    async answer(body) {
      const { data } = admissionReview.safeParse(body);
      if (!data) throw new HttpError(404, 'this replica has no such webhook');
      if (!isSaid) log.warn(`this replica has no webhook ${path}, and admits what is sent there; apply its manifests`);
      isSaid = true;
      return reviewWith({ uid: data.request.uid, allowed: true });
    },
  });
  return (path) => (/^\/(mutate|validate)\/[-.a-z0-9]+$/.test(path) ? routeAt(path) : undefined);
}

export function admissionRoute(
  hook: Hook,
  phase: Phase,
  needs: { log: Log; site: Site; reads: HookReads; tracer?: Tracer; setup(): unknown },
): Route {
  const log = needs.log.child({ webhook: hook.name });
  return {
    limit: ADMISSION_LIMIT,
    async answer(body, headers) {
      const request = requestIn(body, admissionReview);
      if (!isAskedFor(hook, phase, request)) return reviewWith({ uid: request.uid, allowed: true });
      const { namespace, name, object, oldObject } = request;
      const { kind, metadata } = (object ?? oldObject)!;
      if (kind !== hook.sent) throw new HttpError(400, `${hook.name} admits only ${hook.sent}`);
      const home = hook.for.namespaced ? namespace : undefined;
      const origin = newOrigin(
        hook.name,
        keyOf({ namespace: home, name: name || String((metadata as { generateName?: string }).generateName) }),
        '',
        log,
        (redactor) => needs.tracer && serverTrace(needs.tracer, redactor, `${phase} ${hook.name}`, headers),
      );
      const { cached, live, close } = needs.reads.open(home);
      const about: Attributes = {
        'troupe.kind': kind,
        'troupe.object': origin.key,
        'troupe.operation': request.operation,
      };
      const decide = async (): Promise<Decision> => {
        const decision = await review(hook, phase, request, {
          origin,
          site: needs.site,
          cached,
          live,
          setup: needs.setup(),
        });
        about['troupe.verdict'] = decision.denials.length ? 'denied' : 'allowed';
        return decision;
      };
      try {
        const decision = await (origin.trace?.around(about, decide) ?? decide());
        return reviewWith(responseOf(request, hook, decision));
      } catch (error) {
        const message = `${phase} of ${hook.name} failed: ${origin.redactor.text(messageOf(error))}`;
        origin.log.warn(message);
        // Anything but a review makes the API server apply the failure policy.
        throw new HttpError(500, message);
      } finally {
        close();
      }
    },
  };
}

export function conversionRoute(kinds: readonly Kind[], log: Log, tracer?: Tracer): Route {
  const converters = new Map(kinds.map((kind) => [kindId(kind), converterOf(kind)]));

  function convert(object: KubeObject, apiVersion: string): KubeObject {
    const converter = converters.get(kindId(object));
    if (!converter) throw new Error(`this replica does not convert ${object.kind}`);
    const origin = newOrigin(object.kind, keyOf({ ...object.metadata, name: object.metadata.name ?? '' }), '', log);
    const warn = (message: string): void => origin.log.warn(`${object.kind}: ${message}`);
    return callFor(origin, () => converter(object, apiVersion, warn));
  }

  async function convertAll(objects: KubeObject[], apiVersion: string): Promise<KubeObject[]> {
    const converted: KubeObject[] = [];
    // A long list must not cost the replica its Lease.
    for (const object of objects) if (converted.push(convert(object, apiVersion)) % 16 === 0) await breathe();
    return converted;
  }

  return {
    limit: CONVERSION_LIMIT,
    async answer(body, headers) {
      const { uid, desiredAPIVersion, objects } = requestIn(body, conversionReview);
      const reply = (response: object): object => ({
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'ConversionReview',
        response: { uid, ...response },
      });
      const trace = tracer && serverTrace(tracer, new Redactor([]), 'convert', headers);
      const about = {
        'troupe.kind': objects[0]?.kind,
        'troupe.version': desiredAPIVersion,
        'troupe.objects': objects.length,
      };
      const work = (): Promise<KubeObject[]> => convertAll(objects, desiredAPIVersion);
      try {
        const convertedObjects = await (trace?.around(about, work) ?? work());
        return reply({ result: { status: 'Success' }, convertedObjects });
      } catch (error) {
        log.warn(`a conversion failed: ${messageOf(error)}`);
        return reply({ result: { status: 'Failure', message: messageOf(error) } });
      }
    },
  };
}
