// The verbs, flags and exit codes of the command line, from the definitions that it runs on.
import { code, codes, linkToHeading, sentence, table } from './markdown.mjs';
import { commentAbove, declarationOf, sourceFile } from './syntax.mjs';

const nameOf = ({ usage }) => usage.split(' ')[0];
const takers = (verbs, flag) => verbs.filter(({ options }) => options.includes(flag));

function flagRow([flags, description, choices]) {
  const meaning = [sentence(description), choices && `One of ${codes(choices)}.`];
  return { Flag: code(flags), Meaning: meaning.filter(Boolean).join(' ') };
}

export function verbSections(verbs) {
  const sections = verbs.flatMap((verb) => {
    const own = verb.options.filter((flag) => takers(verbs, flag).length === 1);
    const shared = verb.options
      .filter((flag) => !own.includes(flag))
      .map(([flags]) => /--\S+/.exec(flags)[0]);
    return [
      `### ${code(nameOf(verb))}`,
      `${code(`pillion ${verb.usage}`)}: ${verb.summary}.`,
      own.length > 0 && table(own.map(flagRow)),
      shared.length > 0 && `[Shared flags](#shared-flags): ${codes(shared)}.`,
      `For example: ${codes(verb.examples.map((example) => `pillion ${example}`))}.`,
    ];
  });
  const links = verbs.map((verb) => linkToHeading(code(nameOf(verb)))).join(', ');
  return [links, ...sections].filter(Boolean).join('\n\n');
}

export function sharedFlagsTable(verbs) {
  const flags = [...new Set(verbs.flatMap(({ options }) => options))];
  return table(flags.filter((flag) => takers(verbs, flag).length > 1).map(flagRow));
}

export function exitCodesTable() {
  const { file, node } = declarationOf(sourceFile('cli/command'), 'exitCodes');
  return table(
    node.init.expression.properties.map((it) => ({
      'Exit code': it.value.raw,
      Meaning: commentAbove(file, it),
    })),
  );
}
