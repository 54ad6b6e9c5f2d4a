const LONGEST = 64;
const PORTABLE = /^[A-Za-z_][\w-]{0,63}$/;

/**
 * A name that every model provider takes. One that has to change ends in a hash of the original, so that it is the same
 * in every host, whichever tools stand beside it.
 */
export function portableName(name: string): string {
  if (PORTABLE.test(name)) return name;
  const suffix = `_${fnv1a(name)}`;
  const plain = name.replace(/[^\w-]/g, '_').replace(/^(?=[\d-])/, '_');
  return plain.slice(0, LONGEST - suffix.length) + suffix;
}

/** This also runs in a browser, whose own hashes are asynchronous. */
function fnv1a(text: string): string {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++)
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return (hash >>> 0).toString(16).padStart(8, '0');
}
