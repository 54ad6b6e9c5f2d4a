import picomatch from 'picomatch';
import { attempt } from '../base/errors.js';

/** One entry of a manifest's `files`. A glob that matches a folder takes in what the folder holds. */
export interface FileGlob {
  readonly negated: boolean;
  /** The path, or a folder above it, matches. */
  covers(path: string): boolean;
  /** Something below the folder may match. */
  reaches(folder: string): boolean;
  /** It spells out this file or folder name, or its leading dot, where a wildcard would only happen to match. */
  names(name: string): boolean;
}

const options = { dot: true, windows: false, nonegate: true };

export function compileGlob(entry: string): FileGlob {
  const negated = isNegated(entry);
  const glob = patternOf(entry);
  const matches = picomatch(glob, options);
  const steps = stepsOf(glob);
  const words = glob.split(/[/{},()|]/);
  const dotted = words.filter((word) => word.startsWith('.')).map((word) => picomatch(word, options));
  return {
    negated,
    covers(path) {
      for (let end = path.length; end > 0; end = path.lastIndexOf('/', end - 1)) {
        if (matches(path.slice(0, end))) return true;
      }
      return false;
    },
    reaches: (folder) => folder.split('/').every((name, depth) => steps[depth]?.(name) ?? true),
    names: (name) => words.includes(name) || dotted.some((match) => match(name)),
  };
}

/** Why a manifest may not have this entry, if it may not. */
export function globProblem(entry: string): string | undefined {
  if (entry.replace(/^!/, '').trim() === '') return 'Must not be blank.';
  if (entry.includes('\\')) return 'Separate folders with "/", on Windows too.';
  const escapes = /(?:^!?|[{,(|])(?:\/|~\/|[a-z]:)|(?:^!?|[/{,(|])\.\.(?:$|[/},)|])/i;
  if (escapes.test(entry)) return `Must stay inside the extension's folder: no absolute path, and no "..".`;
  const matcher = attempt(() => picomatch(patternOf(entry), { ...options, strictBrackets: true }));
  return matcher ? undefined : 'This is not a valid glob. Check its brackets.';
}

/** `!(a|b)` is a pattern of its own, not a negation. */
function isNegated(entry: string): boolean {
  return entry.startsWith('!') && !entry.startsWith('!(');
}

function patternOf(entry: string): string {
  const steps = (isNegated(entry) ? entry.slice(1) : entry).split('/');
  return steps.filter((step) => step !== '' && step !== '.').join('/') || '**';
}

/** A matcher for each leading step of the glob that stands for exactly one name. */
function stepsOf(glob: string): picomatch.Matcher[] {
  const steps = glob.split('/');
  const count = (step: string, brackets: RegExp) => step.match(brackets)?.length ?? 0;
  const open = steps.findIndex(
    (step) => step.includes('**') || count(step, /[{([]/g) !== count(step, /[})\]]/g),
  );
  return (open < 0 ? steps : steps.slice(0, open)).map((step) => picomatch(step, options));
}
