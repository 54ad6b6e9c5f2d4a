// The build replaces this file with a bundle of proper-lockfile that leaves the process alone.
// See scripts/quiet-lockfile.mjs.
export { lock } from 'proper-lockfile';
