"""Driving the dashboard in Chromium."""


def settle(page):
    """Waits until no part of the page is loading."""
    page.wait_for_selector("main:has(h1):not(:has([aria-busy=true]))", timeout=90_000)


def visit(page, url, fragment=""):
    """Loads the page afresh, as a bookmark does."""
    page.goto("about:blank")
    page.goto(f"{url}/#/{fragment}")
    settle(page)


def names(page, within):
    return page.locator(f"{within} .main > .name").all_text_contents()
