"""Formatting an alert for each kind of webhook. Alerts may quote column names, so markup is disabled."""

import html
from urllib.parse import urlsplit

from svmq.core.records import Json
from svmq.core.specs.schedules import WebhookFormat

_HOSTS: dict[WebhookFormat, tuple[str, ...]] = {
    "slack": (".hooks.slack.com",),
    "teams": (".webhook.office.com", ".logic.azure.com", ".api.powerplatform.com"),
    "google-chat": (".chat.googleapis.com",),
}
# Google Chat cannot escape the characters that begin a mention or end a code block, so they are replaced.
_HARMLESS = str.maketrans("<>`", "[]'")


def shape_for(url: str) -> WebhookFormat:
    host = f".{urlsplit(url).hostname}"
    return next((shape for shape, endings in _HOSTS.items() if host.endswith(endings)), "json")


def shaped(alert: Json, shape: WebhookFormat) -> Json:
    text = alert["text"]
    match shape:
        case "json":
            return alert
        case "slack":
            return alert | {"text": html.escape(text, quote=False), "mrkdwn": False}
        case "teams":
            # Unlike a TextBlock, a TextRun is not read as Markdown.
            block = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}
            card = {"type": "AdaptiveCard", "version": "1.2", "body": [block]}
            attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
            return alert | {"type": "message", "attachments": [attachment]}
        case "google-chat":  # It refuses any field that it does not know.
            return {"text": f"```{text.translate(_HARMLESS)}```"}
