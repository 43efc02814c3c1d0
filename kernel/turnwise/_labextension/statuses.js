// Status lines and progress bars that their kernel can no longer reach, because it has ended or because they came from the file.

/** @import { IDisplayData, IMimeBundle } from '@jupyterlab/nbformat' */
/** @import { ICodeCellModel } from '@jupyterlab/cells' */
/** @import { Panel } from './types.d.ts' */

export const WIDGET = 'application/vnd.jupyter.widget-view+json';
const NOTHING = { 'text/html': '', 'text/plain': '' };
const SHARED_DELAY_MS = 2000; // the kernel empties its own last status, through a tab that may not be this one
const CUT_SHORT = { 'text/plain': 'The kernel ended while work was going on. Nothing here is still running.' };

/** @param {import('./connection.js').Connection} connection */
export function tidyStatuses(connection) {
  const { panel } = connection;

  // A second view of an open notebook finds it loaded, and its widget live.
  // So may a second tab on a shared document.
  if (!panel.context.isReady && !connection.isShared) void panel.context.ready.then(() => dropSavedWidgets(panel));

  connection.on('disconnected', () => {
    if (!connection.isWriter) return;
    for (const { data, replace } of statuses(panel)) if (WIDGET in data) replace(CUT_SHORT, {});
    dropBars(panel, 'The kernel ended before this was done');
  });

  // Only the newest is true.
  panel.sessionContext.iopubMessage.connect((_, { header, content }) => {
    const newest = /** @type {IDisplayData} */ (content);
    if (header.msg_type !== 'display_data' || newest.metadata?.turnwise !== 'status') return;
    const isOlder = (/** @type {IMimeBundle} */ { 'text/plain': text }) => text && text !== newest.data['text/plain'];
    const older = [...statuses(panel)].filter(({ data }) => isOlder(data)).map(({ output }) => output);
    const empty = () => {
      if (panel.isDisposed || !connection.isWriter) return;
      for (const { output, replace } of statuses(panel)) if (older.includes(output)) replace(NOTHING);
    };
    if (connection.isShared) setTimeout(empty, SHARED_DELAY_MS);
    else empty();
  }, panel);
}

/**
 * They would open as errors. Their dated text stays, and the toolbar has the live status.
 * @param {Panel} panel
 */
function dropSavedWidgets(panel) {
  const { dirty } = panel.context.model;
  for (const { data, replace } of statuses(panel)) {
    const { [WIDGET]: widget, ...text } = data;
    if (widget) replace(text);
  }
  dropBars(panel, 'This was not done when the notebook was saved');
  panel.context.model.dirty = dirty;
}

/**
 * One that is still going is repainted by its kernel.
 * @param {Panel} panel
 * @param {string} why
 */
function dropBars(panel, why) {
  for (const { data, replace } of statuses(panel, 'progress')) {
    replace({ 'text/plain': `${why}. It had got to ${data['text/plain']}` }, {});
  }
}

/** @param {Panel} panel */
export function* statuses(panel, mark = 'status') {
  for (const cell of panel.context.model.cells) {
    if (cell.type !== 'code') continue;
    const { outputs } = /** @type {ICodeCellModel} */ (cell);
    for (let index = 0; index < outputs.length; index++) {
      const output = outputs.get(index);
      if (output.metadata.turnwise !== mark) continue;
      yield {
        output,
        data: /** @type {IMimeBundle} */ (output.data),
        replace: (/** @type {IMimeBundle} */ data, metadata = /** @type {{}} */ ({ turnwise: 'status' })) => {
          outputs.set(index, { output_type: 'display_data', data, metadata });
          return outputs.get(index);
        },
      };
    }
  }
}
