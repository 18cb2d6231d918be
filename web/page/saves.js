// The page's copy of the recent saves, which are not in the event stream.

import { fetchSaves } from "./client.js";
import { refresher } from "./refresh.js";

/** @import { Save } from "./api.js" */

export class Saves {
  /** @type {Save[] | undefined} Newest first. */
  all;

  /** @type {string | undefined} Why they may be out of date. */
  failure;

  /** @param {() => void} changed */
  constructor(changed) {
    this.refresh = refresher(
      async () => {
        [this.all, this.failure] = [await fetchSaves(), undefined];
        changed();
      },
      (why) => {
        this.failure = why;
        changed();
      },
    );
  }

  /**
   * The last save that wrote the resource, or tried to.
   * @param {string} id
   * @returns {Pick<Save, "number" | "at" | "files"> | undefined}
   */
  behind(id) {
    const save = this.all?.find(({ written, pending }) => id in pending || written.includes(id));
    return save && { number: save.number, at: save.at, files: save.files };
  }
}
