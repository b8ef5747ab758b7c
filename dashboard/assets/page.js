// Loading a link afresh would start a new session and lose the visitor's upload.
// Streamlit follows the back and forward buttons within the session, so links are handed to it the same way.
// Its public st.switch_page adds two steps to the browser's history, so Back would show a view that nobody chose.
window.followLink ??= (event) => {
  const link = event.target.closest("a[data-inside]");
  if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.pathname !== location.pathname) document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
  // A link that only opens a dialog is no step for Back to return to.
  history["inPlace" in link.dataset ? "replaceState" : "pushState"](null, "", link.href);
  dispatchEvent(new PopStateEvent("popstate"));
};
document.addEventListener("click", window.followLink);

// On a narrow screen the menu lies over the page, and Streamlit closes it only for a menu of its own drawing.
window.closeMenu ??= (event) => {
  if (event.target.closest(".menu a") && matchMedia("(width < 768px)").matches) {
    document.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
  }
};
document.addEventListener("click", window.closeMenu, { capture: true });

// Dialogs are drawn outside the element that knows whether the theme is light or dark, and style.css needs to know.
if (!window.themeWatcher) {
  const app = document.querySelector(".stApp");
  const share = () => (document.body.style.colorScheme = getComputedStyle(app).colorScheme);
  window.themeWatcher = new MutationObserver(share);
  window.themeWatcher.observe(app, { attributeFilter: ["class"] });
  share();
}

// A reload ends the session, and with it an unsaved upload or threshold, so the browser asks first.
window.onbeforeunload = (event) => {
  if (document.querySelector("[data-unsaved]")) event.preventDefault();
};

// A field sends its text only when it is left, which Back and Forward do not do.
window.leaveField ??= () => document.activeElement?.blur();
addEventListener("popstate", window.leaveField, { capture: true });
