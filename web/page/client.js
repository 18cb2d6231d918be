// Requests to the server, the event stream aside. Each fails with a sentence that can be shown.

/** @import { Detail, Picture, Receipt, Timeline } from "./api.js" */

const TIMEOUT_MS = 10_000;

/**
 * @param {string} id
 * @returns {Promise<Detail>}
 */
export async function fetchDetail(id) {
  return (await request(`resource?${new URLSearchParams({ id })}`)).json();
}

/**
 * @param {string} query
 * @returns {Promise<Picture>}
 */
export async function fetchGraph(query) {
  return (await request(`graph?${query}`)).json();
}

/** @returns {Promise<Timeline>} */
export async function fetchTimeline() {
  return (await request("timeline")).json();
}

/**
 * Asks for the token each time, because a restart changes it.
 * @param {string} action
 * @param {object} body
 * @returns {Promise<Receipt>}
 */
export async function post(action, body = {}) {
  const { token } = await (await request("token")).json();
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  return (await request(action, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** @param {unknown} failure */
export function explain(failure) {
  return failure instanceof Error ? failure.message : String(failure);
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function request(path, options = {}) {
  const response = await fetch(`api/v1/${path}`, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
    (cause) => Promise.reject(new Error("devapply is not answering", { cause })),
  );
  if (!response.ok) throw new Error((await response.text()).trim() || response.statusText);
  return response;
}
