// Addresses. A view's is the API's path of what it shows, in the fragment.

export const path = (...steps) => steps.map(encodeURIComponent).join("/");
export const href = (...steps) => `#/${path(...steps)}`;

export function currentRoute() {
  try {
    return location.hash.slice(2).split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return [location.hash];
  }
}
