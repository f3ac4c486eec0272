/** Writes without a pause from several clients, until the function returned is called. That gives the failures. */
export function keepWriting(write, clients = 3) {
  const errors = [];
  let writes = 0;
  let stopped = false;
  const writers = Array.from({ length: clients }, async () => {
    while (!stopped)
      await write().then(
        () => writes++,
        (error) => errors.push(error.message),
      );
  });
  return async () => {
    stopped = true;
    await Promise.all(writers);
    return { errors, writes };
  };
}
