import * as z from 'zod/mini';
import { quote } from '../../manifest/manifest-error.js';
import { parseVersion } from '../../manifest/versions.js';
import {
  extensionName,
  label,
  notBlank,
  processText,
  rule,
  trimmed,
  variableName,
} from '../native/manifest-fields.js';
import { productizeCapabilities } from './capabilities.js';
import { productizeHooks } from './hooks.js';

const version = trimmed.check(
  rule((text) => (parseVersion(text) ? undefined : `${quote(text)} is not a version such as "1.2.0".`)),
);
const word = processText.check(z.trim());
const words = z.optional(z.array(word));
const maybeWord = z.optional(word);
const variables = z.optional(z.record(variableName, processText));
/** What it takes depends on the file's syntax. */
const duration = z.optional(z.unknown());

function oneOf(names: readonly string[]) {
  return z.pipe(trimmed, z.enum(names));
}

const provider = z.strictObject({
  name: label.check(notBlank),
  kind: maybeWord,
  target: maybeWord,
  command: maybeWord,
  display_name: z.optional(label),
  setup_agent_name: maybeWord,
  default_model: maybeWord,
  supports_add_dirs: z.optional(z.boolean()),
  uses_bootstrap_model: z.optional(z.boolean()),
  docs_url: maybeWord,
  install_hint: maybeWord,
  full_access_mode_id: maybeWord,
  fixed_args: words,
  probe_args: words,
  env: variables,
  metadata: z.optional(z.record(z.string(), z.string())),
  fallbacks: z.optional(
    z.array(z.strictObject({ command: word.check(notBlank), fixed_args: words, probe_args: words })),
  ),
  bootstrap: z.optional(
    z.strictObject({
      model_flag: maybeWord,
      reasoning_effort_flag: maybeWord,
      add_dir_flag: maybeWord,
      default_access_mode_args: words,
      full_access_mode_args: words,
    }),
  ),
});
const providers = z.optional(z.array(provider));
const globs = z.optional(z.array(word.check(notBlank)));

export const productizeManifest = z.strictObject({
  extension: z.strictObject({
    /** The extension's id. */
    name: extensionName,
    version,
    description: label.check(notBlank),
    /** Give either this or `min_compozy_version`. */
    min_productize_version: z.optional(version),
    min_compozy_version: z.optional(version),
  }),
  /** The process. Hooks need it, and so do review providers of the kind `extension`. */
  subprocess: z.optional(
    z.strictObject({
      command: word.check(notBlank),
      args: words,
      env: variables,
      /** A duration such as `"10s"`. More than a minute counts as one. */
      shutdown_timeout: duration,
      /** A duration such as `"30s"`. */
      health_check_period: duration,
    }),
  ),
  security: z.strictObject({ capabilities: z.optional(z.array(oneOf(productizeCapabilities))) }),
  hooks: z.optional(
    z.array(
      z.strictObject({
        event: oneOf(Object.keys(productizeHooks)),
        /** Its place in the chain. The default is 500. */
        priority: z.optional(z.int().check(z.minimum(0), z.maximum(1000))),
        required: z.optional(z.boolean()),
        /** A duration such as `"1m30s"`. */
        timeout: duration,
      }),
    ),
  ),
  /** Globs. They need the capabilities `skills.ship` and `agents.ship`. */
  resources: z.optional(z.strictObject({ skills: globs, agents: globs })),
  /** They need the capability `providers.register`. */
  providers: z.optional(z.strictObject({ ide: providers, review: providers, model: providers })),
});

export type ProductizeManifest = z.output<typeof productizeManifest>;
export type ProviderEntry = z.output<typeof provider>;
