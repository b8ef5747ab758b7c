"""Arguments that identify or describe a person. No advice rests on one. In doubt, an argument is taken for one."""

import re
from collections.abc import Collection, Iterable

from oversight_health.analytics.argument_values import ArgumentPath
from oversight_health.connectors.identity.names import name_key

# These name a person when they end an argument's name: `customer` does, and `customer_tier` does not.
_SOMEONE = re.compile(
    "(user|customer|client|person|people|employee|staff|member|patient|student|candidate|applicant|contact|owner|author"
    "|approver|reviewer|requester|requestor|assignee|manager|operator|recipient|sender|payee|payer|beneficiary|buyer"
    "|seller|guest|tenant|driver|holder|account|principal|actor|who|by|for|to|from|cc|bcc|name|handle|login|number|no"
    "|key|ref|card|address|addresses)s?"
)
# These do wherever they stand.
_ABOUT_SOMEONE = re.compile(
    "(id|uid|uuid|guid|email|mail|phone|mobile|tel|ip|iban|ssn|nino|passport|username|userid|surname|firstname|lastname"
    "|fullname|nickname|initials|postcode|zip|zipcode|street|dob|birth|birthday|birthdate|age|gender|sex|race|ethnicity"
    "|religion|nationality|disability)s?"
)
_NAME_OF_A_THING = re.compile(
    "(table|file|service|tool|template|queue|database|branch|product|plan|model|system|bucket|environment|action) name"
)
_PERSONAL_VALUE = re.compile(
    r".*\S@\S.*|@\w+|\+?[\d ().-]{7,}|[A-Z][^\W\dA-Z]+,?( [A-Z][\w'.-]*){1,2}|[a-z]\.[a-z]{2,}|[A-Za-z]{1,4}[-_]?\d{4,}"
)


def is_personal(path: ArgumentPath, texts: Iterable[str], people: Collection[str]) -> bool:
    """`texts` are the argument's commonest values, and `people` the `name_key` of everyone in the records."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(path)).lower())
    by_name = any(map(_ABOUT_SOMEONE.fullmatch, words)) or (
        any(map(_SOMEONE.fullmatch, words[-1:])) and not _NAME_OF_A_THING.fullmatch(" ".join(words[-2:]))
    )
    return by_name or any(name_key(text) in people or _PERSONAL_VALUE.fullmatch(text) for text in texts)
