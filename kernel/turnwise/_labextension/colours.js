// A language for each cell: messages are Markdown, and `%%python` is Python.

import { codemirror, editorState, editorView } from './lab.js';

/** @import { ICellModel } from '@jupyterlab/cells' */
/** @import { Connection } from './connection.js' */

const MARKDOWN = 'text/x-ipythongfm';
const PYTHON = 'text/x-ipython';
/** @type {import('@codemirror/state').Extension} */
const NONE = [];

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

/**
 * An extension can give every editor a language that outranks its cell's, as jupysql-plugin does. A message's comes
 * first all the same.
 * @param {import('@jupyterlab/codemirror').IEditorExtensionRegistry} extensions
 * @param {import('@jupyterlab/codemirror').IEditorLanguageRegistry} languages
 */
export function putMessagesLanguageFirst(extensions, languages) {
  /** @param {ICellModel} model */
  function follow(model) {
    const language = new editorState.Compartment();
    const follower = editorView.ViewPlugin.define((view) => {
      async function update() {
        const support = await (model.mimeType === MARKDOWN ? languages.getLanguage(MARKDOWN) : null);
        const wanted = (model.mimeType === MARKDOWN && support?.support) || NONE;
        if (language.get(view.state) !== wanted) view.dispatch({ effects: language.reconfigure(wanted) });
      }
      model.mimeTypeChanged.connect(update);
      void update();
      return { destroy: () => model.mimeTypeChanged.disconnect(update) };
    });
    const extension = [editorState.Prec.highest(language.of(NONE)), follower];
    return codemirror.EditorExtensionRegistry.createImmutableExtension(extension);
  }

  extensions.addExtension({
    name: 'turnwise:language',
    factory: ({ model }) =>
      'type' in model && model.type === 'code' ? follow(/** @type {ICellModel} */ (model)) : null,
  });
}
