/**
 * A definition as a plain object. Its methods stay bound to it. An instance of a class gives its methods
 * and fields only by the `names` given, since the rest is its own state.
 */
export function membersOf<T extends object>(
  definition: T,
  names: readonly (keyof T & string)[],
): { [Name in keyof T]: OmitThisParameter<T[Name]> } {
  const members = (isPlain(definition) ? (Object.keys(definition) as (keyof T)[]) : names).map((name) => {
    const member = definition[name];
    return [name, typeof member === 'function' ? member.bind(definition) : member];
  });
  return Object.fromEntries(members.filter(([, member]) => member !== undefined));
}

export function isPlain(definition: object): boolean {
  return [Object.prototype, null].includes(Object.getPrototypeOf(definition));
}
