import type { AnyStateMachine } from 'xstate';
import { fenceMachine } from '../machines/fence.js';
import { memberMachine } from '../machines/member.js';
import { objectMachine } from '../machines/object.js';
import { shardMachine } from '../machines/shard.js';
import { watchMachine } from '../machines/watch.js';

export const builtInCharts: Record<string, AnyStateMachine> = {
  object: objectMachine,
  shard: shardMachine,
  member: memberMachine,
  fence: fenceMachine,
  watch: watchMachine,
};
