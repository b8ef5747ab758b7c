// Streamlit loads Plotly for the first chart, which then takes a second longer. Here it is fetched at once, and run
// while the visitor reads the first page.
window.loadPlotly ??= (address) => {
  if (window.plotlyWaiter || !address) return;
  document.head.append(Object.assign(document.createElement("link"), { rel: "modulepreload", href: address }));
  window.plotlyWaiter = setInterval(() => {
    if (document.querySelector("[data-test-script-state=running], [data-testid=stSkeleton]")) return;
    clearInterval(window.plotlyWaiter);
    import(address);
  }, 100);
};
