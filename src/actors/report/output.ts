import type { NewCondition } from '../../api/context.js';
import type { Condition } from '../../api/resources/resource.js';
import { isMap } from '../../api/shapes/shape.js';
import type { Notice } from '../ports.js';
import { STANDARD_CONDITIONS } from './status.js';

const TRUTHS = ['True', 'False', 'Unknown'];

function checkConditions(conditions: unknown): void {
  if (conditions === undefined || conditions === null) return;
  if (!Array.isArray(conditions)) throw new TypeError('ctx.setStatus needs `conditions` to be a list');
  const bad = conditions.findIndex((condition) => !isMap(condition) || typeof condition.type !== 'string');
  if (bad >= 0) throw new TypeError(`ctx.setStatus needs conditions[${bad}] to be an object with a type and a status`);
}

/** What a run has gathered for its end. A controller's mistake is refused here, where the stack still points at it. */
export class RunOutput {
  /** What went wrong without ending the run. */
  readonly failures = new Set<unknown>();
  readonly notices: Notice[] = [];
  readonly status: Record<string, unknown> = {};
  /** By type. `undefined` removes one. */
  readonly conditions = new Map<string, Condition | undefined>();
  private soonest = Infinity;

  get requeueIn(): number {
    return this.soonest;
  }

  fail(error: unknown): void {
    this.failures.add(error);
  }

  notice(type: string, reason: string, note: string): void {
    if ([type, reason, note].some((text) => typeof text !== 'string')) {
      throw new TypeError('ctx.event needs a type, a reason and a message, each as text');
    }
    this.notices.push({ type, reason, note });
  }

  setStatus(fields: { conditions?: unknown } | undefined): void {
    checkConditions(fields?.conditions);
    const { conditions, ...others } = fields ?? {};
    Object.assign(this.status, others);
    for (const condition of (conditions ?? []) as Condition[]) this.conditions.set(condition.type, condition);
  }

  setCondition({ type, status, reason, message = '' }: NewCondition, observedGeneration: number | undefined): void {
    const truth = typeof status === 'boolean' ? (status ? 'True' : 'False') : status;
    if (!type || [type, reason, message].some((text) => typeof text !== 'string') || !TRUTHS.includes(truth)) {
      throw new TypeError(`ctx.setCondition needs a type, a reason, and a status that is one of ${TRUTHS.join(', ')}`);
    }
    this.conditions.set(type, { type, status: truth, reason, message, observedGeneration });
  }

  removeCondition(type: string): void {
    if (STANDARD_CONDITIONS.includes(type))
      throw new TypeError(`the condition ${type} is always there, and cannot be removed`);
    this.conditions.set(type, undefined);
  }

  requeueAfter(milliseconds: number): void {
    if (!(milliseconds >= 0)) throw new RangeError(`ctx.requeueAfter needs milliseconds, not ${String(milliseconds)}`);
    this.soonest = Math.min(this.soonest, Number(milliseconds));
  }
}
