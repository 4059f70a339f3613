"""Files kept between runs: the disk cache and pretrained downloads."""
