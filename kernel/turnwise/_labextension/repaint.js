// Drawing a cell that JupyterLab routes no output to: after a reload, in a second tab, or once it has been pasted.
// A server that runs cells writes their outputs itself, and we add only what comes after a cell has ended.

import { lumino, notebook } from './lab.js';
import { keptRun } from './runall.js';
import { linkedRun, reportUnlinkedCells } from './unlinked.js';
import { hasStableIds, Unsaved } from './unsaved.js';

/** @import { IOutput } from '@jupyterlab/nbformat' */
/** @import { ICellModel, ICodeCellModel } from '@jupyterlab/cells' */
/** @import { Panel, Repaint } from './types.d.ts' */
/** @typedef {{run: string, model: ICodeCellModel, outputs: IOutput[], postponed?: Repaint}} Followed */

/** @param {import('./connection.js').Connection} connection */
export function repaintCells(connection) {
  const { panel } = connection;
  const unsaved = Unsaved.of(panel);
  /** @type {Map<string, Followed>} The cells that we have the whole of. */
  const followed = new Map();
  /** @type {WeakSet<ICellModel>} Queued or running from this page, so an earlier run must not write to them. */
  let started = new WeakSet();
  /** @type {WeakSet<ICellModel>} */
  const everStarted = new WeakSet();

  notebook.NotebookActions.executionScheduled.connect((_, { cell: { model } }) => {
    started.add(model);
    everStarted.add(model);
    for (const [id, cell] of followed) if (cell.model === model) followed.delete(id);
  }, panel);
  notebook.NotebookActions.executed.connect((_, { cell }) => started.delete(cell.model), panel);
  connection.on('disconnected', () => {
    followed.clear();
    started = new WeakSet();
  });

  // A cell that we were painting may still be linked, to an earlier run.
  reportUnlinkedCells(connection, (model) => {
    const painted = followed.get(model.id)?.model;
    return !started.has(model) && (painted ? painted !== model : !linkedRun(panel, model));
  });

  /** @param {Repaint} repaint */
  function follow(repaint) {
    unsaved.restore(repaint);
    const { run, cell: id } = repaint;
    const known = followed.get(id); // it stays followed even if its text has been edited since
    const model = known && known.run === run && !known.model.isDisposed ? known.model : find(panel, repaint);
    if (model && (repaint.by_server || !started.has(model))) followed.set(id, { run, model, outputs: [] });
    else followed.delete(id);
  }

  /** The server's own last word can reach the document after the kernel's has reached us. */
  function paintLateOutput() {
    for (const cell of followed.values()) {
      const { model, postponed } = cell;
      if (!postponed || model.isDisposed) continue;
      if (model.executionState === 'running' || model.executionCount !== postponed.count) continue;
      cell.postponed = undefined;
      paint(model, { ...postponed, is_whole: true }, cell.outputs);
    }
  }
  panel.context.model.contentChanged.connect(() => queueMicrotask(paintLateOutput), panel);

  connection.on('repaint', (repaint) => {
    if (repaint.owner === connection.id) return;
    if (connection.isShared && repaint.writer !== connection.id) return void followed.delete(repaint.cell);
    if (repaint.is_whole && repaint.path === panel.context.localPath) follow(repaint);
    const cell = followed.get(repaint.cell);
    if (!cell || cell.run !== repaint.run || cell.model.isDisposed) return;
    Object.assign(cell.outputs, repaint.outputs, { length: repaint.length });
    if (repaint.by_server && (connection.isShared || everStarted.has(cell.model))) {
      if (repaint.has_late_output) cell.postponed = repaint;
      paintLateOutput();
    } else if (connection.isShared || linkedRun(panel, cell.model) !== repaint.run) {
      paint(cell.model, repaint, cell.outputs); // in a shared document, also over what a second writer has left
    }
  });
}

/**
 * Only a cell with the text that was run, or the outputs would pass for another's.
 * @param {Panel} panel
 * @param {Repaint} repaint
 */
function find({ context }, { cell: id, source, pasted_source }) {
  const sources = [source, pasted_source];
  const same = [...context.model.cells].filter(
    (it) => it.type === 'code' && sources.includes(it.sharedModel.getSource()),
  );
  const model = hasStableIds(context) || same.length > 1 ? same.find((it) => it.id === id) : same[0];
  return /** @type {ICodeCellModel | undefined} */ (model);
}

/**
 * @param {ICodeCellModel} model
 * @param {Repaint} repaint
 * @param {IOutput[]} outputs
 */
function paint(model, repaint, outputs) {
  if (keptRun(model) === repaint.count) return;
  const changed = Object.keys(repaint.outputs).map(Number);
  const added = changed.filter((index) => index >= model.outputs.length);
  const inStep = model.outputs.length + added.length === outputs.length;
  model.trusted = true; // as for any output that comes from the kernel
  if (repaint.is_whole || !inStep || changed.some((index) => outputs[index].output_type === 'stream')) {
    const [wanted, present] = /** @type {any[]} */ ([outputs, model.sharedModel.getOutputs()]);
    if (!lumino.JSONExt.deepEqual(wanted, present)) model.outputs.fromJSON(structuredClone(outputs));
  } else {
    for (const index of changed) {
      if (added.includes(index)) model.outputs.add(outputs[index]);
      else model.outputs.set(index, outputs[index]);
    }
  }
  model.executionCount = repaint.running ? null : repaint.count;
  model.executionState = repaint.running ? 'running' : 'idle';
}
