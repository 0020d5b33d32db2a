"""A river's banks: land cover from images, its density near sites, and information flow."""
