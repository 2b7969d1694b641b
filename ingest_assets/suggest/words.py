"""What the words in a column's name, or in an event's, usually mean."""

import re
from collections.abc import Mapping


def _weighted(*tiers: str) -> dict[str, int]:
    """Earlier tiers weigh more."""
    return {word: len(tiers) - rank for rank, tier in enumerate(tiers) for word in tier.split()}


CUSTOMER = _weighted(
    "user customer visitor uid cust usr client shopper buyer member reviewer consumer "
    "kunde kunden cliente klant usuario utilisateur nutzer",
    "anonymous pseudo household account listener player student subscriber viewer person profile distinct guest",
    "author actor device cookie email login contact",
)
ITEM = _weighted(
    "item product sku asin iid prod stock article goods isbn gtin ean upc "
    "artikel produkt producto produit produto prodotto articulo",
    "movie film track song video book game recipe anime news content listing business venue course beer aid pid hotel",
    "offer ad app album artist place location poi post page podcast episode show config variant doc document target "
    "object reference adgroup prop repo job",
)
SESSION = _weighted("session sid sess", "visit")
BASKET = _weighted("basket receipt invoice checkout beleg rechnung factura facture", "order transaction cart")
RANKING = _weighted("ranking impression slate request search srch query qid", "list recommendation session")
TIME = _weighted(
    "time timestamp ts datetime tstamp occurred epoch unix zeit", "date dat dt day at created when datum fecha"
)
EVENT = _weighted("event action behavior behaviour interaction activity verb btag", "type kind name op")
LABEL = _weighted("order ordered purchase purchased bought booking converted label", "click clicked clk reward")
POSITION = _weighted("position rank pos slot")
RATING = _weighted("rating stars overall", "score rate")
QUANTITY = _weighted("quantity qty menge cantidad quantite quantidade aantal", "units amount")
ORDER_LINE = _weighted(
    "invoice order orders transaction transactions purchase purchases buys sales receipt basket quantity qty "
    "menge cantidad quantite quantidade aantal beleg bestellung rechnung pedido factura commande facture"
)
PRICE = _weighted("price preis precio prix preco prezzo prijs")
SHOWN = _weighted("inview shown impressions displayed candidates slate recommended results")

ID = {"id", "ids", "code", "key", "no", "number", "nr", "nummer", "uuid", "guid", "oid", "hash", "idx"}
# What a list that is worth unnesting may be called.
LISTED = ITEM | EVENT | _weighted("line hit history")
# These describe a customer or an item, and are not its id.
ATTRIBUTES = _weighted(
    "agent age gender sex country city region zip level segment type category cat categories brand price count num "
    "quantity qty description desc text title list position index rank score rating ip url image time date first "
    "total value revenue status size color colour weight group class department duration length language is has coupon "
    "step"
)
# Times that are not when it happened.
OTHER_TIMES = _weighted(
    "birth registration registered signup first received sent updated modified ingested ingestion load loaded etl "
    "processed previous original release released published expiry expires due ship shipped delivery added since "
    "collector dvce offset duration spent read next last"
)
# Where there is a choice, a device's clock is the least to be trusted.
CLOCK_OWNERS = _weighted("client device local browser", "server")
# Times from which a row of a catalogue holds. A time of creation is none, since the row may have changed since.
VALIDITY = _weighted(
    "valid effective",
    "updated update modified changed change snapshot export exported",
    "date dt day timestamp ts time",
)
GROUPS = _weighted("category categories cat genre", "department type group class", "brand tier segment country")
CATALOGUE = _weighted("catalog catalogue master metadata attributes")
PERSONAL = _weighted("name email mail phone address street ip password birth birthday dob")

_UNDOING = r"remov|delet|cancel|refund|return|\bun(like|fav|follow)|dislike"
_NO_ACTION = (
    rf"{_UNDOING}|impression|(?<!wish )\blist\b|begin|search|promo"
    r"|skip|(session|checkout) start|first visit"
)
_ACTIONS = {
    "order": r"purchas|\border|\bbuy|bought|transaction|\bpaid|\bpay\b|conver|\bsale|booking|booked|clickout"
    r"|checkout (compl|succ)|^checkout$",
    "cart": r"^(?!.*view).*(cart|basket|\bbag\b)|^(product |item )?add(ed)?$|^atc$",
    "new": r"\bfav|wish|\blike|collect|bookmark|follow|comment|share|\bsave|\brat(e|ing)|review",
    "click": r"^(?!.*(cart|basket|checkout)).*"
    r"(view|click|\bi?pv\b|detail|select|\bopen|play|watch|listen|\bread|seen|visit|brows|\btap|\bpdp\b|interact)",
}


def tokens(name: str) -> list[str]:
    """`fullVisitorId` gives full, visitor and id, and so does `fullvisitorid` as far as known words show."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name).lower()
    found = []
    for word in re.findall(r"[^\W\d_]+", spaced):
        joined = None if word in _KNOWN else _JOINED.fullmatch(word)
        found += [part for part in joined.groups() if part] if joined else [word]
    return [word[:-1] if word not in _KNOWN and word[:-1] in _KNOWN and word.endswith("s") else word for word in found]


def weight(name: str, words: Mapping[str, int]) -> int:
    return max((words.get(token, 0) for token in tokens(name)), default=0)


def action_of(event: str) -> str | None:
    """click, cart, order, `new` for another sign of interest, or None."""
    if is_no_action(event):
        return None
    text = _spaced(event)
    return next((action for action, pattern in _ACTIONS.items() if re.search(pattern, text)), None)


def is_no_action(event: str) -> bool:
    return bool(re.search(_NO_ACTION, _spaced(event)))


def is_undoing(event: str) -> bool:
    return bool(re.search(_UNDOING, _spaced(event)))


def is_plural(name: str) -> bool:
    """Whether a column's name speaks of several things."""
    parts = _spaced(name.rpartition(".")[2].replace("IDs", "Ids")).split()
    return any(part in _SEVERAL or part in SHOWN or (part.endswith("s") and part[:-1] in _KNOWN) for part in parts)


def _spaced(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


_SEVERAL = {"list", "seq", "sequence", "history", "basket"}
_KNOWN = {
    *CUSTOMER,
    *ITEM,
    *SESSION,
    *RANKING,
    *TIME,
    *EVENT,
    *LABEL,
    *ORDER_LINE,
    *SHOWN,
    *PRICE,
    *ATTRIBUTES,
    *OTHER_TIMES,
    *ID,
    *BASKET,
    *CLOCK_OWNERS,
}
_LONG = "|".join(sorted((word for word in _KNOWN if len(word) > 3), key=len, reverse=True))
_JOINED = re.compile(rf"([a-z]*?)({_LONG})({_LONG}|ids?|no|nr|s)?")
