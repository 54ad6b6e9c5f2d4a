import type { Registration } from '../contributions.js';
import type { Awaitable } from '../types.js';
import { registerTool, type Tool } from './tools.js';

/** The options of `serve` for the standard kinds. Each holds definitions by id. */
export interface StandardContributions {
  /** Functions that the host, or its model, calls with checked arguments. */
  readonly tools?: Readonly<Record<string, Tool>>;
}

interface Shape<Definition> {
  readonly kind: string;
  /** Brings a definition into the general form. */
  readonly register: (definition: Definition, id: string) => Awaitable<Registration>;
}

export const shapes: {
  readonly [Option in keyof StandardContributions]-?: Shape<
    NonNullable<StandardContributions[Option]>[string]
  >;
} = {
  tools: { kind: 'tools', register: registerTool },
};
