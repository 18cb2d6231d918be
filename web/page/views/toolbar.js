// The tabs, the search and the choice of grouping.

import { find } from "../dom.js";
import { GROUPINGS, TABS, navigate, oneOf, route } from "../route.js";

const search = find("#search", HTMLInputElement);
const group = find("#group", HTMLSelectElement);

// A search opens the groups, or it would hide what it finds.
search.oninput = () => navigate({ search: search.value, folded: [] }, "replace");
group.onchange = () => navigate({ group: oneOf(GROUPINGS, group.value), folded: [] });
for (const view of TABS) find(`#${view}-tab`).onclick = () => navigate({ view });

export function showToolbar() {
  for (const view of TABS) find(`#${view}-tab`).ariaCurrent = String(view === route.view);
  // Setting the same text would still move the caret.
  if (search.value !== route.search) search.value = route.search;
  group.value = route.group;
  group.hidden = route.view !== "list";
}
