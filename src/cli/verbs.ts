import type { Invocation } from './command.js';

export interface Verb {
  /** Its name and arguments. */
  readonly usage: string;
  readonly summary: string;
  readonly options: readonly Flag[];
  readonly examples: readonly string[];
  /** Only the verb that runs is loaded, so that `--help` and `list` never load the runtime. */
  load(): Promise<(invocation: Invocation<never>) => Promise<number>>;
}

/** An `--allow-… <path>` may be given several times. */
type Flag = readonly [flags: string, description: string, choices?: readonly string[]];

const json: Flag = ['--json', 'print JSON'];
const contract: Flag = [
  '--contract <module>',
  "a host's module that exports its `hooks`, and perhaps `services`",
];
const config: Flag = ['--config <json>', "the extension's config"];
const env: Flag = ['--env <names>', 'variables to pass on, secret or not, with commas between them'];
const port: Flag = ['--port <number>', "the inspector's port (default: any free one)"];
const whose: Flag[] = [
  ['--app <name>', 'the application whose installs and state to use'],
  ['--home <folder>', "that application's folder itself"],
  ['--workspace <folder>', 'the workspace (default: the current folder)'],
];
const application: Flag[] = [...whose, contract];
const discovery: Flag[] = [
  ...application,
  ['--productize', "also look in .productize and .compozy, the user's and the workspace's"],
];
const sleeping: Flag[] = [
  ['--on-demand', 'start an extension at its first call, and let it sleep when idle'],
  ['--idle-ms <ms>', 'for how long it is idle before it sleeps (default: 300000)'],
];
const restraints: Flag[] = [
  ['--sandbox', "confine it to its own files and the workspace's, with no network"],
  ['--allow-read <path>', 'confine it, and let it read this too; may be repeated'],
  ['--allow-write <path>', 'confine it, and let it write this too; may be repeated'],
  ['--allow-network', 'confine it, and let it use the network'],
  ['--memory-mb <n>', 'restart it when its processes hold more MiB than this'],
  ['--concurrent-calls <n>', 'send it no more calls at once than this'],
  ['--call-ms <ms>', 'the most time that it gets for an answer'],
  ['--start-ms <ms>', 'the most time that it gets for a start'],
];
const running = [...sleeping, ...restraints];
const consent: Flag[] = [
  ['-y, --yes', 'consent without being asked'],
  ['--dry-run', 'show the preview, and change nothing'],
  json,
];

export const verbs: readonly Verb[] = [
  {
    usage: 'init <folder>',
    summary: 'create an extension that runs at once, with a test',
    options: [
      [
        '-t, --template <language>',
        'its language (default: typescript)',
        ['typescript', 'javascript', 'python'],
      ],
      json,
    ],
    examples: ['init my-guard --template python'],
    load: async () => (await import('./commands/init.js')).run,
  },
  {
    usage: 'dev [folders...]',
    summary: 'run extensions, reload them on every edit, and show their logs and the inspector',
    options: [
      config,
      env,
      port,
      ['--no-inspect', 'do not serve the inspector'],
      ['--debug', 'let a debugger attach to each Node sidecar; no timeout runs while one is paused'],
      ['--debug-port <number>', 'the port of the first (default: 9229, or the next free one)'],
      ...running,
      ...application,
    ],
    examples: ['dev my-guard', 'dev my-guard --debug'],
    load: async () => (await import('./commands/dev.js')).run,
  },
  {
    usage: 'serve <paths...>',
    summary: 'be one MCP server for all that these extensions offer, and reload them on every edit',
    options: [
      ['--http', 'serve on loopback in place of stdio, with the token in PILLION_TOKEN or a random one'],
      ['--port <number>', 'the port of --http (default: any free one)'],
      ['--no-watch', 'do not reload on an edit'],
      ['--inspect', 'serve the inspector too'],
      ['--allow <names>', 'optional tools to offer, with commas between them, or *'],
      ['--tool-names <file>', "a JSON file of the names and keys by which plugins' hooks know tools"],
      config,
      env,
      ...running,
      ...application,
    ],
    examples: ['serve my-tools my-guard', 'serve my-tools --http --port 3100'],
    load: async () => (await import('./commands/serve.js')).run,
  },
  {
    usage: 'login <path> [server]',
    summary: 'sign in to a remote MCP server, named by its config file or by its address',
    options: whose,
    examples: ['login .mcp.json linear'],
    load: async () => (await import('./commands/login.js')).login,
  },
  {
    usage: 'logout <path> [server]',
    summary: "forget a remote MCP server's tokens",
    options: whose,
    examples: ['logout .mcp.json linear'],
    load: async () => (await import('./commands/login.js')).logout,
  },
  {
    usage: 'call <folder> <target> [payload]',
    summary:
      'run an extension for one call of a hook point, a model or a contribution; a payload of - is read from stdin',
    options: [json, config, env, ['--scope <name>', "the call's scope"], ...restraints, ...application],
    examples: [
      `call my-guard input.receive '{"text":"hi"}' --json`,
      `call my-math tools/add '{"a":1,"b":2}'`,
      'call my-model plugin/my-model/fake/echo "Say hello"',
    ],
    load: async () => (await import('./commands/call.js')).run,
  },
  {
    usage: 'check [folder]',
    summary: 'run a sidecar in any language, and check that it keeps to the protocol',
    options: [
      json,
      contract,
      config,
      env,
      ['--no-models', 'do not send its models a short request'],
      ...restraints,
    ],
    examples: ['check my-guard'],
    load: async () => (await import('./commands/check.js')).run,
  },
  {
    usage: 'install <source>',
    summary: 'install from a folder, a git URL, an npm package, a tarball or a marketplace',
    options: [
      ['--link', 'use the folder where it is, and do not copy it'],
      ['--ref <ref>', 'the branch, tag or commit of a git URL'],
      ['--subfolder <path>', "the extension's folder within the source"],
      ['--plugin <name>', 'the plugin to install, when the source is a marketplace'],
      ...consent,
      ...running,
      ...application,
    ],
    examples: [
      'install ./my-guard --link',
      'install https://example.com/tools.git --ref v1.2.0 --subfolder guard',
      'install github:acme/plugins --plugin formatter',
    ],
    load: async () => (await import('./commands/manage.js')).install,
  },
  {
    usage: 'update <id>',
    summary: 'install an extension again from where it came',
    options: [['--ref <ref>', 'another branch, tag or commit'], ...consent, ...application],
    examples: ['update my-guard --dry-run'],
    load: async () => (await import('./commands/manage.js')).update,
  },
  {
    usage: 'uninstall <id>',
    summary: 'remove an installed extension',
    options: [['--purge', 'also delete its state and its data folder'], json, ...application],
    examples: ['uninstall my-guard', 'uninstall my-guard --purge'],
    load: async () => (await import('./commands/manage.js')).uninstall,
  },
  {
    usage: 'enable <id>',
    summary: 'consent to an extension, and let it run',
    options: [...consent, ...running, ...discovery],
    examples: ['enable my-guard'],
    load: async () => (await import('./commands/manage.js')).enable,
  },
  {
    usage: 'disable <id>',
    summary: 'keep an extension from running',
    options: [json, ...discovery],
    examples: ['disable my-guard'],
    load: async () => (await import('./commands/manage.js')).disable,
  },
  {
    usage: 'configure <id>',
    summary: 'set how an extension is run: on demand, confined, within limits; a limit of `none` lifts one',
    options: [
      ...running,
      ['--eager', 'start it with the host'],
      ['--no-sandbox', 'let it run with all of your rights'],
      ['--reset', 'forget all that you have set for it'],
      json,
      ...discovery,
    ],
    examples: [
      'configure my-tools --on-demand --memory-mb 512',
      'configure my-tools --sandbox --allow-read ~/notes',
    ],
    load: async () => (await import('./commands/manage.js')).configure,
  },
  {
    usage: 'list',
    summary: 'list every extension that was found, and why it would run or not',
    options: [json, ...discovery],
    examples: ['list --app my-agent'],
    load: async () => (await import('./commands/list.js')).run,
  },
  {
    usage: 'show <id>',
    summary: 'show all that is known of one extension',
    options: [json, ...discovery],
    examples: ['show my-guard'],
    load: async () => (await import('./commands/show.js')).run,
  },
  {
    usage: 'doctor [folders...]',
    summary: 'check these folders, or the whole catalog, without running any code',
    options: [json, ...discovery],
    examples: ['doctor', 'doctor my-guard'],
    load: async () => (await import('./commands/doctor.js')).run,
  },
  {
    usage: 'chart <machine>',
    summary:
      'print the state chart of `host`, `reload`, `sidecar`, `contribution`, `lease`, or a module that exports an XState machine',
    options: [['-f, --format <format>', 'the format (default: mermaid)', ['mermaid', 'svg']], json],
    examples: ['chart reload --format svg > reload.svg'],
    load: async () => (await import('./commands/chart.js')).run,
  },
  {
    usage: 'trace <file>',
    summary: 'open a saved trace in the inspector, turn it into a test, or replay it',
    options: [
      ['--test <file>', 'write a vitest file that repeats the trace, and serve nothing'],
      ['--from <record>', 'with --test: the number of the first record to repeat'],
      ['--to <record>', 'with --test: the number of the last'],
      ['--wrong <record>', 'with --test: a call that had no error, and whose answer is the bug'],
      ['--replay', 'report where the machines would decide otherwise, and serve nothing'],
      port,
      json,
    ],
    examples: ['trace bug.ndjson', 'trace bug.ndjson --test bug.test.ts', 'trace bug.ndjson --replay'],
    load: async () => (await import('./commands/trace.js')).run,
  },
];
