// `turnwise:ask`, and the side panel that shows the current notebook's box. It is added at first use.

import { Box } from './box.js';
import { components, widgets } from './lab.js';

/** @import { Connection } from './connection.js' */

export const ASK = 'turnwise:ask';
const WIDTH_PIXELS = 420;
const BUBBLE = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
<path class="jp-icon3" fill="#616161" fill-rule="evenodd" d="M2 3h20v15H8l-6 5zm2 2v13.7L7.3 16H20V5z"/></svg>`;

export class Sidebar {
  #panel = new widgets.Panel();
  /** @type {WeakMap<object, Box>} By the notebook's panel. */
  #boxes = new WeakMap();
  #app;
  #tracker;

  /**
   * @param {import('@jupyterlab/application').JupyterFrontEnd} app
   * @param {import('@jupyterlab/notebook').INotebookTracker} tracker
   */
  constructor(app, tracker) {
    this.#app = app;
    this.#tracker = tracker;
    const icon = new components.LabIcon({ name: ASK, svgstr: BUBBLE });
    this.#panel.id = 'turnwise-sidebar';
    Object.assign(this.#panel.title, { icon, caption: 'Claude' });
    tracker.currentChanged.connect(() => this.#follow());
    app.commands.addCommand(ASK, {
      label: 'Ask Claude…',
      caption: 'Ask about this cell',
      icon: ({ toolbar }) => (toolbar ? icon : undefined),
      isEnabled: () => tracker.currentWidget !== null,
      execute: () => void this.open(tracker.currentWidget)?.focus(),
    });
  }

  /** @param {Connection} connection */
  attach(connection) {
    const box = new Box(connection);
    this.#boxes.set(connection.panel, box);
    if (!box.isEmpty) void this.#app.restored.then(() => this.open(connection.panel)); // the page was reloaded
  }

  /** @param {object | null} notebook */
  open(notebook) {
    const box = notebook && this.#boxes.get(notebook);
    if (!box || box.isDisposed) return null;
    box.noteSelection();
    /** @type {any} Notebook 7 opens a side panel in its own way. */
    const shell = this.#app.shell;
    const isFirstUse = !this.#panel.parent;
    if (isFirstUse) shell.add(this.#panel, 'right', { rank: 1000 });
    if (!box.parent) this.#panel.addWidget(box);
    if (!this.#panel.isVisible && shell.rightHandler) shell.expandRight(this.#panel.id);
    else if (!this.#panel.isVisible) shell.activateById(this.#panel.id);
    this.#follow();
    if (isFirstUse) requestAnimationFrame(() => this.#widen());
    return box;
  }

  /** A side panel opens too narrow for code, and the shell has no setting for that. The user can still drag it. */
  #widen() {
    /** @type {import('@lumino/widgets').Widget} */
    let side = this.#panel;
    while (side.parent && !(side.parent instanceof widgets.SplitPanel)) side = side.parent;
    const split = side.parent;
    if (!(split instanceof widgets.SplitPanel) || !split.node.clientWidth) return;
    const [sizes, index] = [split.relativeSizes(), split.widgets.indexOf(side)];
    const growth = Math.min(WIDTH_PIXELS / split.node.clientWidth, 1 / 3) - sizes[index];
    if (growth <= 0 || index < 1) return;
    sizes[index] += growth;
    sizes[index - 1] -= growth;
    split.setRelativeSizes(sizes);
  }

  #follow() {
    const current = this.#boxes.get(this.#tracker.currentWidget ?? {});
    if (current && this.#panel.parent && !current.parent) this.#panel.addWidget(current);
    for (const box of this.#panel.widgets) box.setHidden(box !== current);
  }
}
