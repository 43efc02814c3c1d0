// Turnwise's half of the page. This file only puts the parts together, once for each notebook that is opened.

import { serveCells } from './cells.js';
import { colourCells, putMessagesLanguageFirst } from './colours.js';
import { Connection } from './connection.js';
import { keepFocusOnClicks } from './cursor.js';
import { element } from './dom.js';
import { serveEdits } from './edits.js';
import { addFixButtons } from './fix.js';
import { keepSharedOutputsInOrder, nameLanguageForJupytext, reportQueuedCells } from './hosts.js';
import { apputils, codemirror, notebook } from './lab.js';
import { renderMarkdownInOrder } from './markdown.js';
import { serveOutputs } from './outputs.js';
import { attachPastedImages } from './paste.js';
import { repaintCells } from './repaint.js';
import { Requests } from './requests.js';
import { reviewInCells } from './review.js';
import { noteAnswers, offerToKeepAnswers } from './runall.js';
import { serveRuns } from './running.js';
import { ASK, Sidebar } from './sidebar.js';
import { standInForWidgets } from './standin.js';
import { tidyStatuses } from './statuses.js';
import { addToolbar } from './toolbar.js';
import { Unsaved } from './unsaved.js';

const ANSWER = 'turnwise:answer';

/** @type {import('@jupyterlab/application').JupyterFrontEndPlugin<void>} */
export const plugin = {
  id: 'turnwise:page',
  description: 'Connects a notebook to a kernel that has Turnwise loaded.',
  autoStart: true,
  requires: [notebook.INotebookTracker, codemirror.IEditorExtensionRegistry, codemirror.IEditorLanguageRegistry],
  optional: [apputils.ICommandPalette],
  /**
   * @param {import('@jupyterlab/notebook').INotebookTracker} tracker
   * @param {import('@jupyterlab/codemirror').IEditorExtensionRegistry} extensions
   * @param {import('@jupyterlab/codemirror').IEditorLanguageRegistry} languages
   * @param {import('@jupyterlab/apputils').ICommandPalette | null} palette
   */
  activate(app, tracker, extensions, languages, palette) {
    /** @type {WeakMap<object, {connection: Connection, requests: Requests}>} By the panel's content. */
    const attached = new WeakMap();
    document.head.append(element('link', { rel: 'stylesheet', href: new URL('style.css', import.meta.url).href }));
    putMessagesLanguageFirst(extensions, languages);

    function keyHint() {
      const keys = app.commands.keyBindings.find(({ command }) => command === ANSWER)?.keys;
      return keys ? `${keys.join(', ').replace(/(?<!,) /g, '+')} to answer by keyboard` : '';
    }

    offerToKeepAnswers();
    const sidebar = new Sidebar(app, tracker);
    app.docRegistry.addWidgetExtension('Notebook', {
      /** @param {import('./types.d.ts').Panel} panel */
      createNew(panel) {
        const connection = new Connection(panel);
        attached.set(panel.content, { connection, requests: new Requests(connection, keyHint) });
        // In this order: a stand-in replaces a widget that was just painted, and gives it back before it is tidied.
        const outputs = [repaintCells, standInForWidgets, tidyStatuses];
        const hosts = [reportQueuedCells, keepSharedOutputsInOrder, nameLanguageForJupytext];
        const served = [serveCells, serveOutputs, serveEdits, serveRuns];
        const cells = [...served, reviewInCells, colourCells, noteAnswers, renderMarkdownInOrder];
        const parts = [addToolbar, ...outputs, ...cells, ...hosts];
        for (const add of parts) add(connection);
        sidebar.attach(connection);
        addFixButtons(panel, sidebar);
        keepFocusOnClicks(panel);
        attachPastedImages(connection, app.serviceManager.contents);
      },
    });
    notebook.NotebookActions.executionScheduled.connect((_, { notebook: content, cell }) => {
      const connection = attached.get(content)?.connection;
      if (connection?.isOpen) Unsaved.of(connection.panel).noteRun(cell.model.id);
    });

    const requests = () => attached.get(tracker.currentWidget?.content ?? {})?.requests;
    app.commands.addCommand(ANSWER, {
      label: "Go to Claude's Request",
      execute: () => requests()?.focus(),
    });
    for (const command of [ASK, ANSWER]) palette?.addItem({ command, category: 'Turnwise' }); // keys are in page.json
  },
};
