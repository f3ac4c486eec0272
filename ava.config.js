export default {
  files: ['test/**/*.test.ts'],
  extensions: { ts: 'module' },
  nodeArguments: ['--import=tsx'],
  workerThreads: false,
  // A test file has at most one control plane, and a control plane keeps about one core busy.
  concurrency: 2,
  timeout: '3m',
};
