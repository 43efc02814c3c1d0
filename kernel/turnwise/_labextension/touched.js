// Keeping the cells that Claude has changed across a reload. Its answer is repainted and says that it changed them, so
// the file's older cells would pass for the repaired ones.

import { canBePutBack, placeAmong, versionOf } from './unsaved.js';

/** @import { ICell } from '@jupyterlab/nbformat' */
/** @import { Panel } from './types.d.ts' */
/** @typedef {{version: string, order: string[], placed: string[], cells: Record<string, ICell | null>}} Kept */

/** @type {WeakMap<object, Touched>} By document, which several views can share. */
const documents = new WeakMap();

export class Touched {
  /** @type {Set<string>} */
  #ids = new Set();
  /** @type {Set<string>} Those that it added or moved. */
  #placed = new Set();
  #context;

  /** @param {Panel} panel */
  static of({ context }) {
    const touched = documents.get(context) ?? new Touched(context);
    documents.set(context, touched);
    return touched;
  }

  /** @param {Panel['context']} context */
  constructor(context) {
    this.#context = context;
    const keep = () => this.#keep();
    window.addEventListener('pagehide', keep);
    context.disposed.connect(() => window.removeEventListener('pagehide', keep));
    void context.ready.then(() => this.#restore());
  }

  /**
   * @param {string} id
   * @param {boolean} isPlaced
   */
  note(id, isPlaced = false) {
    this.#ids.add(id);
    if (isPlaced) this.#placed.add(id);
  }

  /** As they are now, so what the user has since undone stays undone. */
  #keep() {
    const { model } = this.#context;
    if (!this.#ids.size || !model.dirty || !canBePutBack(this.#context)) return;
    const present = new Map(model.sharedModel.cells.map((cell) => [cell.id, cell]));
    const cells = Object.fromEntries([...this.#ids].map((id) => [id, present.get(id)?.toJSON() ?? null]));
    const kept = { version: versionOf(this.#context), order: [...present.keys()], placed: [...this.#placed], cells };
    try {
      sessionStorage.setItem(this.#key, JSON.stringify(kept));
    } catch {
      // A tab can store only a few megabytes.
      for (const cell of Object.values(cells)) {
        if (cell?.cell_type === 'code') Object.assign(cell, { outputs: [], execution_count: null });
      }
      sessionStorage.setItem(this.#key, JSON.stringify(kept));
    }
  }

  /** Once, and only into the version of the file that they were changed in. */
  #restore() {
    /** @type {Kept | null} */
    const kept = JSON.parse(sessionStorage.getItem(this.#key) ?? 'null');
    sessionStorage.removeItem(this.#key);
    if (kept?.version !== versionOf(this.#context)) return;
    const doc = this.#context.model.sharedModel;
    const indexOf = (/** @type {string} */ id) => doc.cells.findIndex((cell) => cell.id === id);
    const fromTheTop = Object.keys(kept.cells).sort((a, b) => kept.order.indexOf(a) - kept.order.indexOf(b));
    for (const id of fromTheTop) {
      const [cell, old] = [kept.cells[id], indexOf(id)];
      const isPlaced = kept.placed.includes(id) || old < 0;
      this.note(id, isPlaced);
      if (old >= 0) doc.deleteCell(old);
      if (!cell) continue;
      const ids = doc.cells.map((it) => it.id);
      doc.insertCell(isPlaced ? placeAmong(ids, id, kept.order) : old, cell);
    }
  }

  get #key() {
    return `turnwise-touched:${this.#context.path}`;
  }
}
