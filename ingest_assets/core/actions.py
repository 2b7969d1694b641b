"""The event types that are actions, and their codes."""

CLICK, CART, ORDER = 1, 2, 3
OTHER = 0  # stands for every event type that is none of those
ACTION_TYPES = {"view": CLICK, "click": CLICK, "cart": CART, "add_to_cart": CART, "purchase": ORDER, "order": ORDER}
ACTION_NAMES = {CLICK: "click", CART: "cart", ORDER: "order"}
