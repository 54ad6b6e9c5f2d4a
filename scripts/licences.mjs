// The licence notices that a bundle must carry for the packages inside it.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The first line of a bundle, from which `file` leads to its notices. */
export function bannerFor(file) {
  return `/*! For the work of others in here, see ${file} */`;
}

/** The notices of every package that has a file among `inputs`. */
export function noticesFor(inputs) {
  const folders = inputs.flatMap(
    (input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input.replaceAll('\\', '/')) ?? [],
  );
  const notices = [...new Set(folders)].sort((a, b) => a.localeCompare(b)).map(noticeOf);
  return notices.join(`\n${'-'.repeat(80)}\n\n`);
}

function noticeOf(folder) {
  const { name, version, license, repository } = JSON.parse(
    readFileSync(join(folder, 'package.json'), 'utf8'),
  );
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`A bundle contains ${name}, which has no licence file to pass on.`);
  const sources = [repository?.url ?? repository ?? `the package ${name}`];
  // elkjs is compiled from ELK, whose licence asks for a pointer to the source.
  if (name === 'elkjs') sources.push('https://github.com/eclipse/elk');
  const text = readFileSync(join(folder, file), 'utf8');
  return `${name} ${version} (${license})\nSource code: ${sources.join(' and ')}\n\n${text}`;
}
