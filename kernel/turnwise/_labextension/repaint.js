// Drawing a cell that another page ran. After a reload, or in a second tab, JupyterLab routes no output to it.

import { hasStableIds, Unsaved } from './unsaved.js';

/** @import { IOutput } from '@jupyterlab/nbformat' */
/** @import { ICodeCellModel } from '@jupyterlab/cells' */
/** @import { Panel, Repaint } from './types.d.ts' */

/** @param {import('./connection.js').Connection} connection */
export function followOtherPages(connection) {
  const { panel } = connection;
  const unsaved = Unsaved.of(panel);
  /** @type {Map<string, {model: ICodeCellModel, outputs: IOutput[]}>} The cells that we have the whole of. */
  const followed = new Map();

  connection.on('disconnected', () => followed.clear());
  connection.on('repaint', (repaint) => {
    if (repaint.owner === connection.id || repaint.path !== panel.context.localPath) return;
    if (repaint.is_whole) {
      unsaved.restore(repaint);
      const model = find(panel, repaint);
      if (model) followed.set(repaint.cell, { model, outputs: [] });
      else followed.delete(repaint.cell);
    }
    const cell = followed.get(repaint.cell);
    if (cell && !cell.model.isDisposed) {
      paint(cell.model, repaint, Object.assign(cell.outputs, repaint.outputs, { length: repaint.length }));
    }
  });
}

/**
 * Only a cell with the text that was run, or the outputs would pass for another's.
 * @param {Panel} panel
 * @param {Repaint} repaint
 */
function find({ context }, { cell: id, source }) {
  const same = [...context.model.cells].filter((it) => it.type === 'code' && it.sharedModel.getSource() === source);
  const model = hasStableIds(context) || same.length > 1 ? same.find((it) => it.id === id) : same[0];
  return /** @type {ICodeCellModel | undefined} */ (model);
}

/**
 * @param {ICodeCellModel} model
 * @param {Repaint} repaint
 * @param {IOutput[]} outputs
 */
function paint(model, repaint, outputs) {
  const changed = Object.keys(repaint.outputs).map(Number);
  const added = changed.filter((index) => index >= model.outputs.length);
  const inStep = model.outputs.length + added.length === outputs.length;
  model.trusted = true; // as for any output that comes from the kernel
  if (repaint.is_whole || !inStep || changed.some((index) => outputs[index].output_type === 'stream')) {
    model.outputs.fromJSON(structuredClone(outputs));
  } else {
    for (const index of changed) {
      if (added.includes(index)) model.outputs.add(outputs[index]);
      else model.outputs.set(index, outputs[index]);
    }
  }
  model.executionCount = repaint.running ? null : repaint.count;
  model.executionState = repaint.running ? 'running' : 'idle';
}
