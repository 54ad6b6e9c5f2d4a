import { useMemo } from 'preact/hooks';
import { diff, markWords, type Piece } from '../model/diff.js';

/** Where two payloads differ, down to the word. */
export function Changes({ before, after }: { before: unknown; after: unknown }) {
  const changes = useMemo(
    () =>
      diff(before, after).map((it) => ({
        ...it,
        words: it.before !== undefined && it.after !== undefined ? markWords(it.before, it.after) : undefined,
      })),
    [before, after],
  );
  return (
    <div class="diff">
      {changes.length === 0 && <span class="faint">No difference in what was captured.</span>}
      {changes.map(({ path, words, ...sides }) => (
        <>
          {sides.before !== undefined && (
            <del class="text bad">
              − {path}: {words?.before.map(drawPiece) ?? sides.before}
            </del>
          )}
          {sides.after !== undefined && (
            <ins class="text good">
              + {path}: {words?.after.map(drawPiece) ?? sides.after}
            </ins>
          )}
        </>
      ))}
    </div>
  );
}

const drawPiece = ({ text, isChanged }: Piece) => (isChanged ? <mark>{text}</mark> : text);
