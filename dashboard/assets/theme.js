// Dialogs are drawn outside the element that knows whether the theme is light or dark, and style.css needs to know.
if (!window.themeWatcher) {
  const app = document.querySelector(".stApp");
  const share = () => (document.body.style.colorScheme = getComputedStyle(app).colorScheme);
  window.themeWatcher = new MutationObserver(share);
  window.themeWatcher.observe(app, { attributeFilter: ["class"] });
  share();
}
