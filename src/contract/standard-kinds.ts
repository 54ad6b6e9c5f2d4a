import { tools } from './kinds/tools.js';

/** The kinds that a host has unless it names others. */
export const standardKinds = {
  tools,
};

export type StandardKinds = typeof standardKinds;
