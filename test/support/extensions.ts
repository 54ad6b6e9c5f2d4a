import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';

const repository = resolve(import.meta.dirname, '../..');

/** A temporary folder, removed after the test, in which `pillion/sdk` resolves to the build. */
export function scratch() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'pillion-test-')));
  mkdirSync(join(root, 'node_modules'));
  // Wine makes no links. There, test/windows has put one in the folder above.
  if (!process.env.WINELOADER) symlinkSync(repository, join(root, 'node_modules', 'pillion'), 'junction');
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  return root;
}

export interface TestExtension {
  readonly name: string;
  readonly path: string;
  write(file: string, text: string): void;
  /** Rewrites `index.mjs` from the members of `serve({ … })`, or of `plain({ … })`. */
  edit(members: string, before?: string): void;
  /** Rewrites `pillion.json`. */
  manifest(runtime: object, top?: object): void;
}

export interface ExtensionOptions {
  /** Joins the manifest's `runtime`. */
  readonly runtime?: object;
  /** Joins the manifest's top level. */
  readonly top?: object;
  /** Code that runs before the sidecar begins to serve. */
  readonly before?: string;
}

/** An extension written with the SDK. `members` is the source of what goes into `serve({ … })`. */
export function sdkExtension(name: string, members: string, options: ExtensionOptions = {}) {
  const source = (its: string, before = '') =>
    `import { serve } from 'pillion/sdk';\n${before}\nserve({ name: '${name}', version: '1.0.0', ${its} });\n`;
  return extension(name, source, members, options);
}

/** A v2 sidecar that knows nothing of Pillion. `members` is the source of what goes into `plain({ … })`. */
export function plainExtension(name: string, members: string, options: ExtensionOptions = {}) {
  const peer = JSON.stringify(new URL('plain-peer.mjs', import.meta.url));
  const source = (its: string, before = '') =>
    `import { plain, send, notify, request } from ${peer};\n${before}\nplain({ name: '${name}', ${its} });\n`;
  return extension(name, source, members, options);
}

function extension(
  name: string,
  source: (members: string, before?: string) => string,
  members: string,
  options: ExtensionOptions,
): TestExtension {
  const path = join(scratch(), name);
  const write = (file: string, text: string) => {
    mkdirSync(dirname(join(path, file)), { recursive: true });
    writeFileSync(join(path, file), text);
  };
  const made: TestExtension = {
    name,
    path,
    write,
    edit: (its, before) => write('index.mjs', source(its, before)),
    manifest(runtime, top) {
      const manifest = {
        name,
        version: '1.0.0',
        ...top,
        runtime: { command: 'node', args: ['index.mjs'], ...runtime },
      };
      write('pillion.json', JSON.stringify(manifest, null, 2));
    },
  };
  made.manifest(options.runtime ?? {}, options.top);
  made.edit(members, options.before);
  return made;
}

/** The members of an SDK extension that appends `tag` to the text at `input.receive`. */
export function appends(tag: string) {
  return `intercept: { 'input.receive': ({ text }) => ({ decision: 'replace', replacement: { text: text + ${JSON.stringify(tag)} } }) }`;
}

export const onInput = { intercepts: ['input.receive'] };
