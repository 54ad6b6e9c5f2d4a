// A section for each dialect in the list that hosts use, from its entry there and from its format.
import { code, codes, table } from './markdown.mjs';
import { commentOn } from './sources.mjs';
import { commentAbove, declarationOf, sourceFile } from './syntax.mjs';

export async function dialectSections(dialects) {
  const list = declarationOf(sourceFile('dialects/dialects'), 'dialects');
  const sections = dialects.map(async (dialect, index) => {
    const { name } = list.node.init.elements[index];
    const { file, statement } = declarationOf(list.file, name);
    const facts = Object.entries(factsOf(name, dialect, await dialect.format())).filter(([, fact]) => fact);
    return [
      `## ${code(name)}`,
      commentAbove(file, statement),
      table(facts.map(([Topic, fact]) => ({ Topic, 'This dialect': fact }))),
    ].join('\n\n');
  });
  return (await Promise.all(sections)).join('\n\n');
}

function factsOf(name, dialect, { companion, hooks, capabilities = [] }) {
  const { manifests, workspaceFiles = [], entryFields = {}, option } = dialect;
  const rule = (key) => {
    if (dialect[key] && !commentOn(dialect, key)) throw new Error(`${name}.${key} needs a doc comment.`);
    return commentOn(dialect, key);
  };
  return {
    'Claims a folder with': codes(manifests),
    'Also reads': companion && code(companion),
    'Claims a folder with no manifest': rule('claimsFolder'),
    'Claims a file or an entry': rule('claims'),
    'A catalog finds in the workspace': codes(workspaceFiles),
    'Adds to an entry': codes(Object.keys(entryFields)),
    'Option of `createHost`':
      option &&
      `[${code(option.name)}](options.md#${option.name}): ${codes(Object.keys(option.schema.shape))}`,
    'Hook points of its own': hooks && `[${Object.keys(hooks).length}](${name}-hooks.md)`,
    'Capabilities on any host': codes(capabilities),
  };
}
