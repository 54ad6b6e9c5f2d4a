// The fields that pillion.json and reasonix-plugin.json have in common.
import validRange from 'semver/ranges/valid.js';
import * as z from 'zod/mini';
import { ID_PATTERN } from '../../manifest/manifest-document.js';
import { quote } from '../../manifest/manifest-error.js';
import { parseRange, parseVersion } from '../../manifest/versions.js';
import { plainText } from '../../base/plain-text.js';

/** A field with the words that an editor shows for it. */
export function described<Schema extends z.ZodMiniType>(description: string, schema: Schema): Schema {
  return schema.check(z.describe(description));
}

export function optional<Schema extends z.ZodMiniType>(description: string, schema: Schema) {
  return described(description, z.optional(schema));
}

/** A check by a function that gives the problem, if there is one. */
export function rule(problemOf: (value: string) => string | undefined) {
  return z.refine<string>((value) => problemOf(value) === undefined, {
    error: ({ input }) => problemOf(input as string),
  });
}

export const trimmed = z.string().check(z.trim());
/** Text for people. It becomes one plain line, fit for a terminal or a variable. */
export const label = z.string().check(
  z.overwrite((text: string) =>
    plainText(text)
      .replace(/[\t\n]+/g, ' ')
      .trim(),
  ),
);
export const word = trimmed.check(
  z.regex(/^\S+$/, 'Must not be empty or contain spaces.'),
  rule((text) => (/(?!\s)\p{C}/u.test(text) ? `${quote(text)} has an invisible character.` : undefined)),
);
export const extensionName = trimmed.check(
  z.regex(
    ID_PATTERN,
    'Must be 1 to 64 ASCII letters, digits, dots, dashes or underscores, starting with a letter or digit.',
  ),
);
export const priority = z.int().check(z.minimum(-1000), z.maximum(1000));
export const milliseconds = z.int().check(z.minimum(0));

/** No operating system passes a NUL on to a process. */
export const processText = z
  .string()
  .check(z.refine((text) => !text.includes('\0'), 'Must not contain a NUL character.'));
export const notBlank = z.regex(/\S/, 'Must not be blank.');
export const variableName = processText.check(
  notBlank,
  z.regex(/^[^=]*$/, 'A variable\'s name must not contain "=".'),
);

export const uiHintFields = {
  label: optional("The field's name, for people.", label),
  help: optional('What it does, in a line.', label),
  placeholder: optional('An example of its value.', label),
  tags: optional('Words to group or find it by.', z.array(label)),
  advanced: optional('Most people do not need it.', z.boolean()),
  sensitive: optional('Its value should be masked.', z.boolean()),
};

export const runtimeFields = {
  env: optional(
    'Variables for the process. Nothing in them is expanded.',
    z.record(variableName, processText),
  ),
  required: optional(
    'true: its failure fails the start, the reload or the call. false: calls may pass while it is down, even at a guard point.',
    z.boolean(),
  ),
  priority: optional('Its place in each chain. Lower runs first; the default is 0.', priority),
  timeoutMillis: optional(
    "The time for each hook call and each invoke, in place of the hook point's or the operation's own, which 0 keeps. More than 60000 counts as 60000.",
    milliseconds,
  ),
};

function versionProblem(text: string): string | undefined {
  if (parseVersion(text)) return undefined;
  const advice =
    parseRange(text) || fromNpmRange(text) ? ' A range belongs in "versionRange", under "requires".' : '';
  return `${quote(text)} is not a version such as "1.2.0".${advice}`;
}

function rangeProblem(text: string): string | undefined {
  if (text === '' || parseRange(text)) return undefined;
  const same = fromNpmRange(text);
  const advice = same === undefined ? '' : ` Did you mean ${quote(same)}?`;
  return `${quote(text)} is not a list of comparisons such as ">=1.2, <2".${advice}`;
}

export const providedFields = {
  namespace: described('By convention "plugin/" and the name of the extension that provides it.', word),
  kind: described('What sort of thing it is, such as "provider" or "uiaction".', word),
  id: described('Its name within the namespace and kind.', word),
  version: described('A semantic version.', trimmed.check(rule(versionProblem))),
  schemaHash: optional('Any text that stands for its interface. It is compared for equality.', trimmed),
};

export const requirementFields = {
  ...providedFields,
  version: optional(
    'The one version that will do. It overrides versionRange.',
    trimmed.check(rule((text) => (text === '' ? undefined : versionProblem(text)))),
  ),
  versionRange: optional(
    'Comparisons that must all hold, such as ">=1.2, <2".',
    trimmed.check(rule(rangeProblem)),
  ),
  optional: optional('The extension also runs when nothing provides this.', z.boolean()),
};

/** A range in npm's notation, such as `^1.2`, in this one, if it can be put so. */
function fromNpmRange(text: string): string | undefined {
  const clauses = validRange(text)?.replaceAll(' ', ', ');
  return clauses !== undefined && parseRange(clauses) ? clauses : undefined;
}
