// What other extensions need of us: a server that runs the cells, a document that tabs share, and jupytext.

import { notebook, services } from './lab.js';

/** @import { CodeCell, ICellModel, ICodeCellModel } from '@jupyterlab/cells' */
/** @import { Connection } from './connection.js' */

const LANGUAGE = 'turnwise';

/**
 * A server's request to the kernel does not say which cell it is for, so we do.
 * @param {Connection} connection
 */
export function reportQueuedCells(connection) {
  const { panel } = connection;
  /** @typedef {{cell: string, source: string, metadata: object}} Queued */
  /** @type {Map<string, Queued>} By cell id, oldest first. */
  const queued = new Map();
  /** @type {Queued | undefined} It may be the one that loads Turnwise. */
  let running;

  notebook.NotebookActions.executionScheduled.connect((_, { notebook: content, cell }) => {
    if (content !== panel.content) return;
    const { model, outputArea } = /** @type {CodeCell} */ (cell);
    const { future } = outputArea;
    const entry = { cell: model.id, source: model.sharedModel.getSource(), metadata: { ...model.metadata } };
    queueMicrotask(() => {
      if (outputArea.future !== future) return; // JupyterLab has sent it itself
      queued.delete(entry.cell);
      queued.set(entry.cell, entry);
      connection.send('queued', entry);
    });
  }, panel);

  notebook.NotebookActions.executed.connect((_, { cell, success }) => {
    if (!success && queued.delete(cell.model.id)) connection.send('queued', { cell: cell.model.id });
  }, panel);

  panel.sessionContext.iopubMessage.connect((_, message) => {
    if (!services.KernelMessage.isExecuteInputMsg(message)) return;
    running = [...queued.values()].find(({ source }) => source === message.content.code);
    if (running) queued.delete(running.cell);
  }, panel);

  panel.sessionContext.statusChanged.connect((_, status) => {
    if (!/restarting|dead/.test(status)) return;
    queued.clear();
    running = undefined;
  }, panel);

  connection.on('greeted', () => {
    for (const entry of [running, ...queued.values()]) if (entry) connection.send('queued', entry);
  });
}

/**
 * When another tab updates an output, JupyterLab shows the new one last, wherever it is in the document.
 * @param {Connection} connection
 */
export function keepSharedOutputsInOrder(connection) {
  const { cells } = connection.panel.context.model;
  /** @type {WeakSet<ICellModel>} */
  const watched = new WeakSet();

  /** @param {ICodeCellModel} model */
  function watch(model) {
    const { outputs, sharedModel } = model;
    /** @type {any} By this the model copies its outputs to the document, which is right already. */
    const { onOutputsChange } = model;
    let isOwn = false;
    outputs.changed.connect((_, { type }) => {
      isOwn = type === 'set';
    });
    sharedModel.changed.connect((_, { outputsChange }) => {
      if (!outputsChange?.some((it) => it.insert) || !outputsChange.some((it) => it.delete)) return;
      const first = outputsChange[0].retain ?? 0;
      queueMicrotask(() => {
        if (isOwn || model.isDisposed || first >= outputs.length - 1) return;
        outputs.changed.disconnect(onOutputsChange, model);
        const wanted = sharedModel.getOutputs();
        if (wanted.length !== outputs.length) outputs.fromJSON(wanted);
        else for (let index = first; index < wanted.length; index++) outputs.set(index, wanted[index]);
        outputs.changed.connect(onOutputsChange, model);
      });
    });
  }

  function watchAll() {
    for (const model of connection.isOpen && connection.isShared ? cells : []) {
      if (model.type === 'code' && !watched.has(model)) watch(/** @type {ICodeCellModel} */ (model));
      watched.add(model);
    }
  }

  cells.changed.connect(watchAll, connection.panel);
  connection.on('greeted', watchAll);
}

/**
 * jupytext drops `%%python` from a notebook whose language is Python, and the cell would come back as a message. It is
 * told in every notebook of our kernel, since a command line or a configuration file can pair one at any time.
 * @param {Connection} connection
 */
export function nameLanguageForJupytext({ panel }) {
  const { model } = panel.context;

  function update() {
    const { main_language, custom_language_magics = '', ...others } = model.getMetadata('jupytext') ?? {};
    const isOurs = model.getMetadata('kernelspec')?.name === 'turnwise';
    if (isOurs === (main_language === LANGUAGE) || model.readOnly) return;
    // Only in a language that it knows does jupytext take a Markdown file's fence for a code cell.
    const languages = custom_language_magics.split(',').filter((/** @type {string} */ it) => it && it !== LANGUAGE);
    if (isOurs) languages.push(LANGUAGE);
    if (isOurs) others.main_language = LANGUAGE;
    if (languages.length) others.custom_language_magics = languages.join(',');
    const { dirty } = model;
    if (Object.keys(others).length) model.setMetadata('jupytext', others);
    else model.deleteMetadata('jupytext');
    model.dirty = dirty;
  }

  void panel.context.ready.then(() => {
    update();
    model.metadataChanged.connect(() => queueMicrotask(update), panel);
  });
}
