// JupyterLab renders Markdown asynchronously, and lets an older text that took longer overwrite a newer one. A streamed
// answer would then show passages twice.

/** @import { IRenderMime } from '@jupyterlab/rendermime' */

export const MARKDOWN = 'text/markdown';

/** @param {import('./connection.js').Connection} connection */
export function renderMarkdownInOrder(connection) {
  const { rendermime } = connection.panel.content;
  const factory = rendermime.getFactory(MARKDOWN);
  if (!factory) return;

  /** @param {IRenderMime.IRendererOptions} options */
  const createRenderer = (options) => {
    const parser = options.markdownParser;
    let newest = 0;
    /** @param {string} source */
    const render = async (source) => {
      const mine = newest;
      const html = (await parser?.render(source)) ?? '';
      return mine === newest ? html : /** @type {Promise<string>} */ (new Promise(() => {}));
    };
    const markdownParser = parser && Object.assign(Object.create(parser), { render });
    const renderer = factory.createRenderer({ ...options, markdownParser });
    const renderModel = renderer.renderModel.bind(renderer);
    renderer.renderModel = (model) => {
      newest++;
      return renderModel(model);
    };
    return renderer;
  };

  const rank = rendermime.getRank(MARKDOWN);
  connection.on('connected', () => rendermime.addFactory({ ...factory, createRenderer }, rank));
  connection.on('disconnected', () => rendermime.addFactory(factory, rank));
}
