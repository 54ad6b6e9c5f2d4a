import { sdkExtension, type ExtensionOptions } from '../support/extensions.js';

/** An extension that may contribute anything of the kind that `members` begins with. */
export function contributor(name: string, members: string, options: ExtensionOptions = {}) {
  const [kind] = members.split(':', 1);
  return sdkExtension(name, members, { ...options, top: { contributes: { [kind]: '*' }, ...options.top } });
}
