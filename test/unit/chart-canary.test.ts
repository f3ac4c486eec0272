/** The canary example, against Deployments whose Pods come and go at a seeded pace. */
import test from 'ava';
import { runOnce } from 'kube-troupe/testing';
import canary from '../../examples/canary.js';
import { Dice } from '../../src/testing/simulation/dice.js';
import { sized } from '../support/soak.js';

const manifest = (spec) => ({ apiVersion: 'example.com/v1', kind: 'Canary', metadata: { name: 'web' }, spec });

/** A scale-down takes Pods at once, and new ones come as they will. */
function played({ spec, status, ...rest }, arrivals) {
  const available = Math.min((status?.availableReplicas ?? 0) + arrivals, spec.replicas);
  const counts = { replicas: spec.replicas, updatedReplicas: spec.replicas, availableReplicas: available };
  return { ...rest, spec, status: { observedGeneration: rest.metadata.generation, ...counts } };
}

const capacityOf = (deployments) => deployments.reduce((sum, it) => sum + played(it, 0).status.availableReplicas, 0);

test('a canary never has fewer available Pods than its replicas', async (t) => {
  const states = new Set();
  for (let seed = 1; seed <= sized(6, 60); seed++) {
    const dice = new Dice(seed);
    const replicas = [1, 3, 10][seed % 3];
    let run = await runOnce(canary, manifest({ image: 'v0', replicas, steps: [10, 50, 100], bakeSeconds: 60 }));
    const then = async (arrivals, options = {}) => {
      const objects = run.objects.map((it) => played(it, arrivals()));
      run = await runOnce(canary, run.object, { objects, ...options });
      states.add(run.state);
    };
    await then(() => replicas);
    for (let turn = 1; turn <= 30; turn++) {
      const answers = { 'rolling.awaitingApproval': 'approve', aborted: 'retry' };
      const type = run.state.startsWith('rolling') && dice.chance(0.1) ? 'abort' : answers[run.state];
      const edits = run.state === 'promoted' || dice.chance(0.08);
      const options = edits ? { edit: { spec: { image: `v${turn}` } } } : { send: type ? [{ type }] : [] };
      await then(() => dice.pick([0, 1, replicas]), { ...options, advance: 60_000 });
      t.true(capacityOf(run.objects) >= replicas, `seed ${seed}, turn ${turn}, in ${run.state}`);
      t.true(run.objects.every(({ spec }) => spec.strategy.rollingUpdate.maxUnavailable === 0));
    }
    await then(() => replicas, { edit: { spec: { image: run.status.chart.context.stable } } });
    for (let turn = 0; turn < 3; turn++) await then(() => replicas);
    t.like(run.objects, { length: 1, 0: { spec: { replicas } } });
  }
  t.is(states.size, 6);
});

test('runOnce refuses an option that it does not know', async (t) => {
  await t.throwsAsync(runOnce(canary, manifest({ image: 'v0' }), { sned: [] }), { message: /did you mean "send"/ });
});
