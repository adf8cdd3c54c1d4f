"""A cluster, and browser tabs on its console that note whatever a page should not do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import Browser, ConsoleMessage, Error, Locator, Page, Request, expect

from bench.testbed import host
from bench.testbed.howdah import Howdah

# HDFS allows no slash or colon in a name. The stock shell would take * ? [ { and \ for a pattern.
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)"
QUOTES = 'it\'s "50%25" & #1 + $HOME=`id`;'
SCRIPTS = "数据 данные بيانات आँकड़े"
NAMES = [MARKUP, QUOTES, SCRIPTS]
PATIENCE_MS = 60_000


def same(found: object, expected: object) -> None:
    host.expect(found == expected, f"expected {expected!r:.300}, and found {found!r:.300}")


class Tab:
    def __init__(self, page: Page, url: str, screenshots: Path | None) -> None:
        self.page = page
        self.url = url
        self.screenshots = screenshots
        self.main = page.locator("main")
        self.dialog = page.get_by_role("dialog")
        self.faults: list[str] = []
        self.excused: re.Pattern[str] | None = None
        page.on("console", self.note_message)
        page.on("pageerror", lambda error: self.faults.append(f"uncaught: {error}"))
        page.on("dialog", lambda dialog: self.faults.append(f"a script ran: {dialog.message}"))
        page.on("request", self.note_request)

    def note_message(self, message: ConsoleMessage) -> None:
        is_excused = self.excused and self.excused.search(message.text)
        if message.type in ("error", "warning") and not is_excused:
            self.faults.append(f"console: {message.text} ({message.location['url']})")

    def note_request(self, request: Request) -> None:
        url = urlsplit(request.url)
        if url[:2] != urlsplit(self.url)[:2]:
            self.faults.append(f"a request to outside: {request.url}")
        if re.search("token|delegation", url.query, re.IGNORECASE):
            self.faults.append(f"a token in a URL: {url.path}")

    @contextmanager
    def refused(self, reasons: str) -> Iterator[None]:
        """Chromium logs each reply that is an error. Within this, these statuses are meant."""
        self.excused = re.compile(f"^Failed to load resource: .*({reasons})")
        yield
        self.excused = None

    def go(self, page: str, **params: str) -> None:
        """Goes there without loading the console again, and waits until it is shown."""
        script = """address => {
            document.querySelector("main .view").dataset.old = true;
            history.pushState(null, "", address);
            dispatchEvent(new HashChangeEvent("hashchange"));
        }"""
        self.page.evaluate(script, f"#/{page}?{urlencode(params)}")
        expect(self.page.locator("main .view:not([data-old])")).to_be_visible()

    def link(self, name: str) -> Locator:
        return self.main.get_by_role("link", name=name, exact=True)

    def row(self, text: str) -> Locator:
        return self.main.locator("tbody tr").filter(has_text=text)

    def press(self, name: str, within: Locator | None = None) -> None:
        (within or self.main).get_by_role("button", name=name, exact=True).click()

    def answer(self, verb: str, text: str | None = None) -> None:
        """Completes the dialog that is open."""
        if text is not None:
            self.dialog.locator("input").fill(text)
        self.press(verb, self.dialog)
        expect(self.dialog).to_be_hidden()

    def shows(self, *texts: str) -> None:
        for text in texts:
            expect(self.main).to_contain_text(text)

    def snap(self, name: str) -> None:
        is_too_wide = self.page.evaluate("document.documentElement.scrollWidth > innerWidth")
        host.expect(not is_too_wide, f"the page {name} scrolls sideways")
        if self.screenshots:
            for theme in ("dark", "light"):
                self.page.emulate_media(color_scheme=theme)
                self.page.screenshot(path=self.screenshots / f"{name}-{theme}.png")


@dataclass
class Stage:
    cluster: Howdah
    browser: Browser
    scratch: Path
    screenshots: Path | None
    # Of the large folder.
    entries: int

    def howdah(self, *arguments: host.Argument) -> str:
        return self.cluster.run([*self.cluster.tool(str(arguments[0])), *arguments[1:]]).stdout

    def link(self, *options: str) -> str:
        return self.howdah("console", *options).strip()

    def put(self, folder: str, files: dict[str, bytes], *options: str) -> None:
        with host.scratch() as local:
            for name, content in files.items():
                (local / name).write_bytes(content)
            self.cluster.shell("-mkdir", "-p", folder)
            self.cluster.shell(*options, "-put", *(local / name for name in files), folder)

    def names(self, folder: str) -> list[str]:
        lines = self.cluster.shell("-ls", "-C", folder).splitlines()
        return [line.rpartition("/")[2] for line in lines]

    @contextmanager
    def tab(self, link: str | None = None) -> Iterator[Tab]:
        """Opens a link, by default the owner's. Fails at the end if the page did wrong."""
        link = link or self.link()
        # The certificate is from the cluster's own authority.
        with self.browser.new_context(
            viewport={"width": 1280, "height": 760}, ignore_https_errors=True
        ) as context:
            context.set_default_timeout(PATIENCE_MS)
            tab = Tab(context.new_page(), link.partition("#")[0], self.screenshots)
            try:
                tab.page.goto(link)
                expect(tab.page.locator("h1")).to_be_visible()
                yield tab
            except (AssertionError, Error) as error:
                if self.screenshots:
                    tab.page.screenshot(path=self.screenshots / "failure.png")
                raise host.Failure("\n".join([f"{error}"[:1500], *tab.faults])) from error
            host.expect(not tab.faults, "\n".join(tab.faults))
            same(context.cookies(), [])
