// Drawing a cell that another page ran. After a reload, or in a second tab, JupyterLab routes no output to it.

import { notebook } from './lab.js';

/** @import { IOutput } from '@jupyterlab/nbformat' */
/** @import { ICodeCellModel } from '@jupyterlab/cells' */
/** @import { Panel, Repaint } from './types.d.ts' */

/** @param {import('./connection.js').Connection} connection */
export function followOtherPages(connection) {
  const { panel } = connection;
  /** @type {Map<string, IOutput[]>} By cell: the kernel sends only the outputs that have changed. */
  const known = new Map();

  connection.on('disconnected', () => known.clear());
  connection.on('repaint', (repaint) => {
    if (repaint.owner === connection.id || repaint.path !== panel.context.localPath) return;
    const outputs = known.get(repaint.cell) ?? [];
    known.set(repaint.cell, Object.assign(outputs, repaint.outputs, { length: repaint.length }));
    if (repaint.restore_for === connection.id) restoreSource(panel, repaint);
    const model = [...panel.context.model.cells].find((cell) => cell.id === repaint.cell);
    if (model?.type === 'code' && !outputs.includes(/** @type {any} */ (undefined))) {
      paint(/** @type {ICodeCellModel} */ (model), repaint, outputs);
    }
  });
}

/**
 * @param {ICodeCellModel} model
 * @param {Repaint} repaint
 * @param {IOutput[]} outputs
 */
function paint(model, repaint, outputs) {
  const changed = Object.keys(repaint.outputs).map(Number);
  const isWhole = changed.length === outputs.length;
  if (isWhole && model.sharedModel.getSource() !== repaint.source) return; // they would sit under the wrong text
  if (!isWhole && model.executionCount !== (model.executionState === 'running' ? null : repaint.count)) return;
  const added = changed.filter((index) => index >= model.outputs.length);
  const inStep = model.outputs.length + added.length === outputs.length;
  model.trusted = true; // as for any output that comes from the kernel
  if (isWhole || !inStep || changed.some((index) => outputs[index].output_type === 'stream')) {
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

/**
 * The cell was run after the last save, so the file has an older text, or lacks the cell.
 * @param {Panel} panel
 * @param {Repaint} repaint
 */
function restoreSource(panel, { cell: id, source }) {
  const doc = panel.context.model.sharedModel;
  const cell = doc.cells.find((it) => it.id === id);
  if (!cell) {
    const after = doc.cells.findIndex((it) => it.id === sessionStorage.getItem(`turnwise-above-${id}`));
    doc.insertCell(after < 0 ? doc.cells.length : after + 1, { id, cell_type: 'code', source });
  } else if (cell.getSource() !== source) {
    cell.setSource(source);
  }
}

/**
 * Notes which cell is above each one that is run, in storage that outlives a reload.
 * @param {(content: object) => boolean} isConnected
 */
export function rememberPlaces(isConnected) {
  notebook.NotebookActions.executionScheduled.connect((_, { notebook: content, cell }) => {
    const above = content.widgets[content.widgets.indexOf(cell) - 1];
    if (above && isConnected(content)) sessionStorage.setItem(`turnwise-above-${cell.model.id}`, above.model.id);
  });
}
