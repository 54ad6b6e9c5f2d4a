// A preload that kills its process at the nth change that it makes below PILLION_HOME, before that change.
import fs from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';

let left = Number(process.env.KILL_AT);
const step = () => --left === 0 && process.kill(process.pid, 'SIGKILL');
const counts = (path) => String(path).startsWith(process.env.PILLION_HOME) && !/leases/.test(path);

for (const name of ['mkdir', 'open', 'rename', 'rm', 'cp']) {
  const real = fs[name];
  fs[name] = (path, ...rest) => {
    const isLocking = /\.lock/.test(path) && !/draft$/.test(path);
    if (counts(path) && !isLocking && rest[0] !== 'r') step();
    // Between the files of one copy, too.
    if (name === 'cp')
      return real(path, rest[0], { ...rest[1], filter: (from) => (step(), rest[1].filter(from)) });
    return real(path, ...rest);
  };
}
syncBuiltinESMExports();
