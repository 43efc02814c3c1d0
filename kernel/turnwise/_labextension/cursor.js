// Where the user's keys go, and putting that back: the same cell, the same mode and the same selection.

import { element } from './dom.js';

/** @import { Cell } from '@jupyterlab/cells' */
/** @import { Panel } from './types.d.ts' */

export class Cursor {
  #panel;
  #focused;
  #index;
  #selections;
  /** @type {HTMLTextAreaElement | null} It has the focus while the cell is being made anew. */
  #holder = null;

  /**
   * @param {Panel} panel
   * @param {Element | null} focused
   */
  constructor(panel, focused = document.activeElement) {
    const cell = panel.content.activeCell;
    this.#panel = panel;
    this.#focused = focused instanceof HTMLElement && focused !== document.body ? focused : null;
    this.#index = panel.content.activeCellIndex;
    this.cellId = cell?.model.id;
    this.isInCell = cell?.node.contains(focused) ?? false;
    this.isEditing = cell?.editor?.host.contains(focused) ?? false;
    this.#selections = cell?.editor?.getSelections() ?? [];
  }

  /** Before its cell is taken out. JupyterLab makes an editor a few frames later, and keys until then are kept. */
  hold() {
    this.#holder ??= element('textarea', { className: 'turnwise-unseen', ariaLabel: 'The cell is being moved' });
    this.#holder.dataset.lmSuppressShortcuts = 'true';
    this.#panel.node.append(this.#holder);
    this.#holder.focus({ preventScroll: true });
  }

  /** Makes its cell the active one, or the one that has taken its place. The focus is left alone. */
  activateCell() {
    const { content } = this.#panel;
    const index = content.widgets.findIndex((cell) => cell.model.id === this.cellId);
    content.activeCellIndex = index < 0 ? this.#index : index;
  }

  async restore() {
    this.activateCell();
    const cell = this.#panel.content.activeCell;
    if (this.#focused?.isConnected && !this.#holder) {
      // An editor puts its caret back only if it has heard that it left, and a busy browser is slow to tell it.
      document.dispatchEvent(new Event('selectionchange'));
      if (this.isEditing) cell?.editor?.focus();
      else this.#focused.focus({ preventScroll: true });
      if (document.activeElement === this.#focused) return;
    }
    this.hold();
    if (cell) await this.#focusWhenDrawn(cell);
    this.#holder?.remove();
    this.#holder = null;
  }

  /** @param {Cell} cell */
  async #focusWhenDrawn(cell) {
    const { content } = this.#panel;
    const edits = this.isEditing && cell.model.id === this.cellId;
    if (edits && cell.model.type === 'markdown') Object.assign(cell, { rendered: false });
    if (edits || !cell.node.isConnected) content.scrollToItem(content.activeCellIndex).catch(() => {});
    // It ends too when the user or the notebook moves the focus.
    while (document.activeElement === this.#holder && !cell.isDisposed) {
      if (edits) cell.editor?.focus();
      else cell.node.focus({ preventScroll: true });
      if (document.activeElement === this.#holder) await this.#nextFrameOrBlur();
    }
    if (!edits || cell.isDisposed) return;
    cell.editor?.setSelections(this.#selections);
    if (this.#holder?.value) cell.editor?.replaceSelection?.(this.#holder.value);
  }

  /** A key could land in the editor before the next frame, and so before the selection is back. */
  #nextFrameOrBlur() {
    return new Promise((resolve) => {
      requestAnimationFrame(resolve);
      this.#holder?.addEventListener('blur', resolve, { once: true });
    });
  }
}

/**
 * A click on a button of ours leaves the focus where it is. The notebook would otherwise go to command mode.
 * @param {Panel} panel
 */
export function keepFocusOnClicks({ node }) {
  /** @param {MouseEvent} event */
  function keep(event) {
    if (
      !(event.target instanceof Element && event.target.closest('.turnwise-button, .turnwise-stop, .turnwise-toolbar'))
    )
      return;
    event.preventDefault();
    event.stopImmediatePropagation(); // the panel itself would take the focus from another document
  }
  node.addEventListener('mousedown', keep, true);
  node.addEventListener('dblclick', keep, true);
}
