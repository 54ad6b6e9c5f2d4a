// The workspace service is a capability that a manifest gives itself. So without a grant it changes only what nothing
// runs or takes its settings from. No list of those that are run could be whole, so this one lists the others.

const DOCUMENT = /\.(?:md|markdown|txt|log|csv|tsv|jsonl|pdf|png|jpe?g|gif|webp)$/i;
/** These have the ending of a document, and are not one. */
const BUILD_FILE = /^(?:CMakeLists|.*requirements.*|constraints.*)\.txt$/i;

/** @param open Dot folders at the top that count as any other. The rest are the settings of some program. */
export function isDocument(pathFromRoot: string, open: readonly string[] = []): boolean {
  const names = pathFromRoot.split('/');
  const isSettings = (name: string, depth: number) =>
    name === 'node_modules' || (name.startsWith('.') && !(depth === 0 && open.includes(name)));
  return DOCUMENT.test(pathFromRoot) && !BUILD_FILE.test(names.at(-1)!) && !names.some(isSettings);
}
