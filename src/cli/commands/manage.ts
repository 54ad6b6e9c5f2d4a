// The verbs that change what is installed or enabled.
import { pillionCommand } from '../../base/pillion-command.js';
import { catalogFor, fieldRows, stateOf } from '../catalog.js';
import { exitCodes, usageError, type ApplicationFlags, type Invocation } from '../command.js';
import { commitIfAgreed, tellProgress, type ConsentFlags } from '../consent.js';
import { runSettingsFieldsOf, runSettingsFrom, type RunFlags } from '../run-flags.js';
import { print, printJson, printTable } from '../terminal.js';

export async function install(
  invocation: Invocation<
    ConsentFlags & { link?: boolean; ref?: string; subfolder?: string; plugin?: string }
  >,
): Promise<number> {
  const { args, flags, signal } = invocation;
  const { link, ref, subfolder, plugin } = flags;
  const catalog = await catalogFor(flags);
  return commitIfAgreed(
    await catalog.prepareInstall(args[0] ?? '', {
      link,
      ref,
      subfolder,
      plugin,
      signal,
      onProgress: tellProgress,
    }),
    invocation,
  );
}

export async function update(invocation: Invocation<ConsentFlags & { ref?: string }>): Promise<number> {
  const { args, flags, signal } = invocation;
  const catalog = await catalogFor(flags);
  return commitIfAgreed(
    await catalog.prepareUpdate(args[0] ?? '', { ref: flags.ref, signal, onProgress: tellProgress }),
    invocation,
  );
}

export async function uninstall({
  args: [id = ''],
  flags,
}: Invocation<ApplicationFlags & { purge?: boolean }>): Promise<number> {
  const result = await (await catalogFor(flags)).uninstall(id, { purge: flags.purge });
  const files = {
    removed: 'Its files are removed.',
    'in-use': 'Its files stay until the host that runs it lets go.',
    linked: `It was linked, so ${result.folder} is left as it is.`,
  }[result.files];
  const data = flags.purge ? 'Its state and data are deleted.' : 'Its state and data are kept.';
  const kept = result.kept ? ` What it made in its folder is in ${result.kept}.` : '';
  if (flags.json) printJson(result);
  else print(`"${result.id}" is uninstalled. ${files} ${data}${kept}`);
  return exitCodes.ok;
}

export async function enable(invocation: Invocation<ConsentFlags>): Promise<number> {
  const catalog = await catalogFor(invocation.flags);
  return commitIfAgreed(await catalog.prepareEnable(invocation.args[0] ?? ''), invocation);
}

export async function disable({ args: [id = ''], flags }: Invocation<ApplicationFlags>): Promise<number> {
  const records = await (await catalogFor(flags)).disable(id);
  if (flags.json) printJson({ records });
  else for (const record of records) print(`"${record.id}" (${record.source}) is `, stateOf(record), '.');
  return exitCodes.ok;
}

export async function configure({
  args: [id = ''],
  flags,
}: Invocation<ApplicationFlags & RunFlags & { reset?: boolean }>): Promise<number> {
  const settings = runSettingsFrom(flags);
  if (Object.keys(settings).length > 0 === !!flags.reset)
    throw usageError(
      'Give either settings or --reset.',
      `--help lists the settings, and \`${pillionCommand('show')} <id>\` those in force.`,
    );
  const record = await (await catalogFor(flags)).configure(id, flags.reset ? null : settings);
  if (flags.json) printJson({ record });
  else {
    print(
      `"${record.id}" (${record.source}) is configured. A running host takes that up at its next reload.`,
    );
    printTable(fieldRows(runSettingsFieldsOf(record.runSettings)));
  }
  return exitCodes.ok;
}
