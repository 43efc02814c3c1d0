// Turnwise's half of the page. This file only puts the parts together, once for each notebook that is opened.

import { serveCells } from './cells.js';
import { colourCells } from './colours.js';
import { Connection } from './connection.js';
import { element } from './dom.js';
import { addFixButtons } from './fix.js';
import { notebook } from './lab.js';
import { attachPastedImages } from './paste.js';
import { repaintCells } from './repaint.js';
import { Requests } from './requests.js';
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
  requires: [notebook.INotebookTracker],
  activate(app, /** @type {import('@jupyterlab/notebook').INotebookTracker} */ tracker) {
    /** @type {WeakMap<object, {connection: Connection, requests: Requests}>} By the panel's content. */
    const attached = new WeakMap();
    document.head.append(element('link', { rel: 'stylesheet', href: new URL('style.css', import.meta.url).href }));

    app.docRegistry.addWidgetExtension('Notebook', {
      /** @param {import('./types.d.ts').Panel} panel */
      createNew(panel) {
        const connection = new Connection(panel);
        attached.set(panel.content, { connection, requests: new Requests(connection) });
        // In this order: a stand-in replaces a widget that was just painted, and gives it back before it is tidied.
        const outputs = [repaintCells, standInForWidgets, tidyStatuses];
        const parts = [addToolbar, ...outputs, serveCells, colourCells, addFixButtons];
        for (const add of parts) add(connection);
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
      isEnabled: () => requests()?.hasAny ?? false,
      execute: () => requests()?.focus(),
    });
    // The class is there only while there is a request, so the key is otherwise left alone.
    app.commands.addKeyBinding({ command: ANSWER, keys: ['Alt A'], selector: '.turnwise-asking' });
  },
};
