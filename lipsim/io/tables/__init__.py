"""Tables as people save them, and as lipsim exports them."""
