"""The manual's links lead somewhere, and the README leads to every page."""

from urllib.parse import unquote, urlsplit

from manual.pages import PAGES, anchors, links


def relative_links(page):
    for link in map(urlsplit, links(page)):
        if not link.scheme:
            target = (page.parent / unquote(link.path)).resolve() if link.path else page
            yield target, unquote(link.fragment)


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in relative_links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    reached, pending = set(), [PAGES[0]]
    while pending:
        reached.add(page := pending.pop())
        pending += {target for target, _ in relative_links(page)}.intersection(PAGES) - reached
    assert [page.name for page in PAGES if page not in reached] == []
