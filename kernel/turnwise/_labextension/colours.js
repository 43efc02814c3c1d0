// A language for each cell: messages are Markdown, and `%%python` is Python.

/** @import { ICellModel } from '@jupyterlab/cells' */
/** @import { Connection } from './connection.js' */

const MARKDOWN = 'text/x-ipythongfm';
const PYTHON = 'text/x-ipython';

/**
 * @param {Connection} connection
 * @param {ICellModel} model
 */
export function isMessage(connection, model) {
  if (!connection.isOpen || model.type !== 'code') return false;
  const start = model.sharedModel.getSource().trimStart().slice(0, 12);
  if (/^%%ask\b/i.test(start)) return true;
  return connection.panel.sessionContext.session?.kernel?.name === 'turnwise' && !/^(%%|!)/.test(start);
}

/** @param {Connection} connection */
export function colourCells(connection) {
  const { cells } = connection.panel.context.model;
  /** @type {WeakSet<ICellModel>} */
  const watched = new WeakSet();

  /** @param {ICellModel} model */
  function colour(model) {
    if (connection.isOpen && model.type === 'code' && !model.isDisposed) {
      model.mimeType = isMessage(connection, model) ? MARKDOWN : PYTHON;
    }
  }

  function watchAll() {
    for (const model of connection.isOpen ? cells : []) {
      if (!watched.has(model)) {
        watched.add(model);
        model.sharedModel.changed.connect((_, change) => change.sourceChange && colour(model));
        // Lab resets the language whenever the kernel's `language_info` arrives.
        model.mimeTypeChanged.connect(() => queueMicrotask(() => colour(model)));
      }
      colour(model);
    }
  }

  cells.changed.connect(watchAll, connection.panel);
  connection.on('connected', watchAll);
}
