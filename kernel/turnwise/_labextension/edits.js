// Changing the notebook's cells: all or nothing, as one step for the notebook's undo, and without moving the cursor.

import { Cursor } from './cursor.js';
import { notebook } from './lab.js';
import { Touched } from './touched.js';

/** @import { ICodeCellModel } from '@jupyterlab/cells' */
/** @import { ISharedCell, ISharedCodeCell, YNotebook } from '@jupyter/ydoc' */
/** @import { Connection } from './connection.js' */
/** @import { Edit, Panel, Run } from './types.d.ts' */

/** @param {Connection} connection */
export function serveEdits(connection) {
  const { panel } = connection;
  const touched = Touched.of(panel);
  connection.serve('edit', ({ edits, expected, deadline }, begin) => {
    if (Date.now() > deadline) throw new Error('The page was too slow, so nothing was changed.');
    const { views } = connection;
    const cursors = views.map((view) => new Cursor(view));
    check(panel, edits, expected, cursors);
    begin();
    for (const view of views) expandSections(view, edits);
    keeping(cursors, edits, () => asOneStep(panel, edits));
    for (const change of edits) touched.note(change.id, 'after' in change);
  });
  connection.serve('check_edit', ({ edits, expected }) => {
    const cursors = connection.views.map((view) => new Cursor(view));
    check(panel, edits, expected, cursors);
  });
}

/**
 * @param {Panel} panel
 * @param {Edit[]} edits
 * @param {Record<string, string>} expected
 * @param {Cursor[]} cursors
 */
function check(panel, edits, expected, cursors) {
  if (panel.context.model.readOnly) throw new Error('The notebook is read-only, so nothing was changed.');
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
    // Their next keys would go to another cell, or be taken for commands.
    if (op === 'delete' && cursors.some((it) => it.isEditing && it.cellId === id))
      refuse(id, "has the user's cursor in it and cannot be deleted now");
    if (op === 'delete') ids.delete(id);
    else ids.add(id);
  }
}

/**
 * JupyterLab hides a section's cells when its heading is collapsed, and does not look again if either changes.
 * @param {Panel} view
 * @param {Edit[]} edits
 */
function expandSections({ content }, edits) {
  const { expandParent, getHeadingInfo, setHeadingCollapse } = notebook.NotebookActions;
  const ids = new Set(edits.flatMap((change) => ('after' in change ? [change.id, change.after] : [change.id])));
  for (const cell of content.widgets.filter((it) => ids.has(it.model.id))) {
    if (cell.isHidden) expandParent(cell, content);
    if (getHeadingInfo(cell).collapsed) setHeadingCollapse(cell, false, content);
  }
}

/**
 * JupyterLab keeps the cursor by itself, unless its own cell is taken out.
 * @param {Cursor[]} cursors
 * @param {Edit[]} edits
 * @param {() => void} change
 */
function keeping(cursors, edits, change) {
  const removed = new Set(edits.filter(({ op }) => op === 'move' || op === 'delete').map(({ id }) => id));
  const lost = cursors.find((it) => it.isInCell && removed.has(it.cellId ?? ''));
  lost?.hold();
  try {
    change();
  } finally {
    for (const cursor of cursors) cursor.activateCell();
    void lost?.restore();
  }
}

/**
 * The undo manager starts a new step after a pause, which one slow edit can be. A single transaction would avoid that
 * too, but JupyterLab then loses track of the active cell.
 * @param {Panel} panel
 * @param {Edit[]} edits
 */
function asOneStep(panel, edits) {
  const doc = /** @type {YNotebook} */ (panel.context.model.sharedModel);
  const { undoManager } = doc;
  const { captureTimeout } = undoManager;
  const lastStep = undoManager.undoStack.at(-1);
  undoManager.stopCapturing();
  undoManager.captureTimeout = Number.POSITIVE_INFINITY;
  try {
    for (const change of edits) apply(panel, change);
  } catch (error) {
    if (undoManager.undoStack.at(-1) !== lastStep) doc.undo();
    throw new Error(`The page failed (${error}), so nothing was changed.`);
  } finally {
    undoManager.captureTimeout = captureTimeout;
    undoManager.stopCapturing();
  }
}

/**
 * @param {Panel} panel
 * @param {Edit} change
 */
function apply({ context: { model } }, change) {
  const doc = /** @type {YNotebook} */ (model.sharedModel);
  const indexOf = (/** @type {string | null} */ id) => doc.cells.findIndex((cell) => cell.id === id);
  const index = indexOf(change.id);
  if (change.op === 'insert') {
    const { id, type, source, rest } = change;
    doc.insertCell(indexOf(change.after) + 1, { ...rest, id, cell_type: type, source });
  } else if (change.op === 'replace') {
    // In the notebook's transaction, or it would go to the cell's own undo history.
    doc.transact(() => rewrite(doc.getCell(index), change.source));
    const { run } = change;
    if (run) doc.transact(() => showAgain(/** @type {ICodeCellModel} */ (model.cells.get(index)), run));
  } else {
    const old = doc.getCell(index).toJSON();
    doc.deleteCell(index);
    if (change.op === 'move') doc.insertCell(indexOf(change.after) + 1, old);
  }
}

/**
 * Only the part that differs, so that a cursor in the rest stays with its text.
 * @param {ISharedCell} cell
 * @param {string} source
 */
function rewrite(cell, source) {
  const [before, after] = [[...cell.getSource()], [...source]];
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-end - 1) === after.at(-end - 1)) end++;
  const offset = (/** @type {number} */ characters) => before.slice(0, characters).join('').length;
  cell.updateSource(offset(start), offset(before.length - end), after.slice(start, after.length - end).join(''));
  if (cell.cell_type !== 'code') return;
  const code = /** @type {ISharedCodeCell} */ (cell);
  code.setOutputs([]); // they would pass for the new code's
  code.execution_count = null;
}

/**
 * @param {ICodeCellModel} model
 * @param {Run} run
 */
function showAgain(model, { outputs, execution_count, trusted }) {
  model.trusted = trusted; // a run since then must not vouch for a stranger's outputs
  model.setMetadata('trusted', trusted);
  model.sharedModel.setOutputs(outputs);
  model.executionCount = execution_count;
  Object.assign(model, { isDirty: false }); // the class has a setter, which the interface leaves out
}
