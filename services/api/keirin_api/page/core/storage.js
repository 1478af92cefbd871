// A value in the browser's local storage or, where that is blocked, in memory.
export function remembered(name) {
  const key = `keirin.${name}`;
  let fallback = null;
  return {
    // Hears of changes by other tabs.
    watch: (onChange) => addEventListener("storage", (event) => [key, null].includes(event.key) && onChange()),
    get() {
      try {
        return localStorage.getItem(key) ?? fallback;
      } catch {
        return fallback;
      }
    },
    set(value) {
      try {
        if (value === null) localStorage.removeItem(key);
        else localStorage.setItem(key, value);
      } catch {
        fallback = value;
      }
    },
  };
}
