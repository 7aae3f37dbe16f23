"""A person in Chromium. With SCREENSHOTS set to a folder, each page that is checked is pictured there."""

import os
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.needs import find, need
from tests.support.serving import secret_of

# It breaks out of text, an attribute and a textarea, wherever one is not escaped.
HOSTILE = """</textarea>"'><img src=x class=hostile>{{7*7}}&amp;"""
ONLY_LOOPBACK = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Each saves processes, or drawing that nobody sees.
LEAN = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-site-isolation-trials",
    "--disable-smooth-scrolling",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,RenderDocument,"
    "SpareRendererForSitePerProcess,PaintHolding,Translate,OptimizationHints,MediaRouter",
]
PHONE = {"viewport": {"width": 375, "height": 740}, "color_scheme": "dark"}
_FLAWS = """() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    return [
        ...all(".hostile"),
        ...all("input:not([type=hidden]), textarea, select").filter(each => !each.labels.length),
        ...all(".card").filter(each => each.checkVisibility() && each.offsetWidth < 250),
        ...all("[id]").filter(each => document.getElementById(each.getAttribute("id")) !== each),
    ].map(each => each.outerHTML).concat(document.documentElement.scrollWidth > innerWidth ? "too wide" : []);
}"""
_WAY = """(target) => target === document.activeElement ? "" :
    target.compareDocumentPosition(document.activeElement) === Node.DOCUMENT_POSITION_FOLLOWING
        ? "Shift+Tab" : "Tab"
"""


@contextmanager
def chromium():
    need("chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find("chromium"), args=ONLY_LOOPBACK + LEAN)


class Person:
    def __init__(self, browser, gateway, **options):
        usual = {"base_url": gateway.url, "viewport": {"width": 1200, "height": 800}}
        self.page, self.faults = browser.new_page(**usual | options), []
        self._gateway = gateway
        self.page.set_default_timeout(60_000)
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("console", lambda said: "Policy" in said.text and self.faults.append(said.text))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.close()
        print(self._gateway.log)  # pytest shows it with a failure

    def sign_in(self, name, then="/"):
        self.page.goto(then)
        self.check("signin")
        self.type("Token", secret_of(name))
        self.press("Sign in")
        self.sees("Sign out")

    def control(self, name):
        buttons, links = (self.page.get_by_role(role, name=name) for role in ("button", "link"))
        return buttons.or_(links).or_(self.page.locator(f"summary:text-is({name!r})")).first

    def field(self, label):
        return self.page.get_by_label(label).and_(self.page.locator("input, textarea, select")).last

    def press(self, name):
        self.control(name).click()

    def type(self, label, text):
        self.field(label).fill(text)

    def choose(self, label, choice):
        self.field(label).select_option(choice)

    def attach(self, label, name, content):
        self.field(label).set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})

    def sees(self, text, within="body"):
        expect(self.page.locator(within)).to_contain_text(text)

    def fetch(self, name):
        with self.page.expect_download() as download:
            self.press(name)
        return download.value.path().read_bytes()

    def check(self, name):
        """No text became markup, each field has a label, no id is used twice, and it fits the screen."""
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(
                path=f"{folder}/{name}-{self.page.viewport_size['width']}.png", full_page=True
            )
        flaws = self.page.evaluate(_FLAWS) + self.faults
        assert not flaws, (name, flaws)


class Typist(Person):
    """Has only a keyboard."""

    def reach(self, target):
        handle = target.element_handle()
        for _ in range(100):
            if not (key := handle.evaluate(_WAY)):
                return
            self.page.keyboard.press(key)
        raise AssertionError(f"Tab never reaches {target}")

    def press(self, name):
        self.reach(self.control(name))
        self.page.keyboard.press("Enter")

    def type(self, label, text):
        self.reach(self.field(label))
        self.page.keyboard.press("ControlOrMeta+A")
        self.page.keyboard.insert_text(text)

    def choose(self, label, choice):
        self.reach(self.field(label))
        self.page.keyboard.type(choice)
