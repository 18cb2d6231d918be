// The tab's title and icon, which tell the overall state while the page is out of sight.

import { find } from "../dom.js";
import { icon } from "./icon.js";

/** @import { Summary } from "../summary.js" */

/**
 * Mid tones, since the tab strip may be light or dark whatever the page is.
 * @type {Record<string, string>}
 */
const COLOURS = { ready: "#1fa35c", failed: "#e5484d", progressing: "#3b82f6", paused: "#d9930d" };
const NEUTRAL = "#8b909a";

/** @param {Summary} summary */
export function showTab({ headline, overview }) {
  document.title = [headline.text, overview.set, "devapply"].filter(Boolean).join(" · ");

  // Inline, because the icon matters most when the server is gone.
  const image = icon(headline.state);
  image.setAttribute("stroke", COLOURS[headline.state] ?? NEUTRAL);
  image.setAttribute("stroke-width", "2");
  const address = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(image))}`;
  const link = find("#favicon");
  if (link.getAttribute("href") !== address) link.setAttribute("href", address);
}
