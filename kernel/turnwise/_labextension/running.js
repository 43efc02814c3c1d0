// A cell that Claude runs: marked as running, with its outputs as they come, and then with a number.

import { Touched } from './touched.js';

/** @import { ICodeCellModel } from '@jupyterlab/cells' */
/** @import { IOutput } from '@jupyterlab/nbformat' */

/** @param {import('./connection.js').Connection} connection */
export function serveRuns(connection) {
  const { panel } = connection;
  const touched = Touched.of(panel);
  /** @type {Map<string, IOutput[]>} What has come so far, for each cell that is running. */
  const running = new Map();

  /** @param {string} id */
  function modelOf(id) {
    return /** @type {ICodeCellModel | undefined} */ ([...panel.context.model.cells].find((it) => it.id === id));
  }

  /** @param {string} id */
  function end(id) {
    const model = modelOf(id);
    if (running.delete(id) && model) model.executionState = 'idle';
  }

  connection.serve('show_running', ({ id, source, kept, outputs }) => {
    const model = modelOf(id);
    if (model?.sharedModel.getSource() !== source || !model) return;
    const earlier = running.get(id);
    const now = [...(earlier ?? []).slice(0, kept), ...outputs];
    running.set(id, now);
    model.trusted = true;
    model.executionCount = null;
    model.executionState = 'running';
    if (earlier && earlier.length === kept) for (const output of outputs) model.outputs.add(output);
    else model.outputs.fromJSON(now);
    touched.note(id);
  });
  connection.serve('show_outputs', ({ id, source, outputs, count }, begin) => {
    begin();
    const [model, hasPart] = [modelOf(id), running.has(id)];
    end(id);
    if (model?.sharedModel.getSource() !== source || !model) {
      if (hasPart) model?.outputs.clear(); // they would pass for the new code's
      throw new Error('the user changed the cell while it ran');
    }
    model.trusted = true;
    model.executionCount = count;
    model.outputs.fromJSON(outputs);
    touched.note(id);
  });
  connection.on('disconnected', () => [...running.keys()].forEach(end));
}
