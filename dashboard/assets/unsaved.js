// A reload ends the session, and with it an unsaved upload or threshold, so the browser asks first.
window.onbeforeunload = (event) => {
  if (document.querySelector("[data-unsaved]")) event.preventDefault();
};
// A field sends its text only when it is left, which Back and Forward do not do.
window.leaveField ??= () => document.activeElement?.blur();
addEventListener("popstate", window.leaveField, { capture: true });
