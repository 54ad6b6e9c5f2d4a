import { lineText, type Box, type Diagram, type Line } from './diagram.js';

/** A `stateDiagram-v2`. States get made-up ids, since Mermaid's own may hold no dots and be no keywords. */
export function mermaidText({ root, anyState, arrows }: Diagram): string {
  const ids = new Map<string, string>();
  const idOf = (id: string) => {
    if (!ids.has(id)) ids.set(id, `s${ids.size}`);
    return ids.get(id);
  };

  const declare = (box: Box): string[] => {
    const id = idOf(box.id);
    if (box.children.length === 0) {
      return [
        `state "${escape(box.title)}" as ${id}`,
        ...(box.lines.length > 0 ? [`${id} : ${label(box.lines)}`] : []),
        ...(box.type === 'final' ? [`${id} --> [*]`] : []),
      ];
    }
    return [
      `state "${escape(box.title)}" as ${id} {`,
      ...indent(contents(box)),
      '}',
      // Mermaid refuses a description on a state with children.
      ...(box.lines.length > 0 ? [`note right of ${id} : ${label(box.lines)}`] : []),
    ];
  };
  const contents = ({ type, initial, children }: Box): string[] => [
    ...children.flatMap((child, index) => [
      ...(type === 'parallel' && index > 0 ? ['--'] : []),
      ...declare(child),
    ]),
    ...(initial === undefined ? [] : [`[*] --> ${idOf(initial)}`]),
  ];

  // Regions can be divided only within a state.
  const framed = { ...root, id: `frame ${root.id}`, lines: [] };
  const body = [
    ...(root.type === 'parallel' && root.children.length > 0 ? declare(framed) : contents(root)),
    ...(anyState ? declare(anyState) : []),
    ...arrows.map(({ from, to, lines }) => `${idOf(from)} --> ${idOf(to)} : ${label(lines)}`),
  ];
  return ['stateDiagram-v2', ...indent(body), ''].join('\n');
}

const indent = (lines: readonly string[]) => lines.map((line) => `  ${line}`);
const label = (lines: readonly Line[]) => lines.map((line) => escape(lineText(line))).join('<br>');

/** Whatever Mermaid could read as syntax, markup or Markdown becomes an entity. */
function escape(text: string): string {
  return text.replace(
    /(?<=direction) |[^\p{L}\p{N} .,/()[\]…]/giu,
    (character) => `#${character.codePointAt(0)};`,
  );
}
