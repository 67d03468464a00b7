"""Reads a page of a sign-in: finds its forms and their fields, and builds the request that submits one."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlencode

import httpx
from lxml import html as lxml_html
from lxml.html import FormElement, HtmlElement
from w3lib.encoding import html_to_unicode

from crawlbus_fetcher.downloader.response import Download
from crawlbus_fetcher.filters.dead_ends import looks_like_sign_in
from crawlbus_fetcher.parsers.html.sign_in import SIGN_IN_WORDS
from crawlbus_fetcher.parsers.robots_meta import read_refresh
from crawlbus_shared.urls import absolute, host_of

SIGN_OUT = re.compile(r"(?:log|sign)[-_ ]?(?:out|off)", re.I)

_MAX_WORDS_IN_PASSING = 80  # of a page that only leads to the next one
_MAX_MESSAGE_LENGTH = 160
_MAX_REFRESH_SECONDS = 30  # a later one ends an idle session
SIGN_IN = re.compile(rf"{SIGN_IN_WORDS}|\bsso\b", re.I)
USER_NAME = re.compile(r"user|login|e-?mail|account|identifier|\buid\b", re.I)
SEARCH = re.compile(r"search|query|\b[qs]\b|newsletter|subscri", re.I)
_SECOND_FACTOR = re.compile(r"one-time|otp\b|\botc\b|mfa|2fa|two.?factor|passcode|verification|^code\b", re.I)
OTHER_BUTTON = re.compile(r"cancel|\bback\b|\bno\b|deny|reject|decline|forgot|reset|register|sign.?up|create", re.I)
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_HIDING_CLASSES = frozenset({"hidden", "hide", "d-none"})
_PROTOCOL_FIELDS = frozenset({"SAMLRequest", "SAMLResponse", "wresult", "id_token"})
_SCRIPTED_SUBMIT = re.compile(r"\.(?:requestS|s)ubmit\(\)")
_SCRIPTED_REDIRECT = re.compile(r"""\blocation(?:(?:\.href)?\s*=|\.(?:replace|assign)\()\s*["']([^"']+)["']""")
_MAY_NOT_RUN = re.compile(r"\b(?:if|case|function)\b|=>|&&")
_ERRORS = "[role=alert], [class*=error], [id*=error], [class*=danger], [class*=negative]"
_REFUSAL = re.compile(
    r"(?:invalid|incorrect|wrong|bad) (?:\w+ ){0,3}(?:password|credentials|login)|password (?:\w+ )?(?:incorrect|wrong)"
    rf"|(?:{SIGN_IN_WORDS}|authentication) (?:has )?failed",
    re.I,
)


class Submission(NamedTuple):
    """The next request of a sign-in."""

    url: str
    method: str = "GET"
    content_type: str = ""
    body: bytes = b""


@dataclass
class Form:
    """One form, with the fields that a visitor would see."""

    element: FormElement
    page: "FormPage"

    def __post_init__(self) -> None:
        shown = [field for field in self.element.iter("input") if not _is_hidden(field)]
        self.passwords = [field for field in shown if _type_of(field) == "password"]
        self.texts = [field for field in shown if _type_of(field) in ("text", "email", "tel", "number")]
        self.button = self._find_button()
        action = (self.button is not None and self.button.get("formaction")) or self.element.get("action", "")
        self.action = absolute(action, self.page.base if action.strip() else self.page.url)
        self.is_posted = self.element.get("method", "").strip().lower() == "post"

    def _find_button(self) -> HtmlElement | None:
        """Prefers a button below the fields, since a form around the whole page has the search box's button too."""
        controls = list(self.element.iter("input", "button"))
        fields = self.passwords or self.texts
        last = controls.index(fields[-1]) if fields else 0
        buttons = [each for each in controls[last:] + controls[:last] if _type_of(each) in ("submit", "image")]
        return next((each for each in buttons if not OTHER_BUTTON.search(_describe(each))), None)

    @property
    def name_field(self) -> HtmlElement | None:
        fields = [field for field in self.texts if not SEARCH.search(field.get("name", ""))] or self.texts
        return next((field for field in fields if USER_NAME.search(_describe(field))), next(iter(fields), None))

    @property
    def speaks_of_signing_in(self) -> bool:
        return any(SIGN_IN.search(_describe(each)) for each in (self.element, self.button) if each is not None)

    @property
    def needs_scripts(self) -> bool:
        """Tells whether only a script can send what is typed here."""
        is_named = all(field is None or field.get("name") for field in (self.name_field, *self.passwords))
        return not (self.action and is_named and (self.is_posted or not self.passwords))

    def submit(self, username: str = "", password: str = "") -> Submission:
        """Fills in the form, keeps its other fields, and presses its button."""
        assert self.action
        typed = {field.get("name", ""): password for field in self.passwords}
        if (field := self.name_field) is not None and not {"readonly", "disabled"} & set(field.attrib):
            typed[field.get("name", "")] = username
        values = [(name, value or "") for name, value in self.element.form_values() if name not in typed]
        values += typed.items()
        if self.button is not None and (name := self.button.get("name")):
            is_image = _type_of(self.button) == "image"
            values += [(f"{name}.x", "1"), (f"{name}.y", "1")] if is_image else [(name, self.button.get("value", ""))]
        if self.is_posted and self.element.get("enctype", "").lower() == "multipart/form-data":
            request = httpx.Request("POST", "/", files=[(name, (None, value.encode())) for name, value in values])
            return Submission(self.action, "POST", request.headers["content-type"], request.read())
        is_utf8 = "utf" in self.element.get("accept-charset", "").lower() or self.page.encoding.startswith("utf")
        query = urlencode(values, encoding="utf-8" if is_utf8 else self.page.encoding, errors="xmlcharrefreplace")
        if self.is_posted:
            return Submission(self.action, "POST", "application/x-www-form-urlencoded", query.encode())
        return Submission(f"{self.action.partition('?')[0]}?{query}")


class FormPage:
    """A response, read for what a visitor who signs in would do next."""

    def __init__(self, url: str, download: Download) -> None:
        self.url, self.download = url, download
        self.encoding, self.html = html_to_unicode(download.content_type, download.body)
        markup = f"{self.html}<p>".encode(errors="replace")  # lxml refuses an empty document
        self.root = lxml_html.document_fromstring(markup, lxml_html.HTMLParser(encoding="utf-8"))
        self.base = absolute(self.root.xpath("string(//base/@href)"), url) or url
        by_id = {form.get("id"): form for form in self.root.forms}
        for field in self.root.xpath("//input[@form] | //button[@form] | //select[@form]"):
            if (owner := by_id.get(field.get("form"))) is not None and field not in owner.iterancestors():
                owner.append(field)
        for field in self.root.xpath("//input[not(@value)]"):
            if _type_of(field) not in ("checkbox", "radio"):
                field.set("value", "")  # or lxml would leave it out
        self.forms = [Form(element, self) for element in self.root.forms]

    @cached_property
    def text(self) -> str:
        return " ".join(" ".join(self.root.xpath("//body//text()[not(parent::script or parent::style)]")).split())

    @property
    def is_brief(self) -> bool:
        return len(self.text.split()) <= _MAX_WORDS_IN_PASSING

    @property
    def has_scripts(self) -> bool:
        return self.root.find(".//script") is not None

    @property
    def password_form(self) -> Form | None:
        """Finds the form that asks for the password. One that asks twice is for choosing a password."""
        forms = [form for form in self.forms if len(form.passwords) == 1]
        return max(forms, key=lambda form: (form.speaks_of_signing_in, -len(form.texts)), default=None)

    @property
    def name_form(self) -> Form | None:
        """Finds the form that asks for the name alone, as a step before the password."""
        for form in self.forms:
            if len(form.texts) == 1 and not form.passwords and not SEARCH.search(name := _describe(form.texts[0])):
                is_sign_in = form.speaks_of_signing_in or self.is_brief or SIGN_IN.search(self.url)
                if is_sign_in and (form.is_posted or USER_NAME.search(name)):
                    return form
        return None

    @property
    def self_posting_form(self) -> Form | None:
        """Finds a form that a browser would send at once, as SAML and OpenID Connect have."""
        is_scripted = self.is_brief and _SCRIPTED_SUBMIT.search(self.html)
        for form in self._forms_without_fields():
            is_protocol = not _PROTOCOL_FIELDS.isdisjoint(form.element.xpath(".//input/@name"))
            if is_protocol or (is_scripted and len(self.forms) == 1):
                return form
        return None

    @property
    def button_form(self) -> Form | None:
        """Finds a form that is only a button, such as "Sign in with…" or "Continue"."""
        forms = [form for form in self._forms_without_fields() if form.button is not None]
        lone = forms[0] if len(forms) == 1 and self.is_brief else None
        return next((form for form in forms if form.speaks_of_signing_in), lone)

    @property
    def redirect(self) -> str | None:
        """Returns where the response leads by its status or, if it says little, by a refresh or a script."""
        if self.download.is_redirect:
            return absolute(self.download.location or "", self.url)
        if not self.is_brief or any(form.passwords or form.texts for form in self.forms):
            return None
        metas = self.root.xpath("//meta[translate(@http-equiv, 'REFSH', 'refsh') = 'refresh'][not(ancestor::noscript)]")
        refresh = read_refresh(metas[0].get("content", "") if metas else self.download.fields.get("refresh", ""))
        if refresh and refresh[0] <= _MAX_REFRESH_SECONDS:
            return absolute(refresh[1], self.base) if refresh[1] else None
        for source in self.root.xpath("//script/text() | //body/@onload"):
            found = _SCRIPTED_REDIRECT.search(source)
            if found and (url := absolute(found[1].replace("\\/", "/"), self.base)):
                # An application holds such lines for the day that its session ends.
                is_exit = SIGN_OUT.search(url) or looks_like_sign_in(url)
                if not (is_exit and _MAY_NOT_RUN.search(source, 0, found.start())):
                    return url
        return None

    @property
    def sign_in_link(self) -> str | None:
        """Finds a link such as "Sign in with…" that stays on the page's host."""
        for link in self.root.iter("a"):
            url = absolute(link.get("href", ""), self.base)
            if url and url != self.url and host_of(url) == host_of(self.url) and SIGN_IN.match(_text_of(link)):
                return url
        return None

    @property
    def offers_sign_out(self) -> bool:
        return any(SIGN_OUT.search(target) for target in self.root.xpath("//@href | //@action | //@data-url"))

    @property
    def asks_for_second_factor(self) -> bool:
        fields = [field for form in self.forms if form.is_posted and not form.passwords for field in form.texts]
        return any(_SECOND_FACTOR.search(_describe(field)) for field in fields)

    @property
    def complaint(self) -> str:
        """Returns the page's own words for what went wrong, if it has any."""
        texts = (_text_of(element) for element in self.root.cssselect(_ERRORS) if not _is_hidden(element))
        return next((text for text in texts if 0 < len(text) <= _MAX_MESSAGE_LENGTH), "")

    @property
    def says_refused(self) -> bool:
        return self.is_brief and bool(_REFUSAL.search(self.text))

    def _forms_without_fields(self) -> list[Form]:
        forms = [form for form in self.forms if form.action and not form.texts and not form.passwords]
        return [form for form in forms if not SIGN_OUT.search(f"{form.action} {_text_of(form.element)}".split("?")[0])]


def _type_of(field: HtmlElement) -> str:
    return field.get("type", "").strip().lower() or ("submit" if field.tag == "button" else "text")


def _text_of(element: HtmlElement) -> str:
    return " ".join(element.text_content().split())


def _describe(element: HtmlElement) -> str:
    names = ["name", "id", "type", "autocomplete", "action"]
    if is_button := _type_of(element) == "submit":
        names.append("value")
    return " ".join([*(element.get(name, "") for name in names), _text_of(element) if is_button else ""]).strip()


def _is_hidden(field: HtmlElement) -> bool:
    """Tells whether a field is hidden within its form, as decoys are. A whole form may wait in a dialog."""
    for element in (field, *field.iterancestors()):
        if element.tag == "form":
            break
        is_styled = _HIDING_STYLE.search(element.get("style", "")) or _HIDING_CLASSES & set(element.classes)
        if is_styled or "hidden" in element.attrib or element.get("aria-hidden") == "true":
            return True
    return False
