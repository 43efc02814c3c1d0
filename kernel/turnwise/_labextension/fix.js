// A "Fix with Claude" button under each traceback.

import { button } from './dom.js';
import { notebook, widgets } from './lab.js';

/** @import { IRenderMime } from '@jupyterlab/rendermime' */

const ERROR = 'application/vnd.jupyter.error';
const STDERR = 'application/vnd.jupyter.stderr';
const NOT_IN_THE_CODE = /^(KeyboardInterrupt|CancelledError|(Turnwise|Turn|Answer|Setting)Error)$/;

/** @param {import('./connection.js').Connection} connection */
export function addFixButtons(connection) {
  const { content, sessionContext } = connection.panel;

  /** @param {Node} output */
  async function fix(output) {
    const index = content.widgets.findIndex((cell) => cell.node.contains(output));
    // Lab sends a cell's metadata along with its code, which tells the kernel which error is meant.
    const metadata = { turnwise: { fix: content.widgets[index].model.id } };
    content.model?.sharedModel.insertCell(index + 1, { cell_type: 'code', source: '%fix', metadata });
    content.deselectAll();
    content.activeCellIndex = index + 1;
    await notebook.NotebookActions.run(content, sessionContext);
  }

  function createRenderer() {
    const [panel, traceback] = [new widgets.Panel(), content.rendermime.createRenderer(STDERR)];
    const action = button('Fix with Claude', () => fix(panel.node), 'turnwise-fix');
    traceback.node.dataset.mimeType = STDERR; // which the theme styles
    panel.addWidget(traceback);
    panel.addWidget(new widgets.Widget({ node: action }));
    /** @param {IRenderMime.IMimeModel} model */
    const renderModel = (model) => {
      action.hidden = NOT_IN_THE_CODE.test(String(/** @type {{ename?: unknown}} */ (model.data[ERROR]).ename));
      return traceback.renderModel(model);
    };
    return Object.assign(panel, { renderModel });
  }

  connection.on('connected', () =>
    content.rendermime.addFactory({ safe: true, mimeTypes: [ERROR], createRenderer }, 1),
  );
  connection.on('disconnected', () => content.rendermime.removeMimeType(ERROR));
}
