// Connects the event stream to the store, and the store to the views.

import { Store } from "./store.js";
import { follow } from "./stream.js";
import { summarize } from "./summary.js";
import { refreshAges } from "./views/age.js";
import { showFindings } from "./views/findings.js";
import { showHeader } from "./views/header.js";
import { showNotices } from "./views/notices.js";
import { showResources } from "./views/resources.js";
import { showTab } from "./views/tab.js";

const VIEWS = [showTab, showHeader, showNotices, showFindings, showResources];

/** A burst of changes is drawn once. By a timer, since a hidden tab gets no frames and its title must still follow. */
const DRAW_DELAY_MS = 100;

const store = new Store();
let drawPending = false;

function draw() {
  drawPending = false;
  const summary = summarize(store);
  document.body.dataset.link = store.link;
  for (const show of VIEWS) show(summary);
}

draw();

follow((event) => {
  store.apply(event);
  if (!drawPending) setTimeout(draw, DRAW_DELAY_MS);
  drawPending = true;
});

// Without the stream, nobody knows that a resource is still in its state, so the clocks stop.
setInterval(() => store.link === "live" && refreshAges(), 1000);
