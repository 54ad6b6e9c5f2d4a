import { dirname } from 'node:path';
import { shellWords } from '../../../base/shell-word.js';

/** The usual ways in which a script says "my folder". */
const OWN_FOLDER =
  /\$\(\s*dirname\s+(?:--\s+)?"?(?:\$\((?:readlink -f|realpath)\s+"?[^()\s]+?"?\)|\$0|\$\{0\}|\$BASH_SOURCE|\$\{BASH_SOURCE[^}]*\})"?\s*\)|\$\{(?:0|BASH_SOURCE(?:\[0\])?)%\/\*\}|%~dp0/g;
const FOLDER_BY_CD = /\$\(\s*cd\s+(?:--\s+|-P\s+)?"?([^"&;()]+?)"?\s*(?:&?\d?>[^;]*?)?(?:&&|;)\s*pwd[^)]*\)/g;
const COMMAND = /(?:"[^"]*"|'[^']*'|[^\n;&|"'])+/g;

/** The commands of a script, each as its words, as far as can be told without running it. */
export function commandsIn(text: string, env: Readonly<Record<string, string>>, script?: string): string[][] {
  const variables = new Map(Object.entries(env));
  const plain = text
    .replace(/\\\r?\n/g, ' ')
    .replace(/(?:^|[ \t])#.*/gm, '')
    .replace(OWN_FOLDER, (written) => (script ? `${dirname(script)}/` : written))
    .replace(FOLDER_BY_CD, '$1');
  return (plain.match(COMMAND) ?? []).map((command) => {
    const words = shellWords(command).map((word) =>
      word.replace(
        /\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})/g,
        (written, bare?: string, braced?: string, fallback?: string) =>
          variables.get(bare ?? braced ?? '') ?? fallback ?? written,
      ),
    );
    for (const word of words) {
      const [, name, value = ''] = /^(\w+)=(.*)$/.exec(word) ?? [];
      if (name) variables.set(name, value);
    }
    return words;
  });
}
