/** The JetStream stream that keeps a group's status messages. */
import { ErrorCode, type NatsError } from 'nats';
import { messageOf } from '../../api/errors.js';

export const streamOf = (group: string): string => `${group}-history`;

export const isMissing = (error: unknown): boolean => (error as NatsError).api_error?.err_code === 10059;

/** In words, since the client's own are mostly codes. */
export function problemOf(error: unknown, group: string): string {
  const { code, permissionContext: denied, api_error: answer } = error as NatsError;
  if (denied) return `NATS gives no permission for ${denied.operation} on ${denied.subject}`;
  if (isMissing(error)) return `NATS has no stream ${streamOf(group)}`;
  if (answer?.err_code === 10047)
    return 'JetStream has too little storage for a stream of this size; lower --history-size';
  if (!code) return messageOf(error);
  if (code === ErrorCode.Timeout) return 'JetStream is slow, and has not answered in time';
  return code === ErrorCode.NoResponders && !answer
    ? 'the NATS server has no JetStream'
    : `JetStream says: ${answer?.description ?? messageOf(error)}`;
}
