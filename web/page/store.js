// The page's copy of the server's state.

/** @import { Change, Diagnostic, Overview, Resource, Snapshot } from "./api.js" */
/** @import { StreamEvent } from "./stream.js" */

/** @typedef {"connecting" | "live" | "lost" | "refused"} Link The connection from this page to devapply. */

export class Store {
  /** @type {Link} */
  link = "connecting";

  /** @type {Overview} */
  overview = { set: "", context: "", connected: false, loaded: false, ready: false };

  /**
   * By id. A resource is replaced and never edited, so views can tell what changed by identity.
   * @type {Map<string, Resource>}
   */
  resources = new Map();

  /** @type {Diagnostic[]} */
  diagnostics = [];

  /** @param {StreamEvent} event */
  apply(event) {
    switch (event.type) {
      case "snapshot":
        this.link = "live";
        this.resources.clear();
        this.#merge(event.data);
        break;
      case "change":
        for (const id of event.data.removed) this.resources.delete(id);
        this.#merge(event.data);
        break;
      default:
        this.link = event.type;
    }
  }

  /** @param {Snapshot | Change} update */
  #merge({ set, context, connected, loaded, ready, resources, external, diagnostics }) {
    this.overview = { set, context, connected, loaded, ready };
    this.diagnostics = diagnostics ?? this.diagnostics;
    // One that left the manifests while others still wait for it is not among the removed.
    for (const { id } of external) this.resources.delete(id);
    for (const resource of resources) this.resources.set(resource.id, resource);
  }
}
