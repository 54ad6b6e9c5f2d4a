import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { features, FEATURES_VARIABLE } from '../../protocol/v2/features.js';

/** At the start of a command, it stands for the extension's folder. */
export const ROOT_PLACEHOLDER = '${REASONIX_PLUGIN_ROOT}';

/** What the native wire tells a sidecar through its environment. */
export function nativeVariables({ folder, id, version = '' }: ExtensionDescriptor) {
  return {
    REASONIX_PLUGIN_ROOT: folder,
    REASONIX_PLUGIN_NAME: id,
    REASONIX_PLUGIN_VERSION: version,
    [FEATURES_VARIABLE]: Object.keys(features).join(','),
  };
}
