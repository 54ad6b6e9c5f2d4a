// What `process.execPath` is. It is Node only in the plainest case.

/** The application is inside the executable, which runs no other script. */
export function isCompiled(): boolean {
  const { Deno } = globalThis as { Deno?: { build: { standalone?: boolean } } };
  if (process.versions.deno) return !!Deno?.build.standalone;
  // The folder in which Bun keeps the embedded files, on POSIX and on Windows.
  if (process.versions.bun) return /^(?:\/\$bunfs|B:[\\/]~BUN)[\\/]/.test(process.argv[1] ?? '');
  return 'pkg' in process || process.getBuiltinModule('node:sea').isSea();
}

/** The file that this application was started from. Under `node -e` there is none. */
export function mainFile(): string | undefined {
  const isPackaged = 'electron' in process.versions ? !('defaultApp' in process) : isCompiled();
  return isPackaged ? process.execPath : process.argv[1];
}
