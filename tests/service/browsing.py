"""What a test does on the editor's page."""


def as_owner(page, printed):
    """Open the address that the service printed, and return it without its token."""
    page.goto(printed)
    return printed.partition("/?")[0]


def ask(page, address, text):
    page.goto(address)
    page.locator("#words").fill(text)
    follow(page, page.get_by_role("button", name="Find"))


def follow(page, locator):
    with page.expect_navigation():
        locator.click()


def titles(page):
    return page.locator(".result h3:visible").all_inner_texts()


def row(page, title):
    return page.locator(".result", has=page.locator("h3", has_text=title))


def copied(page, button):
    button.click()
    page.locator("#status", has_text="Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")
