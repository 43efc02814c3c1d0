// Telling the kernel of each cell that has lost its link to it. JupyterLab routes output to a cell's widget, so a cell
// that is pasted, restored, moved or changed back to code may keep a part of an answer, and get no more.

import { services } from './lab.js';

/** @import { ICellModel, ICodeCellModel, CodeCell } from '@jupyterlab/cells' */
/** @import { Panel } from './types.d.ts' */

const MAX_CHARACTERS = 1_000_000; // a message of 10 MiB closes the websocket

/**
 * @param {import('./connection.js').Connection} connection
 * @param {(model: ICellModel) => boolean} needsPainting
 */
export function reportUnlinkedCells(connection, needsPainting) {
  const { cells } = connection.panel.context.model;
  const codeCells = () => new Map([...cells].filter((it) => it.type === 'code').map((it) => [it.id, it]));
  /** @type {Map<string, ICellModel>} The code cells, by id. */
  let present = new Map();
  /** @type {Map<string, number>} By id: when that code cell was last taken out. */
  const removedAt = new Map();

  /** @param {ICellModel} model */
  function report(model) {
    if (!connection.isOpen || model.isDisposed || !needsPainting(model)) return;
    const { id, outputs, executionCount: count, sharedModel } = /** @type {ICodeCellModel} */ (model);
    if (!outputs.length && !removedAt.has(id)) return; // a new cell
    connection.send('unlinked', {
      cell: id,
      source: sharedModel.getSource(),
      count,
      texts: plainTexts(outputs),
      seconds_ago: (Date.now() - (removedAt.get(id) ?? Date.now())) / 1000,
    });
  }

  function compare() {
    const before = present;
    present = codeCells();
    for (const [id, model] of before) if (present.get(id) !== model) removedAt.set(id, Date.now());
    for (const [id, model] of present) if (before.get(id) !== model) report(model);
  }

  connection.on('connected', () => {
    present = codeCells();
  });
  // JupyterLab links some cells again by itself, just after it has inserted them.
  cells.changed.connect(() => connection.isOpen && queueMicrotask(compare), connection.panel);

  // The kernel knew nothing of a cell that was still queued when it was reported.
  connection.panel.sessionContext.iopubMessage.connect((_, message) => {
    if (!services.KernelMessage.isExecuteInputMsg(message)) return;
    for (const id of removedAt.keys()) {
      const model = present.get(id);
      if (model && !model.isDisposed && model.sharedModel.getSource() === message.content.code) report(model);
    }
  }, connection.panel);
}

/**
 * The id of the request whose outputs JupyterLab itself routes to this cell.
 * @param {Panel} panel
 * @param {ICellModel} model
 */
export function linkedRun({ content }, model) {
  const cell = /** @type {CodeCell | undefined} */ (content.widgets.find((it) => it.model === model));
  return cell?.outputArea.future?.msg.header.msg_id ?? null;
}

/**
 * By these the kernel knows which run they came from, and whether they are behind.
 * @param {ICodeCellModel['outputs']} outputs
 */
function plainTexts(outputs) {
  let room = MAX_CHARACTERS;
  return Array.from({ length: outputs.length }, (_, index) => {
    const { type, data } = outputs.get(index);
    const text = type === 'display_data' ? [data['text/plain'] ?? ''].flat().join('') : '';
    if (text.length > room) return '';
    room -= text.length;
    return text;
  });
}
