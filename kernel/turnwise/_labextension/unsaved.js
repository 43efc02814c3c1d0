// Putting back the text of a cell that was run, but not saved, before a reload. The kernel has the text. This tab's
// own storage says where the cell stood, and which version of the file it was typed into.

/** @import { Panel, Repaint } from './types.d.ts' */
/** @typedef {{version: string, above: Record<string, string | null>}} Runs */

/** @type {WeakMap<object, Unsaved>} By document, which several views can share. */
const documents = new WeakMap();

export class Unsaved {
  /** @type {Map<string, {above: string | null, loaded: string | undefined}>} */
  #lost = new Map();
  #context;

  /** @param {Panel} panel */
  static of({ context }) {
    const unsaved = documents.get(context) ?? new Unsaved(context);
    documents.set(context, unsaved);
    return unsaved;
  }

  /** @param {Panel['context']} context */
  constructor(context) {
    this.#context = context;
    void context.ready.then(() => {
      for (const [id, above] of Object.entries(this.#runs().above)) {
        this.#lost.set(id, { above, loaded: this.#cell(id)?.getSource() });
      }
    });
    context.disposed.connect(() => sessionStorage.removeItem(this.#key)); // closed, so saved or else discarded
  }

  /** @param {string} id */
  noteRun(id) {
    const { cells } = this.#context.model.sharedModel;
    const runs = this.#runs();
    runs.above[id] = cells[cells.findIndex((cell) => cell.id === id) - 1]?.id ?? null;
    if (hasStableIds(this.#context)) sessionStorage.setItem(this.#key, JSON.stringify(runs));
  }

  /**
   * Once, and only if the cell has not been touched since the page was loaded.
   * @param {Repaint} repaint
   */
  restore({ cell: id, source }) {
    const [lost, cell, doc] = [this.#lost.get(id), this.#cell(id), this.#context.model.sharedModel];
    if (!this.#lost.delete(id) || !lost || cell?.getSource() !== lost.loaded || lost.loaded === source) return;
    if (cell) return cell.setSource(source);
    const above = doc.cells.findIndex((it) => it.id === lost.above);
    doc.insertCell(lost.above && above < 0 ? doc.cells.length : above + 1, { id, cell_type: 'code', source });
  }

  get #key() {
    return `turnwise:${this.#context.path}`;
  }

  /** @returns {Runs} None if the file has changed since, by a save or in any other way. */
  #runs() {
    const version = versionOf(this.#context);
    const runs = JSON.parse(sessionStorage.getItem(this.#key) ?? 'null');
    return runs?.version === version ? runs : { version, above: {} };
  }

  /** @param {string} id */
  #cell(id) {
    return this.#context.model.sharedModel.cells.find((cell) => cell.id === id);
  }
}

/**
 * Before format 4.5 a file holds no cell ids, and Lab makes up new ones at every load.
 * @param {Panel['context']} context
 */
export function hasStableIds(context) {
  return context.model.nbformatMinor >= 5;
}

/** @param {Panel['context']} context */
export function versionOf(context) {
  return context.contentsModel?.last_modified ?? '';
}
