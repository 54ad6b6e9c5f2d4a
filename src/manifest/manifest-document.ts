import type * as z from 'zod/mini';
import type { PillionError } from '../base/errors.js';
import { isRecord } from '../base/json.js';
import { checkFields, keyIn, type FieldProblem } from './check-fields.js';
import type { Declared } from '../ports/descriptor.js';
import {
  formatPlace,
  manifestError,
  quote,
  type FieldPath,
  type ManifestProblem,
  type Position,
} from './manifest-error.js';

/** A parsed manifest, whatever its syntax. */
export interface ManifestSource {
  readonly file: string;
  readonly value: unknown;
  /** The extension's id, if the manifest has a valid one. */
  readonly id: string | undefined;
  /** Where a field is written or, if it is missing, the nearest thing around it. */
  locate(path: FieldPath): Position;
}

export const ID_PATTERN = /^[a-zA-Z0-9][a-zA-Z0-9._-]{0,63}$/;

export function idIn(manifest: unknown, idField: string): string | undefined {
  const id = isRecord(manifest) ? manifest[keyIn(manifest, idField)] : undefined;
  return typeof id === 'string' && ID_PATTERN.test(id.trim()) ? id.trim() : undefined;
}

/** Reads a manifest by a schema, and gives every field its place in the file. Paths are spelt as the schema does. */
export class ManifestDocument {
  constructor(private readonly source: ManifestSource) {}

  /**
   * Throws `MANIFEST_INVALID`. A wrong value in `versionField` is reported alone, since the
   * other fields then follow rules that are not these.
   */
  read<Schema extends z.ZodMiniType>(schema: Schema, versionField?: string): z.output<Schema> {
    const checked = checkFields(schema, this.source.value);
    if (!checked.problems) return checked.value;
    const version = checked.problems.find(({ path, missing }) => path[0] === versionField && !missing);
    const [first, ...others] = version ? [version] : checked.problems;
    throw this.#error(first, others);
  }

  error(path: FieldPath, problem: string): PillionError {
    return this.#error({ path, problem }, []);
  }

  where(path: FieldPath): string {
    return formatPlace(this.source.file, this.#place(path));
  }

  declared(name: string, path: FieldPath): Declared {
    return { name, where: this.where(path) };
  }

  /** The names of the list at `path`. One that is repeated counts once. */
  declaredIn(path: FieldPath, names: readonly string[] = []): Declared[] {
    const first = new Map<string, number>();
    for (const [index, name] of names.entries()) if (!first.has(name)) first.set(name, index);
    return [...first].map(([name, index]) => this.declared(name, [...path, index]));
  }

  refuseRepeats(path: FieldPath, names: readonly string[] = []): void {
    const seen = new Set<string>();
    for (const [index, name] of names.entries()) {
      if (seen.has(name)) throw this.error([...path, index], `${quote(name)} is listed twice. Keep one.`);
      seen.add(name);
    }
  }

  #error(first: FieldProblem, others: readonly FieldProblem[]): PillionError {
    const placed = ({ path, problem }: FieldProblem): ManifestProblem => ({ ...this.#place(path), problem });
    return manifestError(this.source.file, [placed(first), ...others.map(placed)], {
      extension: this.source.id,
    });
  }

  #place(path: FieldPath): Position & { path: FieldPath } {
    let value = this.source.value;
    const written = path.map((step) => {
      const key = isRecord(value) && typeof step === 'string' ? keyIn(value, step) : step;
      value = (value as Record<string | number, unknown> | null | undefined)?.[key];
      return key;
    });
    return { ...this.source.locate(written), path: written };
  }
}
