import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { ExtensionDescriptor } from '../ports/descriptor.js';

const PROGRAMS = process.platform === 'win32' ? 'Scripts' : 'bin';
const IN_ENVIRONMENT =
  /^(?:\$\{\w+\}[\\/]|\.[\\/])?(\.?\w[\w.-]*)[\\/](?:bin|Scripts)[\\/]python[\d.]*(?:\.exe)?$/;

export const PYTHON = /^(?:python|pypy)[\d.]*t?(?:\.exe)?$/;

/** Where an extension has, or would have, its virtual environment: `.venv`, unless its command lies in another. */
export function environmentOf({ folder, runtime }: Pick<ExtensionDescriptor, 'folder' | 'runtime'>) {
  const named = IN_ENVIRONMENT.exec(runtime?.command ?? '')?.[1];
  const root = join(folder, named ?? '.venv');
  const programs = join(root, PROGRAMS);
  const python = join(programs, process.platform === 'win32' ? 'python.exe' : 'python');
  return { root, programs, python, isNamed: named !== undefined };
}

export const isEnvironment = (folder: string) => existsSync(join(folder, 'pyvenv.cfg'));

/** Every virtual environment has such links, which lead out of it to the Python that made it. */
export function isInterpreterLink(link: string, target: string): boolean {
  return PYTHON.test(basename(target)) && isEnvironment(dirname(dirname(link)));
}
