// A reload ends the session, and with it an unsaved upload or threshold, so the browser asks first.
window.onbeforeunload = (event) => {
  if (document.querySelector("[data-unsaved]")) event.preventDefault();
};
