import test from 'ava';
import { ErrorCode, NatsError } from 'nats';
import { problemOf } from '../../src/bus/history/stream.js';

test('a refusal that JetStream numbers 503, as 2.10 does, is given in its own words', (t) => {
  const error = NatsError.errorForCode(ErrorCode.JetStreamNotEnabled);
  t.is(problemOf(error, 'troupe'), 'the NATS server has no JetStream');
  error.api_error = { code: 503, err_code: 10077, description: 'maximum bytes exceeded' };
  t.is(problemOf(error, 'troupe'), 'JetStream says: maximum bytes exceeded');
});
