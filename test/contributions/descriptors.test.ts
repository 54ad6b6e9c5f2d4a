import { expect, test } from 'vitest';
import { checkDescriptor } from '../../src/manifest/contribution-check.js';
import { standardKinds } from '../../src/contract/standard-kinds.js';

const open = { auth: 'plugin' };

test.for([
  ['commands', '1up', {}, 'name: must be a letter'],
  ['commands', 'go', { aliases: ['a b'] }, 'aliases[0]: must be a letter'],
  ['commands', 'go', { requireAuth: 'no' }, 'requireAuth: expected boolean'],
  ['cliCommands', '--x', {}, 'name: must be a letter'],
  ['cliCommands', 'go', { group: true }, 'run: must be a function'],
  ['cliCommands', 'go', { raw: true, options: { a: {} } }, 'raw: a raw command'],
  ['cliCommands', 'go', { options: { '--loud': {} } }, 'options.--loud: must be a letter'],
  ['cliCommands', 'go', { options: { help: {} } }, 'options.help: is a reserved name'],
  ['cliCommands', 'go', { options: { constructor: {} } }, 'options.constructor: is a reserved name'],
  [
    'cliCommands',
    'go',
    { options: { a: { short: 'x' }, b: { short: 'x' } } },
    'options.b.short: is repeated',
  ],
  ['cliCommands', 'go', { options: { a: { default: 'x' } } }, 'options.a.type: must be "string"'],
  ['cliCommands', 'go', { options: { 'a-b': {}, aB: {} } }, 'options.aB: is repeated'],
  [
    'cliCommands',
    'go',
    { options: { a: {} }, commands: { b: { options: { a: {} } } } },
    'commands.b.options.a: is repeated',
  ],
  [
    'cliCommands',
    'go',
    { arguments: [{ name: 'a', variadic: true }, { name: 'b' }] },
    'arguments[1]: cannot follow a variadic',
  ],
  [
    'cliCommands',
    'go',
    { arguments: [{ name: 'a', default: 'x' }, { name: 'b' }] },
    'arguments[1]: cannot follow an optional',
  ],
  [
    'cliCommands',
    'go',
    { arguments: [{ name: 'a', default: 'x', choices: ['y'] }] },
    'arguments[0].default: is not among',
  ],
  ['cliCommands', 'go', { commands: { a: {}, b: { aliases: ['a'] } } }, 'commands.b.aliases[0]: is taken'],
  [
    'cliCommands',
    'go',
    { commands: { a: { commands: { b: { description: 1 } } } } },
    'commands.a.commands.b.description: expected string',
  ],
  ['services', 'sync', { stop: 'later' }, '"stop"'],
  ['httpRoutes', '/a', {}, 'auth: must be "gateway"'],
  ['httpRoutes', '/a', { auth: 'none' }, 'auth: must be "gateway"'],
  ['httpRoutes', '/a', { ...open, match: 'prefix' }, 'match: contradicts the id'],
  ...['a', '/a/', '//a', '/a/../b', '/%61', '/a?b', '/a/*/b', '/a*', '/a/:id', '/a\\b'].map(
    (path) => ['httpRoutes', path, open, 'path: must be a plain path'] as const,
  ),
  ['gatewayMethods', 'a b', {}, 'name: must be a letter'],
  ['gatewayMethods', 'a.b', { parameters: { type: 'thing' } }, 'parameters: '],
] as const)('%s "%s" with %j is refused, naming the field', async ([kind, id, written, problem]) => {
  expect((await checkDescriptor(standardKinds[kind], id, written, 'it')).problem).toContain(problem);
});
