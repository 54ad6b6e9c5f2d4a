import { shorten } from '../base/shorten.js';

const SHOWN_LENGTH = 200;

/** Says where two JSON values first differ, if they do. */
export function firstDifference(recorded: unknown, replayed: unknown, path = ''): string | undefined {
  if (recorded === replayed) return undefined;
  if (!isContainer(recorded) || !isContainer(replayed) || Array.isArray(recorded) !== Array.isArray(replayed))
    return `${path} is ${show(recorded)} in the trace, and ${show(replayed)} in the replay`;

  for (const key of new Set([...Object.keys(replayed), ...Object.keys(recorded)])) {
    const difference = firstDifference(recorded[key], replayed[key], path ? `${path}.${key}` : key);
    if (difference !== undefined) return difference;
  }
  return undefined;
}

function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

function show(value: unknown): string {
  const json = JSON.stringify(value) ?? 'missing';
  return shorten(json, SHOWN_LENGTH);
}
