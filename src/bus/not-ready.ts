import type { StatusMessage } from './protocol.js';

/** An object's last message, as it was sent and as it was passed on. */
export interface Heard {
  sent: StatusMessage;
  told: StatusMessage;
}

/** Whether the object cannot have been ready between the two, although messages may have been lost. */
function followsOn(last: StatusMessage, next: StatusMessage): boolean {
  if (last.uid !== next.uid || next.state === 'ready' || next.state === 'gone') return false;
  if (last.epoch !== next.epoch) return next.previous === null || next.cause.type === 'takeover';
  if (last.notReadySince) return last.notReadySince === next.notReadySince;
  return next.previous === last.state || next.notReadyLonger === true;
}

/** A new owner cannot know how long an object without a status has not been ready. Whoever heard the last owner can. */
export function withEarlierStart(message: StatusMessage, last: Heard | undefined): StatusMessage {
  if (!last?.told.notReadySince || !followsOn(last.sent, message)) return message;
  const { notReadySince, notReadyLonger } = last.told;
  if (message.notReadySince && message.notReadySince <= notReadySince) return message;
  return { ...message, notReadySince, notReadyLonger };
}
