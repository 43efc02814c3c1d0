// Reading and changing the notebook's cells, for Claude's tools.

import { Touched } from './touched.js';
import { hasStableIds } from './unsaved.js';

/** @import { ICodeCellModel } from '@jupyterlab/cells' */
/** @import { IOutput } from '@jupyterlab/nbformat' */
/** @import { Edit, Panel } from './types.d.ts' */

const MAX_REPLY_CHARACTERS = 3_000_000; // a message of 10 MiB closes the websocket, and a character can take 3 bytes
const MAX_TEXT_CHARACTERS = 20_000;
const TOO_LARGE = '[too large to read with the rest]';
const PROSE = ['text/plain', 'text/latex'];
const MARKUP = ['text/html', 'text/markdown'];
const READABLE = /^text\/|^image\/|json$/;

/** @param {import('./connection.js').Connection} connection */
export function serveCells(connection) {
  const { panel } = connection;
  const touched = Touched.of(panel);
  connection.serve('ids', () =>
    hasStableIds(panel.context) ? [...panel.context.model.cells].map((it) => it.id) : null,
  );
  connection.serve('cells', ({ whole }) => ({ cells: read(panel, whole), now: Date.now() }));
  connection.serve('edit', (batch) => {
    edit(panel, batch);
    for (const change of batch.edits) touched.note(change.id, 'after' in change);
  });
  connection.serve('show_outputs', (shown) => {
    showOutputs(panel, shown);
    touched.note(shown.id);
  });
}

/**
 * Every cell's source, and the kinds of its outputs. Only the `whole` ones come with the contents.
 * @param {Panel} panel
 * @param {string[]} whole
 */
function read(panel, whole) {
  const { cells } = panel.context.model.sharedModel;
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
    const { outputs = [], attachments = {}, execution_count } = cell.toJSON();
    const isWhole = whole.includes(cell.id);
    return {
      id: cell.id,
      cell_type: cell.cell_type,
      source: cell.getSource(),
      execution_count,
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

/**
 * All or nothing, and one step for the notebook's undo. A cell's text has an undo history of its own, so a replaced
 * cell is taken out and put back.
 * @param {Panel} panel
 * @param {{edits: Edit[], expected: Record<string, string>, deadline: number}} batch
 */
function edit(panel, { edits, expected, deadline }) {
  const doc = panel.context.model.sharedModel;
  const indexOf = (/** @type {string | null} */ id) => doc.cells.findIndex((cell) => cell.id === id);
  if (Date.now() > deadline) throw new Error('The page was too slow, so nothing was changed.');
  if (panel.context.model.readOnly) throw new Error('The notebook is read-only, so nothing was changed.');
  check(panel, edits, expected);
  const { content } = panel;
  const active = content.activeCell?.model.id ?? null;
  const { undoManager } = /** @type {import('@jupyter/ydoc').YNotebook} */ (doc);
  undoManager.stopCapturing();
  for (const change of edits) {
    if (change.op === 'insert') {
      const { id, type, source } = change;
      doc.insertCell(indexOf(change.after) + 1, { id, cell_type: type, source });
      continue;
    }
    const index = indexOf(change.id);
    const old = doc.getCell(index).toJSON();
    doc.deleteCell(index);
    if (change.op === 'move') doc.insertCell(indexOf(change.after) + 1, old);
    // The old outputs would pass for the new code's.
    const cleared = old.cell_type === 'code' ? { outputs: [], execution_count: null } : {};
    if (change.op === 'replace') doc.insertCell(index, { ...old, ...cleared, source: change.source });
  }
  undoManager.stopCapturing();
  if (indexOf(active) >= 0) content.activeCellIndex = indexOf(active);
  for (const { id, op } of edits) {
    const cell = content.widgets[indexOf(id)];
    if (op !== 'delete' && cell?.model.type === 'markdown') Object.assign(cell, { rendered: true });
  }
}

/**
 * @param {Panel} panel
 * @param {Edit[]} edits
 * @param {Record<string, string>} expected
 */
function check(panel, edits, expected) {
  const models = new Map([...panel.context.model.cells].map((model) => [model.id, model]));
  const ids = new Set(models.keys());
  /** @type {(id: string, why: string) => never} */
  const refuse = (id, why) => {
    throw new Error(`Cell ${id} ${why}, so nothing was changed.`);
  };
  for (const change of edits) {
    const { id, op } = change;
    const model = models.get(id);
    if ('after' in change && change.after !== null && !ids.has(change.after)) refuse(change.after, 'is gone');
    if (ids.has(id) === (op === 'insert')) refuse(id, op === 'insert' ? 'is there already' : 'is gone');
    if (id in expected && model?.sharedModel.getSource() !== expected[id])
      refuse(id, 'has just been changed by the user');
    if (/** @type {ICodeCellModel} */ (model)?.executionState === 'running') refuse(id, 'is running or queued');
    if (model?.getMetadata(op === 'delete' ? 'deletable' : 'editable') === false) refuse(id, 'is locked');
    if (op === 'delete') ids.delete(id);
    else ids.add(id);
  }
}

/**
 * @param {Panel} panel
 * @param {{id: string, source: string, outputs: IOutput[]}} shown
 */
function showOutputs(panel, { id, source, outputs }) {
  const model = /** @type {ICodeCellModel | undefined} */ ([...panel.context.model.cells].find((it) => it.id === id));
  if (model?.sharedModel.getSource() !== source) throw new Error('the user changed the cell while it ran');
  model.trusted = true;
  model.executionCount = null; // it ran inside another cell, and has no number of its own
  model.outputs.fromJSON(outputs);
}
