// A cell's outputs exactly as they would be saved, for an export.

const PIECE_CHARACTERS = 1_000_000; // a message of 10 MiB closes the websocket

/** @param {import('./connection.js').Connection} connection */
export function serveOutputs(connection) {
  let text = ''; // kept between pieces, since the outputs may change meanwhile

  connection.serve('outputs', ({ id, piece }) => {
    if (piece === 0) {
      /** @type {any} */
      const cell = connection.panel.context.model.sharedModel.cells.find((it) => it.id === id)?.toJSON();
      // In ASCII, so that no piece ends in half a character.
      const escaped = (/** @type {string} */ it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`;
      text = JSON.stringify(cell?.outputs ?? []).replace(/[\u0080-\uffff]/g, escaped);
    }
    const end = (piece + 1) * PIECE_CHARACTERS;
    const reply = { text: text.slice(end - PIECE_CHARACTERS, end), is_last: end >= text.length };
    if (reply.is_last) text = '';
    return reply;
  });
}
