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
