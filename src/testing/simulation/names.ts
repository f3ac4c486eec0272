/** The name of a simulated group, and the namespace in which it runs. */
export const GROUP = 'troupe';
export const HOME = 'troupe-system';
