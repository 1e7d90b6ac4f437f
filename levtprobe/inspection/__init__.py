"""Looking inside the network, and decoding with changes to it. The engine does not depend on this package."""
