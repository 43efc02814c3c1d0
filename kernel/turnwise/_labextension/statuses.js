// Status lines that their kernel can no longer reach, because it has ended or because they came from the file.

/** @import { IDisplayData, IMimeBundle } from '@jupyterlab/nbformat' */
/** @import { ICodeCellModel } from '@jupyterlab/cells' */
/** @import { Panel } from './types.d.ts' */

export const WIDGET = 'application/vnd.jupyter.widget-view+json';
const NOTHING = { 'text/html': '', 'text/plain': '' };
const CUT_SHORT = { 'text/plain': 'The kernel ended while work was going on. Nothing here is still running.' };

/** @param {import('./connection.js').Connection} connection */
export function tidyStatuses(connection) {
  const { panel } = connection;

  // A second view of an open notebook finds it loaded, and its widget live.
  if (!panel.context.isReady) void panel.context.ready.then(() => dropSavedWidgets(panel));

  connection.on('disconnected', () => {
    for (const { data, replace } of statuses(panel)) if (WIDGET in data) replace(CUT_SHORT, {});
  });

  // Only the newest is true.
  panel.sessionContext.iopubMessage.connect((_, { header, content }) => {
    const newest = /** @type {IDisplayData} */ (content);
    if (header.msg_type !== 'display_data' || newest.metadata?.turnwise !== 'status') return;
    for (const { data, replace } of statuses(panel)) {
      if (data['text/plain'] && data['text/plain'] !== newest.data['text/plain']) replace(NOTHING);
    }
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
  panel.context.model.dirty = dirty;
}

/** @param {Panel} panel */
export function* statuses(panel) {
  for (const cell of panel.context.model.cells) {
    if (cell.type !== 'code') continue;
    const { outputs } = /** @type {ICodeCellModel} */ (cell);
    for (let index = 0; index < outputs.length; index++) {
      const output = outputs.get(index);
      if (output.metadata.turnwise !== 'status') continue;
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
