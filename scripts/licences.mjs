// The licence notices that a bundle must carry for the packages inside it.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** esbuild's `banner` for a bundle whose notices are in `file`. */
export function bannerFor(file) {
  return { js: `/*! Contains the work of others: see ${file} beside this file. */` };
}

/** The notices of every package among the inputs of esbuild's `metafile`. */
export function noticesFor(metafile) {
  const folders = Object.keys(metafile.inputs).flatMap(
    (input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? [],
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
  const sources = [repository.url ?? repository];
  // elkjs is compiled from ELK, whose licence asks for a pointer to the source.
  if (name === 'elkjs') sources.push('https://github.com/eclipse/elk');
  const text = readFileSync(join(folder, file), 'utf8');
  return `${name} ${version} (${license})\nSource code: ${sources.join(' and ')}\n\n${text}`;
}
