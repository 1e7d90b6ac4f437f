// The address and the contents list. An address is #PLACE&name=value&..., where PLACE is an element's id.

const $ = (id) => document.getElementById(id);
const narrow = matchMedia("(max-width: 1000px)");
// The explorer replaces these: its view as an object of strings, and a function that shows such a view.
let currentView = () => ({});
let showView = () => {};
let pendingAddress;

const addressOf = (place) => `#${[place, String(new URLSearchParams(currentView()))].filter(Boolean).join("&")}`;

// A new entry is one that Back returns from. Browsers limit how often the address may change, so a held key waits.
function writeAddress(isNewEntry, waits = false) {
  clearTimeout(pendingAddress);
  if (waits) pendingAddress = setTimeout(writeAddress, 200, isNewEntry);
  else if (addressOf("explorer") !== location.hash) {
    history[isNewEntry ? "pushState" : "replaceState"]({}, "", addressOf("explorer"));
  }
}

function showAddress(scrolls) {
  clearTimeout(pendingAddress);
  const [place, ...settings] = location.hash.slice(1).split("&");
  showView(Object.fromEntries(new URLSearchParams(settings.join("&"))));
  if (scrolls && place) $(place)?.scrollIntoView();
}

// A link within the page keeps the explorer's view in the address.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  clearTimeout(pendingAddress);
  history.pushState({}, "", addressOf(link.hash.slice(1)));
  $("contents").open = !narrow.matches;
  $(link.hash.slice(1)).scrollIntoView();
});
// Back and Forward restore the scroll position themselves. An address that was typed has none, and no state yet.
addEventListener("popstate", (event) => showAddress(event.state === null));
narrow.onchange = () => ($("contents").open = !narrow.matches);
narrow.onchange();
