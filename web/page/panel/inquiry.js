// Keeps one resource's detail fresh, with one request at a time.

import { explain, fetchDetail } from "../client.js";

/** @import { Detail, Resource } from "../api.js" */

/** Events, conditions and the manifest can change while the resource's entry in the stream does not. */
const REFRESH_MS = 5000;

export class Inquiry {
  /** @type {Detail | undefined} */
  detail;

  /** @type {string | undefined} */
  failure;

  /** @type {Resource | undefined} */
  #resource;

  /** @type {Resource | undefined} What `detail` was asked about. */
  #described;

  #asking = false;
  #answered;
  #timer;

  /**
   * @param {string} id
   * @param {() => void} answered
   */
  constructor(id, answered) {
    this.id = id;
    this.#answered = answered;
    this.#timer = setInterval(() => document.hidden || this.#ask(), REFRESH_MS);
  }

  /**
   * Asks again if the resource has changed. With none, there is nothing to ask about.
   * @param {Resource | undefined} resource
   */
  track(resource) {
    if (resource === this.#resource) return;
    this.#resource = resource;
    this.#ask();
  }

  /** Whether the resource has changed since `detail` was asked for. */
  get isBehind() {
    return this.#described !== this.#resource;
  }

  stop() {
    clearInterval(this.#timer);
    this.#resource = undefined;
  }

  async #ask() {
    const about = this.#resource;
    if (!about || this.#asking) return;
    this.#asking = true;
    try {
      this.detail = await fetchDetail(this.id);
      [this.#described, this.failure] = [about, undefined];
    } catch (failure) {
      this.failure = explain(failure);
    }
    this.#asking = false;
    if (this.#resource) this.#answered();
    if (this.#resource !== about) this.#ask();
  }
}
