"""The page in docs/frontend.md, from another origin than the service."""

import re
from pathlib import Path

from playwright.sync_api import expect

from service_tests.support.browser import browser_page, static_site

GUIDE = Path(__file__).parents[2] / "docs" / "frontend.md"


def items_in(page, section):
    rows = page.locator(f"#{section} li")
    expect(rows).to_have_count(4, timeout=30_000)
    return [row.get_attribute("data-item") for row in rows.all()]


def test_the_guide_s_page_shows_three_lists_and_reflects_a_click(deployment, tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    with static_site(site) as origin, browser_page() as page:
        deployment.settings |= {"api_key": "back-end", "publishable_key": "shop-front"}
        server = deployment.serve(command="demo", cors_origins=origin)
        (html,) = re.findall(r"```html\n(.*?)```", GUIDE.read_text(), re.DOTALL)
        (site / "index.html").write_text(html.replace("http://127.0.0.1:8000", server.url))
        (site / "session.json").write_text(deployment.run("token", "camper-1", "--json").stdout)
        errors = []
        page.on("pageerror", errors.append)
        page.goto(origin)

        def entries(section):
            return [server.get(f"/items/{item}") for item in items_in(page, section)]

        assert entries("similar")[0]["categories"] == ["Camping"]
        assert entries("basket")[0]["categories"] == ["Coffee"]
        assert all(entry["properties"]["price"] < 60 for entry in entries("basket"))
        first = entries("for-you")[0]
        expect(page.locator("#for-you li").first).to_contain_text(first["title"])

        page.locator("#for-you button").first.click()
        expect(page.locator(f"#for-you li[data-item='{first['item']}']")).to_have_count(0)
        assert server.get("/ratings/camper-1")["ratings"][0]["item"] == first["item"]
        assert not errors
