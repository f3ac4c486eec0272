import { test } from 'node:test';
import { check } from 'kube-troupe/testing';

test('the controller keeps the laws, through edits, crashes and deletions', async () => {
  await check({ controllers: 'src/controller.ts', samples: 'sample.yaml' });
});
