import type { Pending, Preview, Progress } from '../catalog/api.js';
import { PillionError } from '../base/errors.js';
import { fieldRows, originRows, permissionRows, stateOf } from './catalog.js';
import { exitCodes, type ApplicationFlags, type Invocation } from './command.js';
import { runSettingsFrom, type RunFlags } from './run-flags.js';
import { print, printJson, printTable, prompt, tell, tellError, type Span } from './terminal.js';

export interface ConsentFlags extends ApplicationFlags, RunFlags {
  readonly yes?: boolean;
  readonly dryRun?: boolean;
}

export function tellProgress({ message }: Progress): void {
  tell(['dim', message]);
}

/** Shows a pending change, and commits it only on a yes. */
export async function commitIfAgreed(
  change: Pending,
  { flags, signal }: Invocation<ConsentFlags>,
): Promise<number> {
  await using pending = change;
  const { preview } = pending;
  const { json, yes, dryRun } = flags;
  const finish = (status: string, line: Span[], more?: object) =>
    json ? printJson({ status, preview, ...more }) : print(...line);
  const runSettings = runSettingsFrom(flags);
  if (preview.unchanged && !dryRun && Object.keys(runSettings).length === 0) {
    finish('unchanged', [
      `"${preview.id}" is already ${preview.action === 'enable' ? 'enabled' : 'up to date'}.`,
    ]);
    return exitCodes.ok;
  }
  const mustAsk = preview.needsConsent && !yes && !dryRun;
  if (!json || (mustAsk && process.stdin.isTTY))
    showPreview(preview, !!(runSettings.sandbox ?? preview.isConfined), json ? tell : print);
  if (dryRun) {
    finish('dry-run', ['This was a dry run: nothing has changed.']);
    return exitCodes.ok;
  }
  if (mustAsk && !(await agrees(preview, signal))) {
    finish('refused', ['Nothing has changed.']);
    return exitCodes.refused;
  }

  signal.throwIfAborted();
  const record = await pending.commit(runSettings);
  const learned = json ? [] : record.warnings.filter((sentence) => !preview.warnings.includes(sentence));
  for (const sentence of learned) print(['yellow', 'warning'], ` ${sentence}`);
  finish(
    'done',
    [
      `"${record.id}" is `,
      stateOf(record),
      `. ${record.state === 'enabled' ? 'A running host takes it up at its next reload.' : record.reason}`,
    ],
    { record },
  );
  return record.state === 'enabled' ? exitCodes.ok : exitCodes.failed;
}

async function agrees({ action, id }: Preview, signal: AbortSignal): Promise<boolean> {
  if (process.stdin.isTTY)
    return /^y(?:es)?$/i.test((await prompt(`Trust "${id}" and ${action} it? [y/N] `, signal)).trim());
  tellError(
    new PillionError('CONSENT_REQUIRED', {
      message: `To ${action} "${id}" needs a yes, and there is no terminal to ask.`,
      hint: 'Read the preview, then run the command again with --yes.',
    }),
  );
  return false;
}

function showPreview(preview: Preview, isConfined: boolean, write: (...spans: Span[]) => void): void {
  const { id, version, description, replaces, overrides, dependencies, growth, warnings } = preview;
  printTable([[['bold', `${id} ${version ?? ''}`.trim()], description ?? '']], write);
  printTable(
    [
      ...originRows(preview),
      ...fieldRows({
        folder: preview.action === 'enable' ? preview.folder : undefined,
        replaces: replaces && (replaces.version ?? replaces.folder),
        hides: overrides.map(({ source, folder }) => `${folder} (${source})`).join(', '),
        dependencies: dependencies.join(', '),
      }),
      ...permissionRows(preview),
      ...growth.map((sentence): Span[] => [['yellow', '  new'], sentence]),
      ...warnings.map((sentence): Span[] => [['yellow', '  warning'], sentence]),
    ],
    write,
  );
  if (isConfined) {
    write(
      '\n',
      ['green', 'CONFINED'],
      ': it reads its own folder and the workspace, and writes its data folder. It also gets',
    );
    return write('what you have allowed it, and all that it asks for above.\n');
  }
  write(
    '\n',
    ['yellow', 'FULL TRUST'],
    ': an extension runs as you, with no sandbox. It can read and change your files,',
  );
  write('and use your network, whatever it declares above. To confine it, add --sandbox.\n');
}
