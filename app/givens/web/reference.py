"""FastAPI's own reference page. By default it would load its scripts from a CDN."""

import re
from base64 import b64encode
from hashlib import sha256

from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_swagger_ui_html

from givens.web.security.browser_headers import POLICY

FILES = "/static/swagger"

router = APIRouter(include_in_schema=False)


@router.get("/docs")
async def reference() -> Response:
    page = get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="API · Givens",
        swagger_js_url=f"{FILES}/swagger-ui-bundle.js",
        swagger_css_url=f"{FILES}/swagger-ui.css",
        swagger_favicon_url="/static/icon.svg",
    )
    inline = re.findall(rb"<script>(.*?)</script>", page.body, re.DOTALL)
    hashes = " ".join(f"'sha256-{b64encode(sha256(script).digest()).decode()}'" for script in inline)
    policy = POLICY.replace("script-src", f"script-src {hashes}").replace("img-src", "img-src data:")
    page.headers["content-security-policy"] = policy
    return page
