// The releases of Node that the matrix and the images' stand-in base use.
import { fromCache } from '../dist/internals.js';

export const NODES = { 20: '20.20.2', 22: '22.22.3', 24: '24.16.0' };

/** Gives the path of `node`, which has npm beside it. */
export function findNode(version) {
  const exact = NODES[version] ?? version;
  return fromCache('node', { manager: 'conda', request: `nodejs=${exact}`, folder: `nodejs-${exact}` }, console.log);
}
