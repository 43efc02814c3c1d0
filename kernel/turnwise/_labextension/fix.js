// A "Fix with Claude" button under each Python traceback, whether or not the kernel has loaded Turnwise.

import { button } from './dom.js';
import { widgets } from './lab.js';

/** @import { IRenderMime } from '@jupyterlab/rendermime' */

const ERROR = 'application/vnd.jupyter.error';
const STDERR = 'application/vnd.jupyter.stderr';
const NOT_IN_THE_CODE = /^(KeyboardInterrupt|CancelledError|(Turnwise|Turn|Answer|Setting)Error)$/;

/**
 * @param {import('./types.d.ts').Panel} notebook
 * @param {import('./sidebar.js').Sidebar} sidebar
 */
export function addFixButtons(notebook, sidebar) {
  const { content, context } = notebook;

  function createRenderer() {
    const [panel, traceback] = [new widgets.Panel(), content.rendermime.createRenderer(STDERR)];
    let text = '';
    const fix = () => {
      const cell = content.widgets.find((it) => it.node.contains(panel.node));
      if (cell) sidebar.open(notebook)?.fix(cell.model, text);
    };
    const action = button('Fix with Claude', fix, 'turnwise-fix');
    traceback.node.dataset.mimeType = STDERR; // which the theme styles
    panel.addWidget(traceback);
    panel.addWidget(new widgets.Widget({ node: action }));
    /** @param {IRenderMime.IMimeModel} model */
    const renderModel = (model) => {
      const language = context.model.getMetadata('language_info')?.name || context.model.defaultKernelLanguage;
      const { ename } = /** @type {{ename?: unknown}} */ (model.data[ERROR]);
      action.hidden = NOT_IN_THE_CODE.test(String(ename)) || (language || 'python') !== 'python';
      text = String(model.data[STDERR]);
      return traceback.renderModel(model);
    };
    return Object.assign(panel, { renderModel });
  }

  content.rendermime.addFactory({ safe: true, mimeTypes: [ERROR], createRenderer }, 1);
}
