"""Someone at the dashboard, who finds things by their words."""

from tests.support.browser import DESKTOP, PHONE


class Visitor:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def logged_in(self, key):
        assert self.post("/login", key=key).status == 303
        return self

    def post(self, path, headers=None, **fields):
        """A form sent with this browser's cookies, and with nothing that a page would add."""
        return self.page.request.post(self.url + path, form=fields, headers=headers, max_redirects=0)

    def open(self, path):
        return self.page.goto(self.url + path)

    def press(self, name):
        """A button that leads to another page."""
        with self.page.expect_event("load"):
            self.button(name).click()

    def follow(self, name):
        with self.page.expect_event("load"):
            self.page.get_by_role("link", name=name, exact=True).first.click()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def fill(self, fields):
        for label, value in fields.items():
            field = self.page.get_by_label(label, exact=True)
            if field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(value)
            else:
                field.fill(value)

    def confirm(self, button, confirmation, reason=None):
        self.button(button).click()
        if reason:
            self.page.get_by_role("dialog").get_by_label("Reason").fill(reason)
        self.press(confirmation)

    def upload(self, path):
        self.page.set_input_files("[type=file]", path)
        self.press("Upload and continue")

    def download(self, name):
        with self.page.expect_download() as started:
            self.page.get_by_role("link", name=name).click()
        return started.value.path()

    def see(self, text, within="main"):
        self.page.locator(within).get_by_text(text).filter(visible=True).first.wait_for()

    def text(self, within="main"):
        return " ".join(self.page.inner_text(within).split())

    def fits_a_phone(self):
        self.page.set_viewport_size(PHONE)
        width = self.page.evaluate("document.documentElement.scrollWidth")
        self.page.set_viewport_size(DESKTOP)
        return width <= PHONE["width"]
