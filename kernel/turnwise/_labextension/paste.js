// An image that is pasted into a message is saved beside the notebook, and mentioned. A code cell cannot hold one.

import { isMessage } from './colours.js';
import { apputils, coreutils } from './lab.js';

const FOLDER = 'pasted';
const IMAGE = /^image\/(png|jpeg|gif|webp)$/;

/**
 * @param {import('./connection.js').Connection} connection
 * @param {import('@jupyterlab/services').Contents.IManager} contents
 */
export function attachPastedImages(connection, contents) {
  const { content, context } = connection.panel;

  /**
   * @param {File} file
   * @param {string} name
   */
  async function save(file, name) {
    const reader = new FileReader();
    await new Promise((onload, onerror) => Object.assign(reader, { onload, onerror }).readAsDataURL(file));
    const folder = coreutils.PathExt.join(coreutils.PathExt.dirname(context.path), FOLDER);
    await contents.save(folder, { type: 'directory' });
    const base64 = String(reader.result).split(',')[1];
    await contents.save(`${folder}/${name}`, { type: 'file', format: 'base64', content: base64 });
  }

  /**
   * The kernel holds a message that mentions it until it is saved.
   * @param {File} file
   * @param {string} name
   */
  async function upload(file, name) {
    const tell = (/** @type {string} */ state) => connection.send('upload', { mention: `@${FOLDER}/${name}`, state });
    tell('begun');
    try {
      await save(file, name);
      tell('saved');
    } catch (error) {
      tell('failed');
      apputils.Notification.error(`The pasted image could not be saved: ${error}`); // a dialog would take the focus
    }
  }

  /** @param {ClipboardEvent} event */
  function paste(event) {
    const [cell, data] = [content.activeCell, event.clipboardData];
    const images = [...(data?.files ?? [])].filter((file) => IMAGE.test(file.type));
    // A spreadsheet copies its cells both as text and as a picture, and the text is what is meant.
    if (!images.length || data?.getData('text/plain') || !cell?.editor?.hasFocus()) return;
    if (!isMessage(connection, cell.model)) return;
    event.preventDefault();
    event.stopPropagation();
    const stamp = new Date().toISOString().replace(/\D/g, '');
    for (const [index, file] of images.entries()) {
      const name = `${stamp}${index || ''}.${file.type.split('/')[1]}`;
      cell.editor.replaceSelection?.(` @${FOLDER}/${name} `);
      void upload(file, name);
    }
  }

  content.node.addEventListener('paste', paste, true);
}
