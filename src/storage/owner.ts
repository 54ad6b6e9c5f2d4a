import { hash, randomBytes } from 'node:crypto';
import { readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { attempt } from '../base/errors.js';
import { hasCode } from './storage-error.js';

const ownerName = /^\d+-(?<pid>\d+)-(?<space>[\da-f]+)-[\da-f]+$/;

export const randomHex = () => randomBytes(6).toString('hex');

/** A name for something that this process owns, from which others can tell whether it still runs. Older ones sort first. */
export function newOwnerName(): string {
  return [String(Date.now()).padStart(15, '0'), process.pid, pidSpace(), randomHex()].join('-');
}

export const isOwnerName = (name: string) => ownerName.test(name);

export const pidOf = (name: string) => Number(ownerName.exec(name)?.groups?.['pid']);

/** On another machine or in another container, where its process cannot be asked. */
export function ownerIsElsewhere(name: string): boolean {
  return ownerName.exec(name)?.groups?.['space'] !== pidSpace();
}

export function ownerIsGone(name: string): boolean {
  if (ownerIsElsewhere(name)) return false;
  try {
    process.kill(pidOf(name), 0);
    return false;
  } catch (thrown) {
    return hasCode(thrown, 'ESRCH');
  }
}

let ownPidSpace: string | undefined;

/** Names the machine and container in which this process's id means something. */
function pidSpace(): string {
  return (ownPidSpace ??= hash('sha256', hostname() + pidNamespace()).slice(0, 8));
}

const pidNamespace = () => attempt(() => readlinkSync('/proc/self/ns/pid')) ?? '';
