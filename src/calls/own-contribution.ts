import type { InvokeOptions } from '../contract/calls.js';
import type { OwnContribution } from '../generations/contributions.js';

/** A registered symbol, so that a host from another copy of this package knows it too. */
export const ownContribution = Symbol.for('pillion.ownContribution');

/** For an integration whose caller has tools that the host was not created with. They pass the same guards. */
export interface OwnInvokeOptions extends InvokeOptions<'run'> {
  readonly [ownContribution]?: OwnContribution;
}
