// Calls to the server, with the owner's token.

const KEY = "harness-owner-token";

export class Locked extends Error {}

export const unlock = (token) => localStorage.setItem(KEY, token);
export const lock = () => localStorage.removeItem(KEY);

export async function post(path, body, headers) {
  const token = localStorage.getItem(KEY);
  if (!token) throw new Locked();
  const request = { method: "POST", body, headers: { ...headers, authorization: `Bearer ${token}` } };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The server does not answer. Is harness serve still running?");
  });
  if (response.status === 401) throw new Locked("That token is not this server's. A new one is made at each start.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function call(name, parameters = {}) {
  const response = await post(`api/${name}`, JSON.stringify(parameters), { "content-type": "application/json" });
  return response.json();
}
