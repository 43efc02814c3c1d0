// Reading the notebook's cells, for Claude's tools.

import { hasStableIds } from './unsaved.js';

/** @import { Panel } from './types.d.ts' */

const MAX_REPLY_CHARACTERS = 3_000_000; // a message of 10 MiB closes the websocket, and a character can take 3 bytes
const MAX_TEXT_CHARACTERS = 20_000;
const TOO_LARGE = '[too large to read with the rest]';
const PROSE = ['text/plain', 'text/latex'];
const MARKUP = ['text/html', 'text/markdown'];
const READABLE = /^text\/|^image\/|json$/;

/** @param {import('./connection.js').Connection} connection */
export function serveCells(connection) {
  const { panel } = connection;
  connection.serve('ids', () =>
    hasStableIds(panel.context) ? [...panel.context.model.cells].map((it) => it.id) : null,
  );
  connection.serve('stored_cell', ({ id }) => {
    const model = [...panel.context.model.cells].find((it) => it.id === id);
    const cell = model?.toJSON() ?? null;
    if (cell?.cell_type === 'code') cell.metadata.trusted = model?.trusted; // the metadata can be out of date
    return JSON.stringify(cell).length < MAX_REPLY_CHARACTERS ? cell : null;
  });
  connection.serve('cells', ({ whole, down_to, most }) => {
    const { cells } = panel.context.model.sharedModel;
    const end = cells.findIndex((cell) => cell.id === down_to) + 1;
    return { cells: read(down_to ? cells.slice(Math.max(end - most, 0), end) : cells, whole), now: Date.now() };
  });
}

/**
 * Every cell's source, and the kinds of its outputs. Only the `whole` ones come with the contents.
 * @param {Panel['context']['model']['sharedModel']['cells']} cells
 * @param {string[]} whole
 */
function read(cells, whole) {
  let room = MAX_REPLY_CHARACTERS - cells.reduce((sum, cell) => sum + cell.getSource().length + 200, 0);
  if (room < 0) throw new Error('The notebook has over 3 million characters of source, which is too much to read.');

  /** @param {unknown} value */
  function trimmed(value) {
    let text = withoutRedrawnLines(joined(value));
    const half = MAX_TEXT_CHARACTERS / 2;
    if (text.length > 2 * half) text = `${text.slice(0, half)}\n… cut …\n${text.slice(-half)}`;
    return ifItFits(text) ?? TOO_LARGE;
  }

  /** @param {unknown} value */
  function ifItFits(value) {
    const { length } = JSON.stringify(value);
    if (length > room) return null;
    room -= length;
    return value;
  }

  /**
   * A picture or a chart is of no use in part, and markup may hold either.
   * @param {string} type
   * @param {unknown} value
   */
  function form(type, value) {
    if (PROSE.includes(type)) return trimmed(value);
    if (!MARKUP.includes(type)) return ifItFits(value);
    return ifItFits(value) ?? ifItFits(`<p>[only the start of this]</p>${joined(value).slice(0, room / 4)}`);
  }

  /**
   * A form that is left out is an empty text, and one that is too large is null.
   * @param {Record<string, unknown>} data
   * @param {boolean} isWhole
   */
  function bundle(data, isWhole) {
    const isSpare = (/** @type {string} */ type) => type === 'image/jpeg' && 'image/png' in data;
    const keep = (/** @type {string} */ type) => isWhole && READABLE.test(type) && !isSpare(type);
    return Object.fromEntries(Object.entries(data).map(([type, it]) => [type, keep(type) ? form(type, it) : '']));
  }

  return cells.map((cell) => {
    /** @type {any} */
    const { outputs = [], attachments = {}, execution_count, metadata } = cell.toJSON();
    const isWhole = whole.includes(cell.id);
    return {
      id: cell.id,
      cell_type: cell.cell_type,
      source: cell.getSource(),
      execution_count,
      metadata: { tags: metadata.tags },
      is_busy: /** @type {{executionState?: string}} */ (cell).executionState === 'running',
      attachments: Object.fromEntries(Object.entries(attachments).map(([name, it]) => [name, bundle(it, isWhole)])),
      outputs: outputs.map((/** @type {any} */ { output_type, ename, name, data = {}, metadata, text, traceback }) => ({
        output_type,
        ename,
        name,
        metadata: { needs_background: metadata?.needs_background },
        data: bundle(data, isWhole),
        text: isWhole ? trimmed(text ?? traceback?.join('\n') ?? '') : '',
      })),
    };
  });
}

/**
 * JupyterLab cannot move the cursor up, so it keeps a line for each step of a nested progress bar.
 * @param {string} text
 */
function withoutRedrawnLines(text) {
  const goesUp = (line = '') => line.endsWith('\x1b[A');
  return text
    .split('\n')
    .filter((line, index, lines) => !(goesUp(line) && goesUp(lines[index + 1])))
    .join('\n');
}

/** @param {unknown} value */
function joined(value) {
  return Array.isArray(value) ? value.join('') : String(value);
}
