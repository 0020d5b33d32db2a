"""Land cover from images, by DeepLabv3+. Nothing outside this package imports PyTorch."""
