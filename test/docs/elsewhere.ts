const install = 'test/install/install.test.ts';

/**
 * The commands of the manual that need the registry or a clone, so that shell.ts cannot run them. Each has the file that
 * does the same work, and the words there that show it.
 */
export const elsewhere: Record<string, [file: string, words: string]> = {
  'npm ci && npm start': [install, 'the example agent runs'],
  'npm ci && npm test': ['package.json', '"test": "npm run build && vitest run"'],
  'npm ci && npm pack': ['test/install/pack.ts', "'npm', 'pack'"],
  'npm install /path/to/pillion-0.1.0.tgz': [install, "'a tarball'"],
  'npm install git+file:///path/to/pillion': [install, "'a git URL'"],
};
