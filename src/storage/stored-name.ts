import { hash } from 'node:crypto';

/** Whose state and data these are. Of the extensions that have had one id, all but one have a tag. */
export interface DataKey {
  readonly extension: string;
  readonly tag?: string | undefined;
}

/** The name of its files. The hash keeps ids apart that differ only in case, or in what a file name cannot hold. */
export function storedName({ extension, tag }: DataKey): string {
  const readable = extension.replace(/[^\w-]/g, '_').slice(-48);
  return [readable, hash('sha256', extension).slice(0, 16), ...(tag === undefined ? [] : [tag])].join('-');
}

export const isSameKey = (a: DataKey, b: DataKey) => a.extension === b.extension && a.tag === b.tag;
