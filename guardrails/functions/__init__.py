"""The functions that policies have in addition to CEL's. `registry` declares them; other modules implement them."""
