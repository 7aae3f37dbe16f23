// The printed link has its secret in the fragment. It leaves the history, and goes out in a form.
function redeem() {
  if (!location.hash) return;
  const form = document.getElementById("link");
  form.elements.link.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  form.submit();
}
addEventListener("hashchange", redeem);
redeem();
