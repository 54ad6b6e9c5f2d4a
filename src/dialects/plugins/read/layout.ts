import { lstat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { namesIn, tryStat } from '../../../storage/paths.js';

/** What a plugin may also hold, and why it is skipped. */
export const OTHER_PARTS: Readonly<Record<string, string>> = {
  bin: "Its programs are not put on the PATH of the host's shell",
  '.lsp.json': 'Language servers are not started',
  '.app.json': 'Apps are not connected',
  'output-styles': 'Output styles are not read',
  monitors: 'Monitors are not started',
  workflows: 'Workflows are not read',
  'settings.json': "A plugin's settings are not applied",
};

/** Those of the usual places that a folder has. A dangling link counts, so that it is reported. */
export async function defaultPlaces(folder: string, hasManifest: boolean, folderName = basename(folder)) {
  const has = (name: string) => lstat(join(folder, name)).then(Boolean, () => false);
  const found = async (...names: string[]) => {
    const present = await Promise.all(names.map(has));
    return names.filter((_, index) => present[index]);
  };
  const settings = folderName === '.claude' ? ['settings.json', 'settings.local.json'] : [];
  const [hooks, servers, skills, commands, agents, others] = await Promise.all([
    found('hooks/hooks.json', 'hooks.json', ...settings),
    found('.mcp.json', 'mcp.json'),
    found('skills'),
    found('commands'),
    found('agents'),
    found(...Object.keys(OTHER_PARTS).filter((name) => !settings.includes(name))),
  ]);
  const isOwnSkills = skills.length === 0 && (await holdsSkills(folder));
  const isBare =
    !hasManifest && (settings.length > 0 || (isOwnSkills && hooks.length + servers.length === 0));
  return {
    // A plugin for several hosts has the same part under each one's name.
    hooks: settings.length > 0 ? hooks : hooks.slice(0, 1),
    servers: servers.slice(0, 1),
    skills: isOwnSkills ? ['.'] : skills,
    commands,
    agents,
    others: isBare ? [] : others,
    /** It is no plugin, so its skills keep their own names. */
    isBare,
  };
}

/** Whether a folder with no manifest is a plugin all the same. Any program may have a folder called `commands`. */
export async function hasParts(folder: string): Promise<boolean> {
  const { hooks, servers, skills, commands, agents } = await defaultPlaces(folder, false);
  if (hooks.length + servers.length > 0) return true;
  const holdsText = async (place: string) =>
    (await namesIn(join(folder, place))).some((name) => isDocument(name));
  const signs = [
    ...skills.map((it) => holdsSkills(join(folder, it))),
    ...[...commands, ...agents].map(holdsText),
  ];
  return (await Promise.all(signs)).includes(true);
}

export const isDocument = (name: string) => /^(?!\.|readme\.).*\.md$/i.test(name);

/** The name of the file that makes this folder a skill. */
export async function skillFileIn(folder: string): Promise<string | undefined> {
  if (!(await tryStat(folder))?.isDirectory()) return undefined;
  const names = await namesIn(folder).catch(() => []);
  return names.find((name) => name === 'SKILL.md') ?? names.find((name) => /^skill\.md$/i.test(name));
}

async function holdsSkills(folder: string): Promise<boolean> {
  for (const name of ['.', ...(await namesIn(folder))])
    if (await skillFileIn(join(folder, name))) return true;
  return false;
}
