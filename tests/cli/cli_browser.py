"""Opens a page in headless Chromium, with no network, and asks it a question."""

import html
import json
import re

import harness

# The page allows no script, so the question comes from a frame around it.
FRAME = """<!DOCTYPE html><meta charset="utf-8"><pre></pre><script>
function ask(window) {
  const document = window.document, all = (query) => [...document.querySelectorAll(query)];
  const texts = (query) => all(query).map((element) => element.textContent);
  const boxes = (query) => all(query).map((element) => element.getBoundingClientRect());
  const styles = (query) => all(query).map((element) => window.getComputedStyle(element));
  return QUESTION;
}
</script><iframe src="page.html" width="1000" height="800"
  onload="document.querySelector('pre').textContent = JSON.stringify(ask(contentWindow))"></iframe>
"""

FLAGS = [
    "--no-sandbox",  # it cannot be had as root
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--allow-file-access-from-files",
    "--dump-dom",
]


def ask(page, **questions):
    """The value of each JavaScript expression, on a page given as text."""
    folder = harness.new_folder()
    question = "{" + ", ".join(f"{name}: {code}" for name, code in questions.items()) + "}"
    (folder / "page.html").write_text(page, encoding="utf-8")
    (folder / "frame.html").write_text(FRAME.replace("QUESTION", question), encoding="utf-8")
    browser = harness.DEPS / "chromium/bin/chromium"
    done = harness.run([browser, *FLAGS, (folder / "frame.html").as_uri()], {"HOME": folder})
    answer = re.search("<pre>(.+?)</pre>", done.stdout, re.DOTALL)
    assert answer, done.stderr
    return json.loads(html.unescape(answer[1]))
