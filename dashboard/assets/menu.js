// On a narrow screen the menu lies over the page, and Streamlit closes it only for a menu of its own drawing.
window.closeMenu ??= (event) => {
  if (event.target.closest(".st-key-menu a") && matchMedia("(width < 768px)").matches) {
    document.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
  }
};
document.addEventListener("click", window.closeMenu, { capture: true });
