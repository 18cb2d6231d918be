// A resource's id, set for reading: `Deployment shop/manager`.

import { element } from "../dom.js";

/** @param {string} id */
export function resourceName(id) {
  const [groupKind = "", ...path] = id.split("/");
  const name = path.pop();
  return element(
    "span.name",
    { title: id },
    element("span.kind", {}, groupKind.split(".")[0]),
    " ",
    path.length > 0 && element("span.namespace", {}, `${path.join("/")}/`),
    element("b", {}, name),
  );
}
