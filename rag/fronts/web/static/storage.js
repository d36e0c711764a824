// A browser may refuse storage, or run out of it. A value then lasts until the page closes.
function stored(area, key) {
  let value = "";
  try {
    value = window[area].getItem(key) ?? "";
  } catch {}
  return {
    get: () => value,
    set(given) {
      value = given;
      try {
        window[area].removeItem(key);
        if (given) window[area].setItem(key, given);
      } catch {}
    },
  };
}

export const token = stored("localStorage", "rag-token");
// Session storage belongs to one tab.
export const keptText = stored("sessionStorage", "rag-text");
export const keptReport = stored("sessionStorage", "rag-report");
export const keptScroll = stored("sessionStorage", "rag-scroll");
export const keptStatus = stored("sessionStorage", "rag-status");
