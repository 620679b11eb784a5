"""Stored fields, each with the state that they give a document. Folders and search engines must agree."""

from datetime import UTC, datetime, timedelta


def days_from_now(days, form):
    return (datetime.now(UTC) + timedelta(days=days)).strftime(form)


def each(field, *values):
    return [{field: value} for value in values]


FORMS = ("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%Y/%m/%d", "%Y%m%d")
PAST = [days_from_now(-3, form) for form in FORMS]
PAST += ["21/03/2020", "03/21/2020", "03/04/2020", "3.4.2020 10:00", "21/03/20", "Sat, 21 Mar 2020 10:00:00 +0000"]
PAST += ["March 21, 2020", "2020", "1584784800", "1584784800000"]
FUTURE = [days_from_now(3, form) for form in FORMS]
FUTURE += [
    "21/03/2099",
    "03/04/2099",
    "3-4-2099",
    "21 March 2099",
    "2999",
    "4102444800",
    days_from_now(800, "%d/%m/%y"),
]
NOT_SET = ["", " ", "NA", "NaT", "NaN", "N/A", "#N/A", "<NA>", "NULL", "None", "nil", "\\N", "-", "0", "false"]
ZERO_TIMES = ["0001-01-01T00:00:00Z", "0001-01-01 00:00:00 +0000 UTC", "1/1/0001 12:00:00 AM", "0000-00-00 00:00:00"]
ZERO_TIMES += ["1970-01-01", "1970-01-01T01:00:00+01:00", "1969-12-31T19:00:00-05:00", "1900-01-01", "01/01/1970"]

PUBLIC = [
    {},
    *each("status", "published", "live", "", "reviewed", "not a draft", "sent"),
    *each("visibility", "public", "Public ", "visible", "", "NA", True, []),
    *each("hidden", False, "no", "", "NA"),
    *each("password", *NOT_SET, None, False),
    *each("post_password", ""),
    *each("embargo", *NOT_SET, *ZERO_TIMES, *PAST, None, False),
    *each("expiry_date", *NOT_SET, *ZERO_TIMES, *FUTURE, "soon"),
    *each("date", *PAST, "", "unknown"),
    *each("published", True, "", "NA", "2020-03-21"),
    {"build": {"render": "always"}},
    {"status": "publish", "type": "post"},
    {"status": "publish", "type": ""},
    {"status": "published", "type": "recipe"},
    {"status": "pitch"},
    {"status": "published", "fbc_source": "wordpress", "type": "recipe", "public_type": True},
    {"status": "publish", "type": "recipe", "published": True},
]
HIDDEN = [
    *each("status", "draft", "DRAFT", " draft\n", "\xa0draft", ["published", "draft"], "inherit", "stat:withheld"),
    *each("status", "pending_review", "Pending Review", "pending-review", "pendingReview", "NEEDS_REVIEW"),
    *each("_status", "draft"),
    *each("moderation_state", "under_review"),
    *each("hidden", True, "true", "Yes", 1),
    *each("isHidden", True),
    *each("visible", False),
    *each("published", False, "0"),
    *each("visibility", "private", "hidden"),
    *each("password", "open sesame", True),
    *each("embargo", *FUTURE, "until further notice", True, ["2020-01-01", "2999-01-01"]),
    *each("expiry_date", *PAST),
    *each("date", *FUTURE),
    *each("_publishedAt", "2999-01-01T00:00:00Z"),
    {"build": {"render": "never"}},
    {"_build": {"Render": False}},
    {"build.render": "link"},
    {"status": "publish", "type": "form"},
    {"status": "published", "fbc_source": "wordpress", "type": "form"},
    {"status": "pitch", "fbc_source": "wordpress"},
    {"status": "sent", "visibility": "public"},
    {"status": "draft", "visibility": "paid"},
]
RESTRICTED = each("visibility", "paid", "subscribers", "label:vip", "none", False, ["public", "paid"])
STATES = {"public": PUBLIC, "hidden": HIDDEN, "restricted": RESTRICTED}
